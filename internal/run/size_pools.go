package run

import (
	"fmt"

	"podchurn/internal/capacity"
	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/workload"
)

// This file divides a size into its searches: one for each class and each type of node.

// newAnswer returns a class's result before its first step.
func (s *sizer) newAnswer(class *cluster.PreflightResult) result.Capacity {
	c := s.config
	pod := class.Scenarios[0].Key()
	answer := result.Capacity{
		SchemaVersion: result.SchemaVersion,
		Simulated:     c.Simulated,
		Sandbox:       class.Sandbox,
		RunID:         c.Plan.RunID,
		Steps:         []result.SizeStep{},
		PerPod:        room.Requested(class.Admitted[pod]),
		VM:            class.VMs[pod],
		Background:    s.options.Background,
		JobDuration:   model.Duration(s.options.Job),
		Command:       c.Command,
		Environment:   class.Environment,
	}
	if class.QuotaRoom != room.Unlimited {
		answer.QuotaRoom = class.QuotaRoom
	}
	for _, threshold := range c.Thresholds {
		answer.Thresholds = append(answer.Thresholds, threshold.String())
	}
	return answer
}

// measureClasses gives each class the nodes to itself.
func (s *sizer) measureClasses() {
	all := s.preflight
	defer func() { s.preflight = all }()
	names, groups := capacity.GroupNodes(all.Environment.Nodes)
	if len(groups) == 0 {
		names, groups = []string{"nodes that cannot be read"}, [][]room.Node{nil}
	}
	for i, variant := range all.Variants() {
		s.variant = variant
		s.class = s.answer.Classes()[i]
		s.preflight = all.Alone(variant)
		for j := 0; j < len(groups) && s.canContinue(); j++ {
			s.pool = s.newPool(names[j], groups[j], len(groups) > 1)
			s.poolAgents = s.agents.Only(room.Names(groups[j]))
			title := fmt.Sprintf("%d x %s", len(groups[j]), names[j])
			if len(s.answer.Versus) > 0 {
				title += ", with " + all.Environment.ClassNames()[i]
			}
			s.Status(title)
			s.class.NodeTypes = append(s.class.NodeTypes, s.pool.Measure())
		}
	}
}

// newPool takes the mix to be the job, then any resident pod, and then any busy one.
func (s *sizer) newPool(name string, nodes []room.Node, pins bool) *capacity.Pool {
	pinned := func(scenarios []workload.PreparedScenario) []workload.PreparedScenario {
		for i := 0; pins && i < len(scenarios); i++ {
			scenarios[i] = scenarios[i].Pinned(room.Names(nodes)...)
		}
		return scenarios
	}
	mix := pinned(s.mix())
	stepPods := mix
	if s.options.DensityLoad != "" {
		stepPods = mix[:len(mix)-1]
	}
	pool := &capacity.Pool{
		Runner:        s,
		Options:       s.options,
		Name:          name,
		Nodes:         nodes,
		JobPod:        stepPods[0],
		ResidentPod:   stepPods[len(stepPods)-1],
		DensityPod:    mix[len(mix)-1],
		BackgroundPod: pinned(s.backgroundScenario()),
		IdleStart:     s.preflight.CanaryStart,
	}
	pool.Cap.Pods, pool.Cap.Source = s.maxInFlight(1, nodes, stepPods)

	// The density has the nodes to itself.
	empty := *s.session
	empty.config = new(*s.config)
	empty.config.Load.Shape.Background = 0
	pool.DensityCap.Pods, pool.DensityCap.Source = empty.maxInFlight(1, nodes, mix[len(mix)-1:])
	return pool
}

// checkBackgroundOnEachPool is needed since each search has all of the background pods.
func (s *sizer) checkBackgroundOnEachPool() error {
	_, groups := capacity.GroupNodes(s.preflight.Environment.Nodes)
	for _, variant := range s.preflight.Variants() {
		class := *s.session
		class.preflight = s.preflight.Alone(variant)
		for _, nodes := range groups {
			if err := class.checkBackgroundFits(nodes); err != nil {
				return err
			}
		}
	}
	return nil
}
