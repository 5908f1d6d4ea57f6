package model

import "testing"

func TestCleanClassDoesNotDiluteALeakPerPod(t *testing.T) {
	reports := []AgentReport{
		{Pods: 30, Leaks: map[string]Coverage{"kata": {Tripped: 2, Clean: 8}, "none": {Clean: 15, Unobserved: 5}}},
		{Pods: 10, Leaks: map[string]Coverage{"kata": {Clean: 10}}},
	}
	if got := PodsOfLeakingClasses(Shim, reports); got != 20 {
		t.Errorf("%d pods, want Kata's 20", got)
	}
}
