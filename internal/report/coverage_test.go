package report

import (
	"strings"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

func flattened(d *Document) string { return strings.Join(strings.Fields(printed(d)), " ") }

func TestEachClassHasItsOwnCoverage(t *testing.T) {
	r := failedRun()
	r.Summary.RuledOut["death-unreported"] = stats.RateOf(0, 1002)
	r.Summary.Coverage["death-unreported"] = map[string]model.Coverage{
		"kata":               {Exposed: 20, Clean: 2, Excused: 15, Unobserved: 3},
		model.NoRuntimeClass: {Exposed: 1000, Clean: 1000},
	}
	text := flattened(OfRun(r))
	const head = " rule exposed clean tripped excused unobserved rate "
	for _, want := range []string{
		"Coverage of the RuntimeClass kata" + head + "death-unreported 20 2 0 15 3 too few checked",
		"Coverage of the default runtime" + head + "death-unreported 1,000 1,000 0 0 0 under 0.3%",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%s\nis not in\n%s", want, text)
		}
	}
	if got, _ := ruleOutcome(r, "death-unreported"); got != result.Skipped {
		t.Errorf("JUnit calls the rule %s", got)
	}
}

func TestStartsThatNeverCameAreMarked(t *testing.T) {
	r := failedRun()
	r.Summary.Stages.NeverStarted = 3
	if text := flattened(OfRun(r)); !strings.Contains(text, "start includes 3 pods that never started") {
		t.Error(text)
	}
}
