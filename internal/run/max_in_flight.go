package run

import (
	"fmt"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

const (
	// capacityShare of the pods that fit is the default --max-in-flight. On a full node, the kubelet's admission
	// failures would hide the runtime's behaviour.
	capacityShare       = 0.8
	fallbackMaxInFlight = 100
)

// defaultMaxInFlight returns this process's default --max-in-flight, and what limits it.
func (s *session) defaultMaxInFlight(share float64, nodes []room.Node) (int, model.LimitSource) {
	fits, source := s.preflight.Room(nodes)
	limit := fallbackMaxInFlight
	if fits != room.Unlimited {
		limit = int(share * float64(fits-s.allBackground(source)))
	}
	if s.sharesCapacity(source) {
		limit = ShareOf(limit, s.config.Plan.Shard)
	}
	return max(limit, 1), source
}

// maxInFlight returns this process's --max-in-flight, and what set it.
func (s *session) maxInFlight(share float64, nodes []room.Node) (int, model.LimitSource) {
	limit, source := s.defaultMaxInFlight(share, nodes)
	switch asked := s.config.Load.MaxInFlight; {
	case asked == 0:
		return limit, source
	case asked >= limit && source != model.LimitFromDefault:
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

func (s *session) checkBackgroundFits() error {
	fits, source := s.preflight.Room(s.preflight.Environment.Nodes)
	if pods := s.allBackground(source); pods > 0 && pods >= fits {
		return fmt.Errorf("--background: %d pods leave no room for the churn, since only %d fit (limited by the %s).\n"+
			"Pass fewer, or lower --requests", pods, fits, source)
	}
	return nil
}
