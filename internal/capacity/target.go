package capacity

import (
	"fmt"
	"slices"

	"podchurn/internal/result"
)

// Sizing reads only what size.json stores, so that a live search and "size --from" agree.

const refetchHint = "copy it again from the run's --out folder"

// SizeFor computes the pods that each type of node holds and the nodes that a target needs, and then the verdict.
func SizeFor(c *result.Capacity, target result.Demand) {
	for _, class := range c.Classes() {
		sizeClass(class, target)
	}
	Conclude(c)
}

func sizeClass(c *result.Capacity, target result.Demand) {
	c.OutOfReach = nil
	target.PerPod = c.PerPod
	target.QuotaRoom = c.QuotaRoom
	for i := range c.NodeTypes {
		t := &c.NodeTypes[i]
		s := &typeSizer{capacity: c, nodeType: t, demand: target}
		s.addResources()
		t.Room = s.room()
		t.AdvisedRoom = s.advisedRoom()
		t.Sizing = nil
		if target.TargetQPS <= 0 && target.TargetBurst <= 0 {
			continue
		}
		t.Sizing = s.size()
		if t.Sizing == nil && len(s.gaps) == 0 && isConfirmed(t) {
			s.addGap("figures are missing from %s; %s", result.SizeFile, refetchHint)
		}
		c.OutOfReach = append(c.OutOfReach, s.gaps...)
	}
}

// typeSizer sizes a target on one node type.
type typeSizer struct {
	capacity *result.Capacity
	nodeType *result.NodeType
	demand   result.Demand
	// gaps say what the measurements lack for the target.
	gaps []string
}

func (s *typeSizer) addGap(format string, args ...any) {
	s.gaps = append(s.gaps, "the measurements of "+s.nodeType.Name+" do not cover this target: "+fmt.Sprintf(format, args...))
}

// size returns nil if a measurement is missing.
func (s *typeSizer) size() *result.Sizing {
	t, d := s.nodeType, &s.demand
	nodes := float64(len(t.Nodes))
	if nodes == 0 || !s.checkResources() {
		return nil
	}
	if d.TargetQPS > 0 && !s.addRate() {
		return nil
	}
	var wave waveEstimate
	if d.TargetBurst > 0 {
		wave = s.estimateWave()
		if wave.pods <= 0 {
			return nil
		}
		d.WaveSlack = wave.slack
		d.PerNodeBurst = wave.pods / nodes
	}
	sizing := computeSizing(*d)
	if isOutOfRange(&sizing) {
		s.addGap("figures in %s are out of range; %s", result.SizeFile, refetchHint)
		return nil
	}

	forResources := max(sizing.NodesForRoom, 1)
	waveIsLowerBound := wave.atLeast && sizing.NodesForWave > forResources
	rateIsLowerBound := d.TargetQPS > 0 && t.AtLeast && sizing.BareNodes > forResources
	sizing.WaveSource = wave.source
	sizing.FewerMayDo = waveIsLowerBound || rateIsLowerBound
	if wave.gap != "" && waveIsLowerBound {
		s.addGap("%s; run size with this target on the cluster", wave.gap)
	}

	// A disturbed measurement is a range, whose top may need fewer nodes.
	best := *d
	best.PerNodeQPS = max(d.PerNodeQPS, t.UpToQPS/nodes)
	best.PerNodeBurst = max(d.PerNodeBurst, wave.upTo/nodes)
	if atBest := computeSizing(best).NodesNeeded; atBest < sizing.NodesNeeded {
		sizing.NodesAtBest = atBest
	}
	return &sizing
}

// checkResources reports whether the stored quantities are valid, and a pod fits on a node.
func (s *typeSizer) checkResources() bool {
	d := &s.demand
	if d.PerPod.IsNegative() {
		s.addGap("%s has a negative request for the pod; pass --requests", result.SizeFile)
		return false
	}
	for _, node := range s.capacity.Environment.Nodes {
		if node.Allocatable.IsNegative() || node.DaemonSets.IsNegative() {
			s.addGap("%s has a negative amount for node %s; %s", result.SizeFile, node.Name, refetchHint)
			return false
		}
	}
	if d.Allocatable.Pods <= 0 {
		// The Nodes could not be read.
		return true
	}
	if name := d.Allocatable.Lacks(d.PerPod); name != "" {
		s.addGap("they do not say how much %s a node has; measure again with it in --requests", name)
		return false
	}
	if d.DensityFailed && d.DensityLimit == 0 {
		s.addGap("the density failed before each node had one pod")
		return false
	}
	if fits, bound := podsPerNode(d); fits == 0 {
		s.addGap("such a node has too little %s for one pod", bound)
		return false
	}
	return true
}

// addRate reports whether a sustained rate was measured.
func (s *typeSizer) addRate() bool {
	t, d := s.nodeType, &s.demand
	step := s.bestStep()
	if step == nil || *t.PerNodeQPS <= 0 {
		if t.LimitedBy == result.LimitNotMeasured {
			s.addGap("no rate was measured; run size with --target-qps on the cluster")
		}
		return false
	}
	d.PerNodeQPS = *t.PerNodeQPS
	d.StartSeconds = step.MeanStartMs / 1000
	d.TeardownSeconds = step.MeanTeardownMs / 1000
	return true
}

// bestStep returns the last step that sustained the type's rate, or nil.
func (s *typeSizer) bestStep() *result.SizeStep {
	t := s.nodeType
	if t.MaxSustainedQPS == nil || t.PerNodeQPS == nil {
		return nil
	}
	for _, step := range slices.Backward(s.capacity.Steps) {
		if step.NodeType == t.Name && step.Sustained && step.QPS == *t.MaxSustainedQPS {
			return &step
		}
	}
	return nil
}

// Lacks says what a stored result does not have, as those of earlier releases do not, and how to get it.
func Lacks(c *result.Capacity) (lacks []string) {
	if c.VM.Memory == 0 {
		lacks = append(lacks, "the size of a pod's VM. So pods per node is the scheduler's figure, which can be more than "+
			"a Kata node's memory holds, and --limits changes nothing; run size on a Kata class for the safe one")
	}
	if !slices.ContainsFunc(c.NodeTypes, func(t result.NodeType) bool { return t.Overhead != nil }) {
		lacks = append(lacks, "a measured overhead, so the RuntimeClass's is taken on trust; size --overhead measures it")
	}
	isUnnamed := func(step result.SizeStep) bool { return step.LimitedBy == result.LimitNode && step.GaveOut == nil }
	isNamed := func(step result.SizeStep) bool { return step.GaveOut != nil }
	if slices.ContainsFunc(c.Steps, isUnnamed) && !slices.ContainsFunc(c.Steps, isNamed) {
		lacks = append(lacks, "what gave out on the nodes; size --node-agent names it")
	}
	return lacks
}
