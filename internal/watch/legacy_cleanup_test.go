package watch

import (
	"slices"
	"strings"
	"testing"

	"podchurn/internal/model"
)

func TestCleanupErrorsOfEarlierRecordingsAreMigrated(t *testing.T) {
	recording := eventJSON("a") + `
{"type":"MISHAP","message":"the run stopped early"}
{"type":"MISHAP","message":"still on the cluster: a"}
{"type":"MISHAP","message":"the clean-up did not finish (EOF)"}
{"type":"MISHAP","message":"any words","duringCleanup":true}
`
	var got []bool
	must(Read(strings.NewReader(recording), func(o model.Observation) {
		if o.Message != "" {
			got = append(got, o.DuringCleanup)
		}
	}))
	if want := []bool{false, true, true, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
