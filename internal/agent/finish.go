package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/model"
)

const (
	finishInterval = 2 * time.Second
	// retryTime is how long an agent that cannot be reached is tried again.
	retryTime = 20 * time.Second
	// A node that has released nothing for quietTime has stopped. It is just over the period of the kubelet's GC.
	quietTime = 70 * time.Second
)

// Finish takes censuses after the drain, until each node has released all of the load or has had its time.
func (p *Poller) Finish(ctx context.Context, emit func(model.Observation)) {
	p.fleet.each(func(n *Node) { p.nodes[n.Name].finish(ctx, emit) })
}

func (p *nodePoller) finish(ctx context.Context, emit func(model.Observation)) {
	p.thaw(ctx, allPods)
	drained := time.Now()
	lastSuccess := drained
	// An interrupt cuts the node's time short, so it gets no final census.
	_ = wait.PollUntilContextCancel(ctx, finishInterval, true, func(ctx context.Context) (bool, error) {
		o := p.takeCensus(ctx, model.DuringLoad)
		if wasCancelled(ctx, o) {
			return true, nil
		}
		succeeded := o.Census.Error == ""
		var isFinal bool
		if succeeded {
			lastSuccess = time.Now()
			isFinal = !p.mayStillRelease(drained, o.Since)
		} else {
			isFinal = time.Since(lastSuccess) > retryTime || p.baseline.Census.Error != ""
		}
		if isFinal && ctx.Err() == nil {
			o.Census.Phase = model.AfterLoad
		}
		emit(o)
		for succeeded && len(p.logRequests) > 0 && ctx.Err() == nil {
			emit(p.readLog(ctx, <-p.logRequests))
		}
		return isFinal, nil
	})
}

// mayStillRelease reports whether the node holds something whose deadline has not passed, or is still working
// through a backlog.
func (p *nodePoller) mayStillRelease(drained, now time.Time) bool {
	if now.Sub(drained) >= model.MaxReleaseTime {
		return false
	}
	isReleasing := now.Sub(p.releasedAt) < quietTime
	isPending := func(kind model.ResourceKind, clock model.ReleaseClock) bool {
		deadline := clock.Restarted(p.restartedAt).Deadline(kind, p.runtime)
		return now.Before(deadline) || isReleasing && kind.MayAwaitGC()
	}
	for _, r := range p.node.podResources() {
		pod := p.pod(r.Pod)
		isAwaited := pod.isDeleted && (p.awaitResidue || !r.Kind.IsResidue())
		if isAwaited && isPending(r.Kind, pod.clock) {
			return true
		}
	}
	// A sandbox that fails before its config.json is written leaves orphans. Those that come after the drain are
	// of other people's pods that are starting, and would keep the run waiting on a busy node.
	for r, since := range p.orphanSince {
		clock := model.ReleaseClock{SlowAt: since.Add(model.ReleaseTime)}
		if since.Sub(drained) < finishInterval && isPending(r.Kind, clock) {
			return true
		}
	}
	return false
}
