package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// Limit is what kept a run from its rate.
type Limit string

// The limits. They are also the values of limitedBy in size.json.
const (
	LimitNode      Limit = "node"
	LimitCap       Limit = "cap"
	LimitQuota     Limit = "quota"
	LimitScheduler Limit = "scheduler"
	LimitAPI       Limit = "api-server"
	LimitGenerator Limit = "podchurn"
)

// LimitedBy names what cost the most slots.
func LimitedBy(s *result.Summary) Limit {
	full := cmp.Or(map[model.CapSource]Limit{model.CapFromNodes: LimitNode, model.CapFromQuota: LimitQuota}[s.Settings.CapSource], LimitCap)
	held, overQuota := s.HeldBackBy, s.API.Errors["create"][model.OverQuota]
	lost := []int{held[model.HeldByCap], held[model.HeldByScheduler], held[model.HeldByAPI] + s.Pods.CreateFailed - overQuota, held[model.HeldByGenerator], overQuota}
	return []Limit{full, LimitScheduler, LimitAPI, LimitGenerator, LimitQuota}[slices.Index(lost, slices.Max(lost))]
}

func shortfall(s *result.Summary) []string {
	if kindOf(s) != model.Churn || s.Pods.Created >= s.Pods.Slots || s.Rate.Achieved >= s.Settings.MinRate*s.Rate.Requested {
		return nil
	}
	if s.API.Errors["create"][model.Terminating] > 0 {
		return []string{"the namespace was being deleted, so it took no more pods"}
	}
	pace := fmt.Sprintf("%s pods/s with the cap of %d in flight", result.Number(s.Rate.Cluster), s.Settings.MaxInFlight)
	var cause string
	switch LimitedBy(s) {
	case LimitNode:
		cause = "the node was the limit: it gave " + pace
		if len(s.Nodes) > 1 {
			cause = fmt.Sprintf("the %d nodes were the limit: they gave %s", len(s.Nodes), pace)
		}
	case LimitQuota:
		cause = "the namespace's quota was the limit: it allowed " + pace
		if refused := s.API.Errors["create"][model.OverQuota]; refused > s.HeldBackBy[model.HeldByCap] {
			cause = fmt.Sprintf("the namespace's quota was the limit: it was full, and refused %d creates; free or raise it", refused)
		}
	case LimitCap:
		cause = "the cap was the limit: the cluster gave " + pace + ", which --max-in-flight raises"
	case LimitScheduler:
		cause = "the scheduler was the limit: most pods in flight were waiting for a node"
	case LimitGenerator:
		cause = "podchurn itself fell behind: give it more CPU, or use --shard"
	case LimitAPI:
		cause = "the API server was the limit: creates were too slow for the --workers"
		if s.Pods.CreateFailed > s.HeldBackBy[model.HeldByAPI] {
			cause = fmt.Sprintf("the API server was the limit: %d creates failed (last error: %s)", s.Pods.CreateFailed, s.API.LastError)
		}
	}
	return []string{fmt.Sprintf("the run reached %s of the %s pods/s asked for; %s", result.Number(s.Rate.Achieved), result.Number(s.Rate.Requested), cause)}
}
