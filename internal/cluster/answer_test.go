package cluster

import (
	"strings"
	"testing"

	"podchurn/internal/model"
)

func TestWantIsFoundAnywhereInTheOutput(t *testing.T) {
	filler := strings.Repeat("x", 2*longestOutput)
	for name, test := range map[string]struct {
		writes  []string
		isFound bool
	}{
		"after what is kept":   {writes: []string{filler, "DONE", filler}, isFound: true},
		"split over writes":    {writes: []string{filler + "D", "O", "NE"}, isFound: true},
		"parted by other text": {writes: []string{filler + "DO", "-NE"}},
	} {
		got := newAnswer(model.Action{Want: "DONE"})
		for _, text := range test.writes {
			if _, err := got.Write([]byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		if mismatch := got.mismatch(); (mismatch == "") != test.isFound {
			t.Errorf("%s: %q", name, mismatch)
		}
	}
}
