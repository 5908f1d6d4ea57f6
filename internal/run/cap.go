package run

import (
	"fmt"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

const (
	// capShare of the room is the default cap: a full node's refusals would hide its runtime.
	capShare   = 0.8
	defaultCap = 100
)

// capByRoom is this process's default cap, and what limits it.
func (s *session) capByRoom(share float64, nodes []room.Node) (int, model.CapSource) {
	fits, source := s.preflight.Room(nodes)
	byRoom := defaultCap
	if fits != room.Unlimited {
		byRoom = int(share * float64(fits-s.allBackground(source)))
	}
	if s.sharesRoom(source) {
		byRoom = ShareOf(byRoom, s.config.Plan.Shard)
	}
	return max(byRoom, 1), source
}

// maxInFlight is this process's cap, and what set it.
func (s *session) maxInFlight(share float64, nodes []room.Node) (int, model.CapSource) {
	byRoom, source := s.capByRoom(share, nodes)
	switch asked := s.config.Load.MaxInFlight; {
	case asked == 0:
		return byRoom, source
	case asked >= byRoom && source != model.CapFromDefault:
		return asked, source
	default:
		return asked, model.CapFromFlag
	}
}

// ShareOf is a shard's part of a whole number. The parts add up to it.
func ShareOf(whole int, shard *model.Shard) int {
	return (whole + shard.Of - 1 - shard.Index) / shard.Of
}

// sharesRoom reports whether other shards use the same room. Those with a namespace of their own have their own quota.
func (s *session) sharesRoom(source model.CapSource) bool {
	return s.config.Plan.Shard != nil && (source != model.CapFromQuota || s.config.Plan.Namespace != "")
}

// allBackground counts the background pods that take of this room.
func (s *session) allBackground(source model.CapSource) int {
	if s.sharesRoom(source) {
		return s.config.Load.Shape.Background * s.config.Plan.Shard.Of
	}
	return s.config.Load.Shape.Background
}

func (s *session) checkBackgroundFits() error {
	fits, source := s.preflight.Room(s.preflight.Environment.Nodes)
	if pods := s.allBackground(source); pods > 0 && pods >= fits {
		return fmt.Errorf("--background: %d pods leave no room for the churn, since there is room for %d (by the %s).\nPass fewer, or lower --requests", pods, fits, source)
	}
	return nil
}
