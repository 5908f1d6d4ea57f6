package preflight

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"podchurn/internal/agent"
	"podchurn/internal/apicall"
	"podchurn/internal/cluster"
	"podchurn/internal/cluster/cleanup"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
)

// maxAgents is how many nodes get an agent. Each costs the API server an exec every few seconds.
const maxAgents = 20

const (
	orNoAgents      = ", or leave --node-agent out"
	allowPrivileged = "Pass a --namespace that admits privileged pods " +
		"(kubectl label namespace NAME pod-security.kubernetes.io/enforce=privileged; on OpenShift, grant the SCC privileged)"
)

// Agents admits and starts the node agents' pods.
type Agents struct {
	helpers *helperpod.Runner
	owned   *cleanup.Owned
	options scenario.Options
	// nodes is nil if they cannot be listed.
	nodes       []corev1.Node
	result      *cluster.PreflightResult
	idleTimeout time.Duration
	faults      []model.Fault
	restarts    map[string]model.Duration

	// chosen names the nodes that get an agent.
	chosen []string
	// stopKeepAlives is nil until Start.
	stopKeepAlives context.CancelFunc
}

// admit tries an agent's pod in a dry run, chooses the nodes that get one, and reserves its resources.
func (a *Agents) admit(ctx context.Context, admission *admission) error {
	nodes := realNodes(a.result.Environment.Nodes)
	namespace := a.helpers.Namespace
	switch {
	case a.nodes == nil:
		return hint.Add(errors.New("--node-agent needs the names of the nodes, and this user may not list them"),
			"Grant list on nodes"+orNoAgents)
	case a.result.Sandbox == model.NoSandbox:
		return hint.Add(errors.New("--node-agent has nothing to look at on nodes that kwok simulates"), "Choose real nodes"+orNoAgents)
	case len(nodes) == 0:
		return hint.Add(errors.New("--node-agent found no ready node that the pods can go to"),
			"Pass another --node-selector, --toleration or --runtime-class")
	case !namespace.Can(ctx, "create", "pods/exec"):
		err := fmt.Errorf("--node-agent talks to its pods by exec, and this user may not create pods/exec in the namespace %s", namespace.Name)
		return hint.Add(err, "Grant that"+orNoAgents)
	}
	admitted, err := admission.dryRun(ctx, a.pod(nodes[0].Name))
	if err != nil {
		advice := helperpod.AdmissionHint(err)
		if helperpod.IsSecurityDenial(err) || helperpod.Mentions(err, "privileged") {
			advice = allowPrivileged
		}
		return hint.Add(fmt.Errorf("the cluster refuses the node agent's pod: %w", err), advice+orNoAgents)
	}
	if class := classOf(admitted); strings.Contains(class, "kata") {
		err := fmt.Errorf("a webhook gives the node agent's pod the RuntimeClass %s, in whose VM it cannot see its node", class)
		return hint.Add(err, exemptFromWebhook)
	}
	a.result.Agent = admitted
	a.chooseNodes(nodes)
	return a.admitRestarts(ctx)
}

// chooseNodes takes evenly spaced names, which are likely to cover each node pool. Every shard chooses the same.
func (a *Agents) chooseNodes(nodes []*room.Node) {
	count := min(len(nodes), maxAgents)
	for i := range count {
		node := nodes[i*len(nodes)/count]
		node.Others = node.Others.Plus(room.Requested(a.result.Agent))
		a.chosen = append(a.chosen, node.Name)
	}
	if a.result.QuotaRoom != room.Unlimited {
		a.result.QuotaRoom = max(a.result.QuotaRoom-count, 0)
	}
	if count < len(nodes) {
		a.result.Notef("only %d of the %d nodes get an agent, and the rest are not checked; --node chooses others: %s",
			count, len(nodes), strings.Join(a.chosen, ", "))
	}
}

func (a *Agents) pod(node string) *corev1.Pod {
	p := agent.Pod(node, a.options, a.idleTimeout)
	a.owned.AnnotateLongestWait(p)
	return p
}

// Start starts the agents, and keeps them alive until Prepared.Stop. It fails if none starts.
// Otherwise an agent that did not start returns its error from each call, for the run to report.
func (a *Agents) Start(ctx context.Context) (agent.Fleet, error) {
	var lifetime context.Context
	lifetime, a.stopKeepAlives = context.WithCancel(context.WithoutCancel(ctx))
	a.helpers.Progress("starting the node agents")

	errs := make([]error, len(a.chosen))
	var group sync.WaitGroup
	for i, node := range a.chosen {
		group.Go(func() { errs[i] = a.checkDefaultRuntime(ctx, node) })
	}
	group.Wait()
	for i, node := range a.chosen {
		if errors.Is(errs[i], errAgentInVM) {
			return nil, fmt.Errorf("the agent of node %s %w", node, errs[i])
		}
	}

	agents := make([]*agent.Node, len(a.chosen))
	for i, node := range a.chosen {
		if errs[i] != nil {
			continue
		}
		group.Go(func() {
			agents[i], errs[i] = a.startOne(ctx, node)
			if errs[i] == nil {
				go agents[i].KeepAlive(lifetime)
			}
		})
	}
	group.Wait()

	fleet := agent.Fleet{}
	var working []string
	for i, node := range a.chosen {
		if errs[i] != nil {
			failure := errors.New("it " + hint.Strip(errs[i]))
			fleet[node] = agent.NewNode(node, func(context.Context, []string) (string, error) { return "", failure })
			continue
		}
		fleet[node] = agents[i]
		working = append(working, node)
	}
	if len(working) == 0 {
		return nil, fmt.Errorf("the agent of node %s %w", a.chosen[0], errs[0])
	}
	if err := a.checkRestarts(ctx, fleet); err != nil {
		return nil, err
	}
	a.readFreeMemory(ctx, fleet)
	return fleet, a.inspectCanary(ctx, fleet, working)
}

func (a *Agents) startOne(ctx context.Context, node string) (*agent.Node, error) {
	pod := helperpod.Pod{Title: "the agent of node " + node, Template: a.pod(node), Until: helperpod.HasStarted}
	p, err := a.helpers.Start(ctx, "agent-", pod)
	if err != nil {
		return nil, err
	}
	if err := helperpod.StartError(p.Pod, helperpod.UseBusybox); err != nil {
		return nil, err
	}
	n := agent.NewNode(node, func(ctx context.Context, command []string) (string, error) {
		return execInAgent(ctx, a.helpers.Namespace, p.Name, command)
	})
	err = apicall.Retry(ctx, 3, func(error) bool { return true }, func() error { return n.Ping(ctx) })
	if err != nil {
		return nil, hint.Add(fmt.Errorf("does not answer an exec: %w", err),
			helperpod.UseBusybox+", and check that kubectl exec works"+orNoAgents)
	}
	return n, nil
}

func execInAgent(ctx context.Context, namespace *kube.Namespace, pod string, command []string) (string, error) {
	stdout := &kube.Buffer{Limit: 64 << 20}
	stderr := &kube.Buffer{Limit: 64 << 10}
	err := namespace.Exec(ctx, pod, agent.Container, command, remotecommand.StreamOptions{Stdout: stdout, Stderr: stderr})
	if err == nil {
		return stdout.String(), nil
	}
	message := err.Error()
	if detail := strings.TrimSpace(stderr.String()); detail != "" {
		message += fmt.Sprintf(": %.200s", detail)
	}
	return "", errors.New(message)
}
