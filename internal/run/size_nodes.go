package run

import (
	"context"
	"slices"
	"time"

	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/overhead"
	"podchurn/internal/result"
	"podchurn/internal/room"
)

// This file has what size measures on the nodes, outside any load.

// MeasureOverhead implements capacity.Runner.
func (s *sizer) MeasureOverhead(nodes []room.Node, shapes []result.Shape) *result.Overhead {
	// An agent that works has read its node's free memory.
	i := slices.IndexFunc(nodes, func(node room.Node) bool { return node.FreeMemory != nil })
	env := &s.preflight.Environment
	whyNot := ""
	switch {
	case i < 0:
		whyNot = "none of those nodes has a working agent; choose one with --node"
	case env.Classes()[0].IsRemote():
		whyNot = "the VMs of peer pods are not on the node"
	case s.preflight.Sandbox != model.OnHost && env.VM.Memory == 0:
		whyNot = "no canary reported its VM; leave --no-canary out, and pass an --image with busybox"
	}
	if whyNot != "" {
		s.answer.RunErrors = append(s.answer.RunErrors, "the overhead on "+s.pool.Name+" is not measured: "+whyNot)
		return nil
	}
	ctx, cancel := context.WithCancel(s.stops.Interrupt)
	defer cancel()
	go s.preflight.Session.KeepAlive(ctx)
	meter := &overhead.Meter{
		API:      s.preflight.Session,
		Agent:    s.agents[nodes[i].Name],
		Node:     nodes[i],
		Variant:  s.variant,
		Declared: env.Overhead,
		VM:       env.VM,
		Timeout:  s.config.Plan.StartTimeout,
		Status:   s.Status,
	}
	return meter.Measure(ctx, shapes)
}

// WorkingSet implements capacity.Runner.
func (s *sizer) WorkingSet(nodes []room.Node, delay time.Duration) (sum int64) {
	if !s.config.NodeChecks {
		return 0
	}
	select {
	case <-time.After(delay):
	case <-s.stops.Interrupt.Done():
		return 0
	}
	ctx, cancel := context.WithTimeout(s.stops.Interrupt, time.Minute)
	defer cancel()
	for i := range nodes {
		reading, err := leak.Read(ctx, s.preflight.Session, nodes[i].Name)
		if err != nil || reading.MemoryBytes == 0 {
			return 0
		}
		sum += reading.MemoryBytes
	}
	return sum
}
