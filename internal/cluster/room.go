package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/workload"
)

// Room returns how many pods of these scenarios fit at once on these nodes, even if every guest touches all of its
// memory, and what sets that limit. It is room.Unlimited if nothing does.
func (r *PreflightResult) Room(nodes []room.Node, scenarios ...workload.PreparedScenario) (int, model.LimitSource) {
	var requests, withVM room.Resources
	for _, s := range scenarios {
		requested := room.Requested(r.Admitted[s.Key()])
		requests = requests.Max(requested)
		withVM = withVM.Max(r.VMs[s.Key()].Takes(requested, r.Environment.ClassOf(s.Variant).Overhead.Memory))
	}
	// The scheduler spreads pods by their requests, so the node whose VMs fit worst sets the share for all.
	scheduled, safeShare := 0, 1.0
	for i := range nodes {
		free := nodes[i].ForVMs(nodes[i].Free())
		fits, _ := free.Fits(requests)
		scheduled += fits
		if fitsWithVM, _ := free.Fits(withVM); fitsWithVM < fits {
			safeShare = min(safeShare, float64(fitsWithVM)/float64(fits))
		}
	}
	const roundingError = 1e-6
	safe := int(safeShare*float64(scheduled) + roundingError)
	switch {
	case safe < scheduled && safe <= r.QuotaRoom:
		return safe, model.LimitFromVMs
	case len(nodes) > 0 && scheduled <= r.QuotaRoom:
		return scheduled, model.LimitFromNodes
	case r.QuotaRoom < room.Unlimited:
		return r.QuotaRoom, model.LimitFromQuota
	default:
		return room.Unlimited, model.LimitFromDefault
	}
}

// ChangeVMs applies what a node agent saw of a variant's sandbox to all VMs of that variant.
func (r *PreflightResult) ChangeVMs(variant string, change func(*room.VM)) {
	canary := &r.Environment.VM
	for i := range r.Environment.Versus {
		if r.Environment.Versus[i].Name == variant {
			canary = &r.Environment.Versus[i].VM
		}
	}
	if canary.Memory == 0 {
		return
	}
	change(canary)
	for _, s := range r.Scenarios {
		if vm, ok := r.VMs[s.Key()]; ok && s.Variant == variant {
			change(&vm)
			r.VMs[s.Key()] = vm
		}
	}
}

// Alone returns the result as if a variant's class were the one under test, and no other ran beside it.
func (r *PreflightResult) Alone(variant string) *PreflightResult {
	alone := *r
	alone.Scenarios = nil
	alone.Admitted = map[string]*corev1.Pod{}
	alone.VMs = map[string]room.VM{}
	for _, s := range r.Scenarios {
		if s.Variant != variant {
			continue
		}
		key := s.Key()
		s.Variant = ""
		if s.Control != nil {
			s.Control = new(*s.Control)
			s.Control.Variant = ""
		}
		alone.Scenarios = append(alone.Scenarios, s)
		alone.Admitted[s.Key()] = r.Admitted[key]
		alone.VMs[s.Key()] = r.VMs[key]
	}
	env := &alone.Environment
	env.Versus = nil
	if variant == "" {
		return &alone
	}
	class := r.Environment.ClassOf(variant)
	env.RuntimeClass = class.Name
	if class.Name == model.NoRuntimeClass {
		env.RuntimeClass = ""
	}
	env.Handler = class.Handler
	env.Overhead = class.Overhead
	env.GuestKernel = class.GuestKernel
	env.VM = class.VM
	alone.Sandbox = class.Sandbox
	return &alone
}
