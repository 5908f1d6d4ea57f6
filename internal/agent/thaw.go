package agent

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

// This file ends the freezes of --chaos freeze-vm. If podchurn cannot, the agent does so when it exits.

// allPods asks for every frozen process.
const allPods types.UID = ""

const (
	maxThawRequests = 256
	thawAttempts    = 9
)

// followFreeze keeps a VM frozen until its pod is gone, or is stuck in Terminating.
func (p *nodePoller) followFreeze(milestone model.Milestone, pod *model.PodState) {
	if pod.Plan.Chaos.Fault != model.FreezeVM {
		return
	}
	p.mayHaveFrozen.Store(true)
	if milestone == model.Abandoned || milestone == model.Gone {
		trySend(p.thawRequests, pod.UID)
	}
}

func (p *nodePoller) serveThaws(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case pod := <-p.thawRequests:
			p.thaw(ctx, pod)
		}
	}
}

func (p *nodePoller) thaw(ctx context.Context, pod types.UID) {
	if !p.mayHaveFrozen.Load() {
		return
	}
	// The next census reports an agent that is lost.
	_ = apicall.Retry(ctx, thawAttempts, func(error) bool { return true }, func() error {
		_, err := p.node.call(ctx, "thaw", string(pod))
		return err
	})
}
