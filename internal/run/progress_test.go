package run

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/sim"
)

func TestLiveViewTellsKnownFindingsFromNewOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		config := testConfig(t, 2, time.Minute)
		config.Terminal = report.NewTerminal(&screen)
		config.Known = []model.KnownIssue{{Rule: "raw-signal-exit", Scenario: "kill"}}
		wantVerdict(t, runChurn(t, neverStops, sim.New(sim.Config{Fault: sim.ExitCode9}), config), result.Fail, "raw-signal-exit")
		text := screen.String()
		if !strings.Contains(text, "known: raw-signal-exit, first in pod kill-") || strings.Count(text, "violation: raw-signal-exit") != 1 {
			t.Errorf("the screen:\n%s", text)
		}
	})
}
