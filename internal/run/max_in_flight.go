package run

import (
	"fmt"
	"math"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/workload"
)

const (
	// capacityShare of the pods that fit is the default --max-in-flight. On a full node, the kubelet's admission
	// failures would hide the runtime's behaviour.
	capacityShare       = 0.8
	fallbackMaxInFlight = 100
)

// roomFor returns how many pods of these scenarios fit beside the background pods, and what limits that.
func (s *session) roomFor(nodes []room.Node, scenarios []workload.PreparedScenario) (int, model.LimitSource) {
	fits, source := s.preflight.Room(nodes, scenarios...)
	background := s.allBackground(source)
	if background == 0 || fits == room.Unlimited {
		return fits, source
	}
	// They may be larger than the other pods, and take their share of the room.
	backgroundFits, _ := s.preflight.Room(nodes, s.backgroundScenario()...)
	share := float64(background) / float64(max(backgroundFits, 1))
	const roundingError = 1e-6
	return fits - int(math.Ceil(share*float64(fits)-roundingError)), source
}

// backgroundScenario has one scenario, or none.
func (s *session) backgroundScenario() []workload.PreparedScenario {
	return slices.DeleteFunc(slices.Clone(s.preflight.Scenarios), func(p workload.PreparedScenario) bool {
		return p.Name != model.BackgroundScenario || p.Weight > 0 || p.Variant != ""
	})
}

// defaultMaxInFlight returns this process's default --max-in-flight, and what limits it.
func (s *session) defaultMaxInFlight(share float64, nodes []room.Node, scenarios []workload.PreparedScenario) (int, model.LimitSource) {
	fits, source := s.roomFor(nodes, scenarios)
	limit := fallbackMaxInFlight
	if fits != room.Unlimited {
		limit = int(share * float64(fits))
	}
	if s.sharesCapacity(source) {
		limit = ShareOf(limit, s.config.Plan.Shard)
	}
	return max(limit, 1), source
}

// maxInFlight returns this process's --max-in-flight, and what set it.
func (s *session) maxInFlight(share float64, nodes []room.Node, scenarios []workload.PreparedScenario) (int, model.LimitSource) {
	limit, source := s.defaultMaxInFlight(share, nodes, scenarios)
	switch asked := s.config.Load.MaxInFlight; {
	case asked == 0:
		return limit, source
	case asked >= limit && source != model.LimitFromDefault && source != model.LimitFromVMs:
		return asked, source
	default:
		return asked, model.LimitFromFlag
	}
}

// ShareOf is a shard's part of a whole number. The parts add up to it.
func ShareOf(whole int, shard *model.Shard) int {
	return (whole + shard.Of - 1 - shard.Index) / shard.Of
}

// sharesCapacity reports whether other shards use the same nodes or ResourceQuota.
// Those with a namespace of their own have their own quota.
func (s *session) sharesCapacity(source model.LimitSource) bool {
	return s.config.Plan.Shard != nil && (source != model.LimitFromQuota || s.config.Plan.Namespace != "")
}

// allBackground counts the background pods of all shards that use this capacity.
func (s *session) allBackground(source model.LimitSource) int {
	if s.sharesCapacity(source) {
		return s.config.Load.Shape.Background * s.config.Plan.Shard.Of
	}
	return s.config.Load.Shape.Background
}

// checkBackgroundFits lets a --max-in-flight overrule what VMs could take, as it does for the other pods.
func (s *session) checkBackgroundFits(nodes []room.Node) error {
	if s.config.Load.Shape.Background == 0 {
		return nil
	}
	fits, source := s.preflight.Room(nodes, s.backgroundScenario()...)
	pods := s.allBackground(source)
	switch {
	case pods < fits, source == model.LimitFromVMs && s.config.Load.MaxInFlight > 0:
		return nil
	case source == model.LimitFromVMs:
		return fmt.Errorf("--background: the VMs of %d pods and of the churn could outgrow the nodes' memory, which holds only %d.\n"+
			"Pass fewer, or lower --limits, or accept the risk with --max-in-flight", pods, fits)
	}
	return fmt.Errorf("--background: %d pods leave no room for the churn, since only %d fit (limited by the %s).\n"+
		"Pass fewer, or lower --requests", pods, fits, source)
}

// noteVMLimit says what the canaries' VMs mean for the limit that the banner gave.
func (s *session) noteVMLimit(announced int, share float64) {
	env := &s.preflight.Environment
	if class := env.Classes()[0]; class.IsKata() && !class.IsRemote() && s.config.NoCanary && !s.config.Simulated {
		s.preflight.Notef("with --no-canary the VMs' size is not known, so the in-flight limit does not keep them within the nodes' memory")
	}
	nodes := env.Nodes
	safe, source := s.defaultMaxInFlight(share, nodes, s.mix())
	fits, _ := s.roomFor(nodes, s.mix())
	if source != model.LimitFromVMs {
		return
	}
	var largest room.VM
	for _, prepared := range s.mix() {
		if vm := s.preflight.VMs[prepared.Key()]; vm.Memory > largest.Memory {
			largest = vm
		}
	}
	cause := fmt.Sprintf("a pod's VM has up to %d MiB, which the scheduler does not count, and the nodes' memory holds %d such pods",
		largest.Memory>>20, max(fits, 0))
	if largest.Backing == room.SharedMemory && len(s.agents) == 0 {
		cause += " if /dev/shm has its default size (--node-agent reads it)"
	}
	switch asked := s.config.Load.MaxInFlight; {
	case asked == 0 && safe < announced:
		s.preflight.Notef("at most %d pods are in flight: %s. --max-in-flight overrides that", safe, cause)
	case asked > fits:
		s.preflight.Notef("--max-in-flight %d can get VMs killed: %s", asked, cause)
	}
}
