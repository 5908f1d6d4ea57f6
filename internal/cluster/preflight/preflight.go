// Package preflight checks that a cluster can run a plan, and prepares it: the namespace, the objects that
// the pods refer to, the images and the node agents. It skips the scenarios that the cluster cannot run.
package preflight

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/actions"
	"podchurn/internal/cluster/cleanup"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/scenario"
)

const timeout = 3 * time.Minute

// Prepared is a cluster that has passed the checks that need no pod.
type Prepared struct {
	Result   *cluster.PreflightResult
	Owned    *cleanup.Owned
	CanWatch Watches
	// Options are what the run adds to every pod.
	Options scenario.Options
	Actions *actions.Runner
	// PodChecks and Agents are the remaining steps, which create pods.
	PodChecks *PodChecks
	Agents    *Agents

	claims *claimGuard
}

// Run creates the run's namespace and objects, but no pod. After an error it has deleted them again.
func Run(ctx context.Context, client *kube.Client, plan cluster.Plan) (*Prepared, error) {
	p := &Prepared{Result: cluster.NewPreflightResult(nil)}
	if err := p.prepare(ctx, client, &plan); err != nil {
		if p.Owned != nil {
			err = errors.Join(err, p.Owned.Rollback(ctx))
		}
		return nil, err
	}
	if !plan.DryRun {
		p.claims.startWatch(ctx, p.Result.Halt)
	}
	return p, nil
}

// Stop ends the background work: the agents' keep-alives and the PersistentVolume watch.
func (p *Prepared) Stop() {
	if p.Agents.stopKeepAlives != nil {
		p.Agents.stopKeepAlives()
	}
	if p.claims.stopWatch != nil {
		p.claims.stopWatch()
	}
}

func (p *Prepared) prepare(ctx context.Context, client *kube.Client, plan *cluster.Plan) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := p.Result

	if err := readServerVersion(ctx, client, result); err != nil {
		return err
	}
	nodes, err := readNodes(ctx, client, plan.Pods.Nodes, result)
	if err != nil {
		return err
	}
	if err := chooseRuntimeClasses(ctx, client, plan, nodes, result); err != nil {
		return err
	}
	p.Owned, err = setUpNamespace(ctx, client, plan, result)
	if err != nil {
		return err
	}
	namespace := p.Owned.Namespace
	result.Environment.Context = client.ContextName
	result.Environment.Namespace = namespace.Name
	p.CanWatch, err = checkRBAC(ctx, namespace, nodes != nil, result)
	if err != nil {
		return err
	}
	if err := checkWearRBAC(ctx, namespace, plan.Wear); err != nil {
		return err
	}
	if err := reserveLabels(ctx, p.Owned); err != nil {
		return err
	}

	p.claims = &claimGuard{namespace: namespace}
	objects := newObjectCreator(p.Owned, plan, p.claims, result)
	if err := objects.createTemplateObjects(ctx); err != nil {
		return err
	}
	if err := checkReferences(ctx, objects); err != nil {
		return err
	}

	options := podOptions(ctx, p.Owned, plan, result.Environment.RuntimeClass)
	p.Options = options
	allowClusterNames(plan.Redactor, &result.Environment, nodes)
	helpers := &helperpod.Runner{
		Namespace:      namespace,
		IsNewNamespace: p.Owned.OwnsNamespace,
		StartTimeout:   plan.StartTimeout,
		Progress:       plan.Progress,
		Redactor:       plan.Redactor,
	}
	admission := &admission{helpers: helpers, owned: p.Owned, options: options, result: result}
	if err := admission.admitMix(ctx, plan.Mix, objects); err != nil {
		return err
	}

	checkQuotas(ctx, namespace, result)
	findEligibleNodes(ctx, client, nodes, options.Labels[model.RunLabel], result)
	noteFakeNodes(result)
	skipForOldKubelets(result)
	skipForSmallNodes(nodes, result)
	skipForKubeletConfig(ctx, client, result)
	if err := admission.admitControls(ctx); err != nil {
		return err
	}

	p.Actions = &actions.Runner{
		Streams:      actions.Streams{Namespace: namespace, LongestWait: plan.LongestWait},
		Network:      &actions.Network{Helpers: helpers, Options: options},
		Options:      options,
		CanPatchPods: p.Owned.OwnsNamespace || p.Owned.CanPatchPods,
	}
	p.PodChecks = &PodChecks{helpers: helpers, actions: p.Actions, options: options, nodes: nodes, result: result}
	p.Agents = &Agents{helpers: helpers, owned: p.Owned, options: options, nodes: nodes, result: result}
	if plan.AgentIdle == 0 {
		return nil
	}
	p.Agents.idleTimeout = plan.AgentIdle
	p.Agents.faults = slices.Sorted(maps.Keys(plan.Chaos))
	p.Agents.restarts = plan.RestartEvery
	return p.Agents.admit(ctx, admission)
}

// podOptions completes the plan's with what the preflight has found.
func podOptions(ctx context.Context, owned *cleanup.Owned, plan *cluster.Plan, runtimeClass string) scenario.Options {
	options := plan.Pods
	options.Labels = labels.Merge(owned.Labels, plan.Pods.Labels)
	options.RuntimeClass = runtimeClass
	options.User = chooseUser(ctx, owned.Namespace)
	options.ObjectSuffix = owned.Labels[model.ProcessLabel]
	return options
}

// allowClusterNames keeps the namespace, the handler, the nodes and their taints from being redacted in messages.
func allowClusterNames(redactor *redact.Redactor, env *model.Environment, nodes []corev1.Node) {
	redactor.Allow(env.Namespace, env.Handler)
	for i := range nodes {
		redactor.Allow(nodes[i].Name)
		for _, taint := range nodes[i].Spec.Taints {
			redactor.Allow(taint.Key, taint.Value)
		}
	}
}
