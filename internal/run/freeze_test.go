package run

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/sim"
)

// frozenRun freezes a run's only pod. As under Kata's Go shim, the pod cannot be deleted while its VM is frozen.
type frozenRun struct {
	target *agentCluster
	config *Config
	// hasRecovered lets the pod stop.
	hasRecovered atomic.Bool
}

// newFrozenRun calls afterThaw 20 s after the VM is first continued.
func newFrozenRun(t *testing.T, afterThaw func(*frozenRun)) *frozenRun {
	t.Helper()
	f := &frozenRun{config: agentConfig(t, time.Second)}
	hangs := sim.Bug{Fault: sim.NeverStops, Hits: func(*sim.Life, *corev1.Container) bool { return !f.hasRecovered.Load() }}
	f.target = newAgentCluster(sim.Config{Bugs: []sim.Bug{hangs}})
	f.target.hasVMs = true
	thawed := sync.OnceFunc(func() { time.AfterFunc(20*time.Second, func() { afterThaw(f) }) })
	f.target.called = func(operation string) {
		if operation == "thaw" {
			thawed()
		}
	}
	f.config.Plan.Mix = must(builtin.Mix([]string{"kill"}))
	f.config.Plan.Chaos = map[model.Fault]float64{model.FreezeVM: 1}
	f.config.Plan.ChaosStages = map[model.Fault]model.FaultStage{model.FreezeVM: model.WhileRunning}
	f.config.Allow = map[string]float64{"freeze-unnoticed": 1, "stuck-terminating": 1}
	return f
}

func (f *frozenRun) run(t *testing.T, stops Stops) *result.Summary {
	t.Helper()
	s := runChurn(t, stops, f.target, f.config)
	if freezes := s.Chaos.Faults[model.FreezeVM]; freezes.Injected != 1 || freezes.Stuck != 1 {
		t.Fatalf("%+v", freezes)
	}
	wantSameOnReplay(t, f.config, s)
	return s
}

func TestContinuedVMIsFollowedToItsRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopPod := func(f *frozenRun) {
			f.hasRecovered.Store(true)
			f.target.SignalAgain(f.target.pods[0].name)
		}
		s := newFrozenRun(t, stopPod).run(t, neverStops)
		if leaks := s.Coverage.Total("node-leak"); s.Verdict != result.Pass || leaks.Clean != 1 {
			t.Errorf("%s, with %+v: %v", s.Verdict, leaks, s.Reasons)
		}
	})
}

func TestContinuedVMThatStaysStuckEndsTheRunUnchecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFrozenRun(t, func(*frozenRun) {}).run(t, neverStops)
		if leaks := s.Coverage.Total("node-leak"); s.Verdict == result.Pass || leaks.Unobserved != 1 {
			t.Errorf("%s, with %+v: %v", s.Verdict, leaks, s.Reasons)
		}
	})
}

func TestInterruptEndsTheWaitForAContinuedVM(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		interrupted, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		var interruptedAt time.Time
		f := newFrozenRun(t, func(*frozenRun) {
			interruptedAt = time.Now()
			interrupt()
		})
		s := f.run(t, Stops{Interrupt: interrupted, Abort: t.Context()})
		if took := s.EndedAt.Sub(interruptedAt); !s.Interrupted || took > time.Second {
			t.Errorf("interrupted: %v; the run ended %s later", s.Interrupted, took)
		}
	})
}
