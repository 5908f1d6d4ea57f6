package verify

import (
	"fmt"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(expectationRules, Rule{
	Name:     "wear-failed",
	Bounded:  true,
	Needs:    "a run with --wear",
	Expected: "A long-lived pod keeps giving the right answers to execs, restarts and log reads.",
	Summary:  "An action of --wear got a wrong answer, or all of one kind failed for as long as --start-timeout.",
	Cause:    "The shim or kata-agent lost output or an exit, or has run out of something that each action uses.",
	checks: checks{
		timed:   true,
		exposed: func(p *facts.Pod) bool { return p.Wear.Tried },
		check:   wearFailed,
	},
})

func wearFailed(p *facts.Pod) []candidate {
	result := p.Wear.Latest
	limit := time.Duration(p.Run.Config.StartTimeout)
	switch {
	case result == nil:
		return nil
	case result.Wrong != "":
		return []candidate{{detail: string(result.Action) + ": " + result.Wrong, since: answerBegan(result.Action, p.Wear.BeganAt)}}
	case p.FailingFor() > limit:
		const format = "every %s has failed for %s (--start-timeout), the last with: %s"
		detail := fmt.Sprintf(format, result.Action.Noun(), model.Duration(limit), runtimeError(result.Error))
		return []candidate{{detail: detail}}
	default:
		return nil
	}
}

// answerBegan is the earliest time at which an action's output can have been written. A log read returns older lines.
func answerBegan(action model.WearAction, actionBegan time.Time) time.Time {
	const logLag = 15 * time.Second
	if action == model.WearLogs {
		return actionBegan.Add(-logLag)
	}
	return actionBegan
}

// streamCutOff needs a restart while the answer was written or sent: client-go takes an exec whose stream ends with
// no status for a success. This explains one wrong answer, and never a series of failures.
func streamCutOff(s *symptom) facts.Evidence {
	if s.since.IsZero() {
		return facts.Evidence{}
	}
	n := s.pod.Host
	if planned := n.PlannedRestart(s.since, s.at, model.Daemons...); planned.Text != "" || n.Agent == nil {
		return planned
	}
	for _, daemon := range model.Daemons {
		// The times of a planned restart are known better than a census gives them.
		if restart := n.Agent.Restarts[daemon]; !restart.WasPlanned && restart.LatestStart.After(s.since) {
			return restart.Evidence
		}
	}
	return facts.Evidence{}
}
