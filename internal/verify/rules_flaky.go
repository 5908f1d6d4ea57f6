package verify

import (
	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(expectationRules, Rule{
	Name:     "action-flaky",
	Severity: model.Warning,
	Needs:    "a scenario with actions, and a pod of it that came far enough",
	Expected: "An exec, or another action on a running pod, works on the first try.",
	Summary:  "An exec, or another action on a pod, hung or failed, and then worked on a later try.",
	Cause:    "The runtime or its agent is slow to serve streams, or drops some.",
	checks: checks{
		timed:   true,
		exposed: func(p *facts.Pod) bool { return p.Actions.Done },
		check:   podCheck(func(p *facts.Pod) string { return p.Actions.Flake }),
	},
})
