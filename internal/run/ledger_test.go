package run

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/verify"
)

// An input is one of the things that the rules read. without takes it away from a stream for a stretch.
type input struct {
	name    string
	without func(stream []model.Observation, from, until time.Time) []model.Observation
}

var inputs = []input{
	{"pod watch", withoutPodWatch},
	{"node agent", withoutAgents},
	{"Event watch", func(stream []model.Observation, from, until time.Time) []model.Observation {
		return withOutage(stream, model.EventSeen, from, until, watchFailed(model.EventWatch, from), func(model.Observation) {},
			func() []model.Observation {
				return []model.Observation{{Kind: model.EventsGap}, {Kind: model.WatchResumed, Watch: model.EventWatch}}
			})
	}},
	{"Node watch", func(stream []model.Observation, from, until time.Time) []model.Observation {
		var latest []model.Observation
		keep := func(o model.Observation) {
			latest = slices.DeleteFunc(latest, func(old model.Observation) bool { return old.Node.Name == o.Node.Name })
			latest = append(latest, o)
		}
		return withOutage(stream, model.NodeSeen, from, until, watchFailed(model.NodeWatch, from), keep, func() []model.Observation {
			return append(latest, model.Observation{Kind: model.NodesGap}, model.Observation{Kind: model.WatchResumed, Watch: model.NodeWatch})
		})
	}},
}

func watchFailed(watch model.Watch, since time.Time) model.Observation {
	return model.Observation{Kind: model.CallFailed, Watch: watch, Since: since, Failure: &model.Failure{Verb: "watch", Cause: model.Connection}}
}

// withOutage drops the observations of one kind for a stretch, between a failure and what a relist gives.
func withOutage(
	stream []model.Observation, kind model.ObservationKind, from, until time.Time,
	failure model.Observation, drop func(model.Observation), relist func() []model.Observation,
) (changed []model.Observation) {
	hasFailed, isBack := false, false
	for _, o := range stream {
		if !hasFailed && o.At.After(from) {
			hasFailed, failure.At = true, o.At
			changed = append(changed, failure)
		}
		if !isBack && o.At.After(until) {
			isBack = true
			for _, listed := range relist() {
				listed.At = o.At
				changed = append(changed, listed)
			}
		}
		isOfKind := o.Kind == kind || kind == model.Modified && (o.IsPodEvent() || slices.Contains(podWatchSignals, o.Kind))
		if hasFailed && !isBack && isOfKind {
			drop(o)
		} else {
			changed = append(changed, o)
		}
	}
	return changed
}

var podWatchSignals = []model.ObservationKind{model.WatchAlive, model.Gap, model.Relisted}

func withoutPodWatch(stream []model.Observation, from, until time.Time) []model.Observation {
	var live []model.Observation
	for _, o := range stream {
		if o.IsPodEvent() && !o.At.After(until) {
			live = slices.DeleteFunc(live, func(old model.Observation) bool { return old.Pod.UID == o.Pod.UID })
			if o.Kind != model.Deleted {
				live = append(live, model.Observation{Kind: model.Modified, Pod: o.Pod})
			}
		}
	}
	lost := model.Observation{Kind: model.WatchLost, Failure: &model.Failure{Verb: "watch", Cause: model.Connection}}
	return withOutage(stream, model.Modified, from, until, lost, func(model.Observation) {}, func() []model.Observation {
		return slices.Concat([]model.Observation{{Kind: model.Gap}}, live, []model.Observation{{Kind: model.Relisted, Since: until}})
	})
}

// withoutAgents makes the censuses of a stretch fail. The next one that works has all that changed since.
func withoutAgents(stream []model.Observation, from, until time.Time) (changed []model.Observation) {
	missed := map[string]*model.Census{}
	for _, o := range stream {
		if o.Kind != model.CensusTaken || o.Census.Error != "" || o.At.Before(from) {
			changed = append(changed, o)
			continue
		}
		node := o.Census.Node
		census := joinCensuses(missed[node], *o.Census)
		if o.At.After(until) {
			delete(missed, node)
			o.Census = census
		} else {
			missed[node] = census
			o.Census = &model.Census{Node: node, Phase: census.Phase, Error: "the agent is down"}
		}
		changed = append(changed, o)
	}
	return changed
}

func joinCensuses(earlier *model.Census, later model.Census) *model.Census {
	if earlier == nil {
		return &later
	}
	without := func(resources, others []model.Resource) []model.Resource {
		return slices.DeleteFunc(slices.Clone(resources), func(r model.Resource) bool { return slices.Contains(others, r) })
	}
	joined := later
	joined.Added = slices.Concat(without(earlier.Added, later.Removed), later.Added)
	joined.Removed = slices.Concat(earlier.Removed, without(later.Removed, earlier.Added))
	joined.Orphaned = slices.Concat(without(earlier.Orphaned, later.Removed), later.Orphaned)
	joined.Links = slices.Concat(earlier.Links, later.Links)
	joined.Restarts = slices.Concat(earlier.Restarts, later.Restarts)
	return &joined
}

func wantLedgerAddsUp(t *testing.T, s *result.Summary) {
	t.Helper()
	for rule, byClass := range s.Coverage {
		for class, c := range byClass {
			isSound := c.Exposed == c.Clean+c.Tripped+c.Excused+c.Unobserved && c.Exempt <= c.Excused
			if !isSound || min(c.Clean, c.Tripped, c.Exempt, c.Unobserved) < 0 {
				t.Fatalf("%s on %s: %+v", rule, class, c)
			}
		}
		total, rate := s.Coverage.Total(rule), s.RateOf(rule, "")
		if verify.UnitOf(rule) == verify.Pods && (rate.Pods != total.Tripped || rate.Of != total.Checked()) {
			t.Fatalf("%s has the rate %d of %d, and the coverage %+v", rule, rate.Pods, rate.Of, total)
		}
	}
}

func TestTakingAnInputAwayAddsNoViolationAndEarnsNoPass(t *testing.T) {
	for name, stream := range recordings() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			whole := &judged(stream).Summary
			wantLedgerAddsUp(t, whole)
			began := stream[0].At
			length := stream[len(stream)-1].At.Sub(began)
			for seed := range uint64(20) {
				random := rand.New(rand.NewPCG(seed, 0))
				taken := inputs[int(seed)%len(inputs)]
				from := began.Add(time.Duration(random.Int64N(int64(length))))
				until := from.Add(time.Duration(random.Int64N(int64(length)) >> random.IntN(4)))
				s := &judged(taken.without(stream, from, until)).Summary
				wantLedgerAddsUp(t, s)
				for _, rule := range verify.RuleNames() {
					if violationsOf(s, rule) > violationsOf(whole, rule) {
						t.Errorf("seed %d: no %s from %s to %s adds %s", seed, taken.name, from.Sub(began), until.Sub(began), rule)
					}
					coverage := s.Coverage.Total(rule)
					claimsAll := coverage.Clean > 0 && coverage.Unchecked() == 0
					if whole.Fails(rule) && s.Verdict == result.Pass && claimsAll {
						t.Errorf("seed %d: no %s from %s to %s rules out %s", seed, taken.name, from.Sub(began), until.Sub(began), rule)
					}
				}
			}
		})
	}
}

func violationsOf(s *result.Summary, rule string) int {
	if anomaly := s.Anomalies[rule]; anomaly != nil {
		return anomaly.Violations
	}
	return 0
}

func TestOwnKillsExplainTheirConsequences(t *testing.T) {
	s := &must(Verify(readCase("kata-4.1-chaos"), &Replay{})).Summary
	if s.Anomalies["sandbox-trouble"] != nil || len(s.Problems) > 0 || s.Pods.Excused > 0 {
		t.Errorf("anomalies: %v; problems: %v; excuses: %v", s.Anomalies, s.Problems, s.Excuses)
	}
}
