package actions

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func summaryOf(pod string, cpu, memory int) []byte {
	const format = `{"pods": [{"podRef": {"uid": %q}, "containers": [
		{"name": "other", "cpu": {"usageCoreNanoSeconds": 7}, "memory": {"workingSetBytes": 7}},
		{"name": "main", "cpu": {"usageCoreNanoSeconds": %d}, "memory": {"workingSetBytes": %d}}]}]}`
	return fmt.Appendf(nil, format, pod, cpu, memory)
}

func TestStatsMustBePresentAndMove(t *testing.T) {
	for want, readings := range map[string][2][]byte{
		"":                      {summaryOf("ours", 1, 5), summaryOf("ours", 2, 2048)},
		"none of the container": {summaryOf("theirs", 1, 2048), summaryOf("theirs", 2, 2048)},
		"no working set":        {summaryOf("ours", 1, 0), summaryOf("ours", 2, 0)},
		"of 2Ki or more, saw 1": {summaryOf("ours", 1, 1024), summaryOf("ours", 2, 1024)},
		"stay at 5ns":           {summaryOf("ours", 5, 2048), summaryOf("ours", 5, 2048)},
		// A first figure is no rise.
		"stay at 9ns": {summaryOf("ours", 0, 2048), summaryOf("ours", 9, 2048)},
	} {
		check := statsCheck{minMemory: resource.MustParse("2Ki")}
		var got string
		for _, reading := range readings {
			stats, err := findStats(reading, "ours", "main")
			if err != nil {
				t.Fatal(err)
			}
			got = check.mismatch(stats)
		}
		if (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	}
}
