package run

import (
	"fmt"
	"slices"

	"podchurn/internal/scenario"
	"podchurn/internal/shell"
)

// StoredChoices says which settings came from the stored run, and not from the user. Whether
// they are harmless depends on the cluster.
type StoredChoices struct{ RuntimeClass, Versus, MaxInFlight bool }

// checkStoredChoices keeps a stored result from starting paid VMs, filling the nodes, or running the user's pods
// without VM isolation.
func (r *reproducer) checkStoredChoices() error {
	if r.config.Simulated {
		return nil
	}
	env := &r.preflight.Environment
	hasUsersPods := slices.ContainsFunc(r.config.Plan.Mix, func(s scenario.Weighted) bool { return s.IsUsers() })
	for i, class := range env.Classes() {
		flag, isStored := "--versus", r.FromResult.Versus
		if i == 0 {
			flag, isStored = "--runtime-class", r.FromResult.RuntimeClass
		}
		if isStored && class.IsRemote() {
			return fmt.Errorf("the stored run's RuntimeClass %s starts a paid cloud VM for each pod, so it is not taken from a result.\n"+
				"Add %s %s to pay for them",
				class.Name, flag, shell.Quote(class.Name))
		}
		if isStored && hasUsersPods && !class.IsKata() {
			return fmt.Errorf("the stored run's RuntimeClass %s is not Kata, and your own pods may count on VM isolation.\n"+
				"Add %s %s to run them there",
				class.Name, flag, shell.Quote(class.Name))
		}
	}
	asked := r.config.Load.MaxInFlight
	safe, _ := r.defaultMaxInFlight(capacityShare, env.Nodes, r.mix())
	if r.FromResult.MaxInFlight && asked > safe {
		return fmt.Errorf("the stored run's --max-in-flight %d is above this cluster's default of %d, so it is not taken from a result.\n"+
			"Add --max-in-flight %d, or --forget max-in-flight",
			asked, safe, asked)
	}
	return nil
}
