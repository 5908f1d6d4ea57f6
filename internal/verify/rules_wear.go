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
		return []candidate{{detail: string(result.Action) + ": " + result.Wrong, since: p.Wear.BeganAt}}
	case p.FailingFor() > limit:
		const format = "every %s has failed for %s (--start-timeout), the last with: %s"
		detail := fmt.Sprintf(format, result.Action.Noun(), model.Duration(limit), runtimeError(result.Error))
		return []candidate{{detail: detail}}
	default:
		return nil
	}
}

// streamCutOff needs a restart while the action ran, or so shortly before that the lines which it read were written then.
// client-go takes an exec whose stream ends with no status for a success. This explains one wrong answer, and never a series of failures.
func streamCutOff(s *symptom) facts.Evidence {
	const logLag = 15 * time.Second
	if s.since.IsZero() {
		return facts.Evidence{}
	}
	n := s.pod.Host
	if planned := n.PlannedRestart(s.since.Add(-logLag), s.at, model.Daemons...); planned.Text != "" || n.Agent == nil {
		return planned
	}
	for _, daemon := range model.Daemons {
		if restart := n.Agent.Restarts[daemon]; restart.At.After(s.since.Add(-logLag)) {
			return restart
		}
	}
	return facts.Evidence{}
}
