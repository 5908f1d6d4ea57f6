package model

import (
	"time"

	"podchurn/internal/runtimes"
)

const (
	// ReleaseTime is how long a node may keep the resources of a deleted pod before that counts as slow. Some go
	// only with the kubelet's garbage collection, which runs once a minute.
	ReleaseTime = 90 * time.Second
	// MaxReleaseTime is when a leak is final though the run goes on. It also bounds the wait after the drain.
	MaxReleaseTime = 10 * time.Minute
	// sandboxStartTimeout is the kubelet's timeout for RunPodSandbox, which deleting the pod does not cancel.
	sandboxStartTimeout = 4 * time.Minute
)

// ReleaseClock has the times from which a deleted pod's release is measured.
type ReleaseClock struct {
	// SlowAt is when what the pod still holds is overdue.
	SlowAt time.Time
	// StartingUntil is how long its sandbox may still be being created. It is zero for a pod that ran.
	StartingUntil time.Time
}

// ReleaseClock returns the clock of a pod that is gone.
func (p *PodState) ReleaseClock() ReleaseClock {
	clock := ReleaseClock{SlowAt: p.ReleaseBy}
	if !p.Ran && !p.BoundAt.IsZero() {
		clock.StartingUntil = p.BoundAt.Add(sandboxStartTimeout)
	}
	return clock
}

// Restarted returns the clock on a node that has only been up since that time.
func (c ReleaseClock) Restarted(upSince time.Time) ReleaseClock {
	if slowAt := upSince.Add(ReleaseTime); slowAt.After(c.SlowAt) {
		c.SlowAt = slowAt
	}
	return c
}

// Deadline is the earliest time at which a resource of that kind can be called leaked.
func (c ReleaseClock) Deadline(kind ResourceKind, runtime string) time.Time {
	if !kind.MayAwaitGC() {
		return c.SlowAt
	}
	deadline := c.SlowAt.Add(max(runtimes.ReleaseWait(runtime)-ReleaseTime, 0))
	if !kind.IsResidue() && c.StartingUntil.After(deadline) {
		return c.StartingUntil
	}
	return deadline
}
