package verify

import (
	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(expectationRules, Rule{
	Name:     "action-flaky",
	Severity: model.Warning,
	Needs:    "a scenario with actions, and a pod of it that came far enough; or a run with --wear",
	Expected: "An exec, or another action on a running pod, works on the first try.",
	Summary:  "An exec, or another action on a pod, hung or failed. That is no violation unless the later tries do too.",
	Cause:    "The runtime or its agent is slow to serve streams, or drops some.",
	checks: checks{
		timed:   true,
		exposed: func(p *facts.Pod) bool { return p.Actions.Done || p.Wear.Tried },
		check:   actionFlaky,
	},
})

func actionFlaky(p *facts.Pod) []candidate {
	switch result := p.Wear.Latest; {
	case p.Actions.Flake != "":
		return []candidate{{detail: p.Actions.Flake}}
	case result != nil && result.Error != "":
		return []candidate{{detail: string(result.Action) + " failed: " + runtimeError(result.Error), since: p.Wear.BeganAt}}
	default:
		return nil
	}
}
