package run

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/sim"
)

// runOneFreeze freezes a run's only pod. As under Kata's Go shim, it cannot be deleted until its VM
// is continued, and then only if it recovers.
func runOneFreeze(t *testing.T, recovers bool) *result.Summary {
	t.Helper()
	var hasRecovered atomic.Bool
	hangs := sim.Bug{Fault: sim.NeverStops, Hits: func(*sim.Life, *corev1.Container) bool { return !hasRecovered.Load() }}
	target := newAgentCluster(sim.Config{Bugs: []sim.Bug{hangs}})
	target.hasVMs = true
	target.called = func(operation string) {
		if operation == "thaw" && recovers && !hasRecovered.Swap(true) {
			name := target.pods[0].name
			time.AfterFunc(20*time.Second, func() { target.SignalAgain(name) })
		}
	}
	config := agentConfig(t, time.Second)
	config.Plan.Mix = must(builtin.Mix([]string{"kill"}))
	config.Plan.Chaos = map[model.Fault]float64{model.FreezeVM: 1}
	config.Plan.ChaosStages = map[model.Fault]model.FaultStage{model.FreezeVM: model.WhileRunning}
	config.Allow = map[string]float64{"freeze-unnoticed": 1, "stuck-terminating": 1}
	s := runChurn(t, neverStops, target, config)
	if freezes := s.Chaos.Faults[model.FreezeVM]; freezes.Injected != 1 || freezes.Stuck != 1 {
		t.Fatalf("%+v", freezes)
	}
	wantSameOnReplay(t, config, s)
	return s
}

func TestContinuedVMIsFollowedToItsRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := runOneFreeze(t, true)
		if leaks := s.Coverage.Total("node-leak"); s.Verdict != result.Pass || leaks.Clean != 1 {
			t.Errorf("%s, with %+v: %v", s.Verdict, leaks, s.Reasons)
		}
	})
}

func TestContinuedVMThatStaysStuckEndsTheRunUnchecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := runOneFreeze(t, false)
		if leaks := s.Coverage.Total("node-leak"); s.Verdict == result.Pass || leaks.Unobserved != 1 {
			t.Errorf("%s, with %+v: %v", s.Verdict, leaks, s.Reasons)
		}
	})
}
