package agent

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/model"
)

const pingInterval = 30 * time.Second

// Fleet is a run's agents, by node. One that did not start is there too, with an Exec that says why.
type Fleet map[string]*Node

// Nodes lists the nodes' names in order.
func (f Fleet) Nodes() []string { return slices.Sorted(maps.Keys(f)) }

// each calls do for all nodes in parallel, and waits.
func (f Fleet) each(do func(*Node)) {
	var group sync.WaitGroup
	for _, n := range f {
		group.Go(func() { do(n) })
	}
	group.Wait()
}

// Only returns the agents of these nodes.
func (f Fleet) Only(nodes []string) Fleet {
	subset := maps.Clone(f)
	maps.DeleteFunc(subset, func(name string, _ *Node) bool { return !slices.Contains(nodes, name) })
	return subset
}

// Ping fails on an agent that cannot be reached.
func (n *Node) Ping(ctx context.Context) error {
	_, err := n.call(ctx, "ping")
	return err
}

// KeepAlive keeps the agent from exiting on its idle timeout, until ctx ends.
func (n *Node) KeepAlive(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, pingInterval, false, func(ctx context.Context) (bool, error) {
		_ = n.Ping(ctx) // The next census reports an agent that is lost.
		return false, nil
	})
}

// Inject signals one of a pod's processes.
func (f Fleet) Inject(ctx context.Context, node string, pod types.UID, fault model.Fault) model.Injection {
	if f[node] == nil {
		return model.Injection{Error: "node " + node + " has no agent"}
	}
	return f[node].inject(ctx, pod, fault)
}
