package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"podchurn/internal/cluster"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

const (
	kubeletVersion = "v1.34.0"
	className      = "kata-simulated"
)

// Preflight admits the scenarios that can be simulated.
func (c *Cluster) Preflight(_ context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	result := cluster.NewPreflightResult(c)
	result.KubeletVersion = kubeletVersion
	result.WatchesEvents = c.config.Events
	result.Made = plan.Objects
	c.preflight = result

	env := &result.Environment
	env.Context = "simulated"
	env.Namespace = cmp.Or(plan.Namespace, "podchurn-"+plan.RunID)
	env.Server = kubeletVersion
	if plan.RuntimeClass != model.NoRuntimeClass {
		env.RuntimeClass = cmp.Or(plan.RuntimeClass, className)
		env.Handler = "simulated"
	}
	env.Nodes = c.describeNodes(plan.Pods.Nodes)
	if len(env.Nodes) == 0 {
		return nil, hint.Add(fmt.Errorf("the simulation has the nodes sim-1 to sim-%d", len(c.nodes)),
			"Pass one of those as --node, or leave it out")
	}
	for _, name := range plan.Versus {
		if err := result.AddVersus(model.Class{Name: name, Handler: "simulated"}); err != nil {
			return nil, err
		}
	}

	plan.Pods.RuntimeClass = env.RuntimeClass
	c.options = plan.Pods
	for _, s := range plan.Mix {
		c.admit(s, plan.Pods)
	}
	// A simulated node has enough of any other resource that the pods request.
	for i := range env.Nodes {
		other := maps.Clone(result.PerPod.Other)
		for name := range other {
			other[name] *= int64(c.config.PodsPerNode)
		}
		env.Nodes[i].Allocatable.Other = other
	}
	return result, nil
}

// describeNodes returns the wanted nodes, or all if none are named.
func (c *Cluster) describeNodes(wanted []string) []room.Node {
	var nodes []room.Node
	pods := int64(c.config.PodsPerNode)
	for i := range c.nodes {
		name := c.nodes[i].name
		if len(wanted) > 0 && !slices.Contains(wanted, name) {
			continue
		}
		nodes = append(nodes, room.Node{
			Name:           name,
			KubeletVersion: kubeletVersion,
			RuntimeVersion: "simulated",
			KernelVersion:  "simulated",
			Allocatable:    room.Resources{MilliCPU: pods * 600, Memory: pods << 31, Pods: pods},
		})
	}
	return nodes
}

func (c *Cluster) admit(s scenario.Weighted, options scenario.Options) {
	isBackground := s.Name == model.BackgroundScenario && !s.IsUsers()
	if !isBackground && !canSimulate(s.Scenario) {
		c.preflight.Skipped[s.Name] = "the simulation runs no probes, hooks, checks or actions"
		return
	}
	c.scenarios[s.Name] = s.Scenario
	c.preflight.Made = append(slices.Clip(c.preflight.Made), s.Objects(options)...)
	for _, variant := range c.preflight.Variants() {
		template := s.Build(options.OfVariant(variant))
		control := workload.ControlFor(s.Scenario, variant, options)
		c.preflight.Admit(workload.PreparedScenario{Weighted: s, Variant: variant, Template: template, Control: control}, template)
		if control != nil {
			c.scenarios[control.Name] = control.Scenario
			c.preflight.Controls = append(c.preflight.Controls, control.Template)
		}
	}
}

// Prepare lets the cluster run one more scenario.
func (c *Cluster) Prepare(s *scenario.Scenario, variant string) workload.PreparedScenario {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scenarios[s.Name] = s
	template := s.Build(c.options.OfVariant(variant))
	return workload.PreparedScenario{Weighted: scenario.Weighted{Scenario: s}, Variant: variant, Template: template}
}

// canSimulate holds for a generated scenario, whose expectations say all that its containers do.
func canSimulate(s *scenario.Scenario) bool {
	if s.Group == scenario.GeneratedGroup {
		return true
	}
	for _, container := range scenario.Containers(&s.Pod) {
		if container.Lifecycle != nil && !s.IsTemplate() {
			return false
		}
	}
	expect := &s.Expect
	for _, container := range expect.Containers {
		checksStatus := container.Restarts != nil || container.Report != "" || container.Reason != "" || container.FailsToStart
		checksItself := container.ExitOnFailedCheck != nil || container.ExitOnFailedShutdown != nil
		needsProbes := container.Ready != nil && *container.Ready != (model.Readiness{Becomes: true})
		if checksStatus || checksItself || needsProbes {
			return false
		}
	}
	if expect.Reason != "" || expect.GoneWithin != 0 {
		return false
	}
	return !expect.NeedsEvents() && len(expect.Actions) == 0
}
