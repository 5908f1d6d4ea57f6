package run

import (
	"strings"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/sim"
)

func TestLiveViewTellsKnownFindingsFromNewOnes(t *testing.T) {
	for label, entry := range map[string]model.KnownIssue{
		"known":                {Rule: "raw-signal-exit", Scenario: "kill"},
		"allowed up to a rate": {Rule: "raw-signal-exit", Scenario: "kill", Rate: new(0.01)},
	} {
		inVirtualTime(t, label, func(t *testing.T) {
			var screen strings.Builder
			config := testConfig(t, 2, time.Minute)
			config.Terminal = report.NewTerminal(&screen)
			config.Known = []model.KnownIssue{entry}
			wantVerdict(t, runChurn(t, neverStops, sim.New(sim.Config{Fault: sim.ExitCode9}), config), result.Fail, "raw-signal-exit")
			for _, want := range []string{label + ": raw-signal-exit, first in pod kill-", "violation: raw-signal-exit, first in pod pair-"} {
				if strings.Count(screen.String(), want) != 1 {
					t.Errorf("the screen must have %q once:\n%s", want, screen.String())
				}
			}
		})
	}
}
