package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/agent"
	"podchurn/internal/apicall"
	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
)

// MaxAgents is how many nodes get an agent. Each costs the API server an exec every few seconds.
const MaxAgents = 20

const (
	withoutAgents = "or leave --node-agent out"
	allowAgents   = "Pass a --namespace that admits privileged pods (kubectl label namespace NAME pod-security.kubernetes.io/enforce=privileged; on OpenShift, grant the SCC privileged), " + withoutAgents
)

// admitAgents chooses the nodes that get an agent, tries its pod in a dry run, and sets its room aside.
func (c *session) admitAgents(ctx context.Context) error {
	nodes := realNodes(c.result.Environment.Nodes)
	switch {
	case c.plan.AgentIdle == 0:
		return nil
	case c.nodes == nil:
		return errors.New("--node-agent needs the names of the nodes, and this user may not list them.\nGrant list on nodes, " + withoutAgents)
	case c.result.Sandbox == model.NoSandbox:
		return errors.New("--node-agent has nothing to look at on nodes that kwok plays.\nChoose real nodes, " + withoutAgents)
	case len(nodes) == 0:
		return errors.New("--node-agent found no ready node that the pods can go to.\nPass another --node-selector, --toleration or --runtime-class")
	case !c.may(ctx, "create", "pods/exec", c.namespace):
		return fmt.Errorf("--node-agent talks to its pods by exec, and this user may not create pods/exec in the namespace %s.\nGrant that, %s", c.namespace, withoutAgents)
	}
	admitted, err := c.dryRun(ctx, c.agentPod(nodes[0].Name))
	switch {
	case err != nil && (isSecurityRefusal(err) || strings.Contains(err.Error(), "rivileged")):
		return fmt.Errorf("the cluster refuses the node agent's pod: %w.\n%s", err, allowAgents)
	case err != nil:
		return fmt.Errorf("the cluster refuses the node agent's pod: %w.\n%s, %s", err, mendRefusal(err), withoutAgents)
	case admitted.Spec.RuntimeClassName != nil && strings.Contains(*admitted.Spec.RuntimeClassName, "kata"):
		return fmt.Errorf("a webhook gives the node agent's pod the RuntimeClass %s, in whose VM it cannot see its node.\nExempt pods with the label %s from the webhook, %s",
			*admitted.Spec.RuntimeClassName, model.AgentLabel, withoutAgents)
	}
	// Evenly spaced names are likely to cover each pool, and every shard chooses the same.
	chosen := min(len(nodes), MaxAgents)
	for i := range chosen {
		node := nodes[i*len(nodes)/chosen]
		node.Others, c.agentNodes = node.Others.Plus(room.Requested(admitted)), append(c.agentNodes, node.Name)
	}
	if c.result.Agent = admitted; c.result.QuotaRoom != room.Unlimited {
		c.result.QuotaRoom = max(c.result.QuotaRoom-chosen, 0)
	}
	if chosen < len(nodes) {
		c.result.notef("only %d of the %d nodes get an agent, and the rest are not checked; --node chooses others: %s", chosen, len(nodes), strings.Join(c.agentNodes, ", "))
	}
	return nil
}

func (c *session) agentPod(node string) *corev1.Pod {
	p := agent.Pod(node, c.options, c.plan.AgentIdle)
	c.markLongestWait(p)
	return p
}

// StartAgents returns the agents, which are kept alive until Sweep. A node whose agent does not start
// is left to the run to report, unless all are.
func (c *session) StartAgents(ctx context.Context) (agent.Fleet, error) {
	defer c.keepAliveMeanwhile(ctx)()
	var lifetime context.Context
	lifetime, c.releaseAgents = context.WithCancel(context.WithoutCancel(ctx))
	c.plan.Progress("starting the node agents")
	agents, errs := make([]*agent.Node, len(c.agentNodes)), make([]error, len(c.agentNodes))
	var group sync.WaitGroup
	for i, node := range c.agentNodes {
		group.Go(func() { errs[i] = c.checkAgentRuntime(ctx, node) })
	}
	group.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, errAgentInVM) }); i >= 0 {
		return nil, fmt.Errorf("the agent of node %s %w", c.agentNodes[i], errs[i])
	}
	for i, node := range c.agentNodes {
		if errs[i] != nil {
			continue
		}
		group.Go(func() {
			if agents[i], errs[i] = c.startAgent(ctx, node); errs[i] == nil {
				go agents[i].KeepAlive(lifetime)
			}
		})
	}
	group.Wait()

	fleet := agent.Fleet{}
	var working []string
	for i, node := range c.agentNodes {
		if fleet[node] = agents[i]; errs[i] == nil {
			working = append(working, node)
			continue
		}
		why := errors.New("it " + firstLine(errs[i]))
		fleet[node] = agent.NewNode(node, func(context.Context, []string) (string, error) { return "", why })
	}
	if len(working) == 0 {
		return nil, fmt.Errorf("the agent of node %s %w", c.agentNodes[0], errs[0])
	}
	return fleet, c.tryFaults(ctx, fleet, working)
}

func (c *session) startAgent(ctx context.Context, node string) (*agent.Node, error) {
	p, _, err := c.launch(ctx, "agent-", trial{title: "the agent of node " + node, template: c.agentPod(node), arrived: hasStarted("")})
	if err != nil {
		return nil, err
	} else if err := startError(p, "Pass --image with a busybox"); err != nil {
		return nil, err
	}
	n := agent.NewNode(node, func(ctx context.Context, command []string) (string, error) { return c.execAgent(ctx, p.Name, command) })
	if err := apicall.Retry(ctx, 3, func(error) bool { return true }, func() error { return n.Ping(ctx) }); err != nil {
		return nil, fmt.Errorf("does not answer an exec: %w.\nPass --image with a busybox, and check that kubectl exec works, %s", err, withoutAgents)
	}
	return n, nil
}

func (c *session) execAgent(ctx context.Context, pod string, command []string) (string, error) {
	const longestAnswer = 64 << 20
	stdout, stderr := &transcript{limit: longestAnswer}, &transcript{limit: longestOutput}
	if err := c.exec(ctx, pod, agent.Container, command, stdout, stderr); err != nil {
		return "", errors.New(strings.TrimSuffix(fmt.Sprintf("%v: %.200s", err, strings.TrimSpace(stderr.String())), ": "))
	}
	return stdout.String(), nil
}

var faultCanary = scenario.Scenario{Name: "canary", Pod: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Command: []string{"sleep", "600"}}}}}

// tryFaults refuses a fault whose process a running pod does not have.
func (c *session) tryFaults(ctx context.Context, fleet agent.Fleet, nodes []string) error {
	if len(c.plan.Chaos) == 0 {
		return nil
	}
	t := trial{title: "the pod that the faults are tried on", template: c.canaryOf(&faultCanary, ""), arrived: hasStarted("")}
	scenario.Pin(&t.template.Spec, nodes)
	var refusal error
	err := c.try(ctx, t, func(p *corev1.Pod, _ time.Duration) error {
		kinds, err := fleet[p.Spec.NodeName].ProcessKinds(ctx, p.UID)
		if err != nil {
			return fmt.Errorf("could not be looked at: %w", err)
		}
		refusal = refuseFaults(slices.Sorted(maps.Keys(c.plan.Chaos)), kinds, p.Spec.NodeName)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		c.result.notef("the faults were not tried beforehand: their pod %s", firstLine(err))
	}
	return errors.Join(refusal, ctx.Err())
}

func refuseFaults(faults []model.Fault, kinds []model.ResourceKind, node string) error {
	lacks := func(fault model.Fault) bool { return !slices.Contains(kinds, model.Victims[fault]) }
	i := slices.IndexFunc(faults, lacks)
	if i < 0 {
		return nil
	}
	wayOut := "Leave --chaos out: the agent finds nothing to kill on this runtime"
	if possible := slices.DeleteFunc(slices.Sorted(maps.Keys(model.Victims)), lacks); len(possible) > 0 {
		wayOut = fmt.Sprintf("Pass another --runtime-class, or one of the faults %v. Dragonball's VM is a part of its shim", possible)
	}
	return fmt.Errorf("--chaos %s: a running pod has no %s on node %s.\n%s", faults[i], model.Victims[faults[i]].Noun(1), node, wayOut)
}
