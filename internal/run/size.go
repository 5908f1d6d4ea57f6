package run

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"podchurn/internal/capacity"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// Sizing describes a search for capacity.
type Sizing struct {
	MaxQPS    float64
	Job, Hold time.Duration
	Density   bool
	// Target is zero to measure only. Its measured parts are filled in by the search.
	Target capacity.Demand
}

// sizer is a session of many loads, one node type after another.
type sizer struct {
	*session
	Sizing
	store    *result.Store
	writes   writeErrors
	answer   capacity.Answer
	findings []model.Finding

	// These are of the node type at hand.
	typeName      string
	nodes         []room.Node
	job, resident workload.PreparedScenario
	cap           int
	capSource     model.CapSource
	idleStart     float64
	nodesSeen     map[string]bool
}

// Size finds what the nodes sustain. An error means that it could not start.
func Size(stops Stops, target Cluster, config *Config, sizing Sizing) (*capacity.Answer, []model.Finding, error) {
	store, err := result.Create(config.Dir, result.AnomaliesFile)
	if err != nil {
		return nil, nil, err
	}
	s := &sizer{session: &session{config: config, cluster: target, stops: stops}, Sizing: sizing, store: store, writes: writeErrors{terminal: config.Terminal}}
	if err := s.start(); err != nil {
		store.Discard()
		return nil, nil, s.giveUp(err)
	}
	names, groups := capacity.GroupNodes(s.preflight.Environment.Nodes)
	if len(groups) == 0 {
		names, groups = []string{"nodes that cannot be read"}, [][]room.Node{nil}
	}
	for i := range groups {
		if s.canGoOn() {
			s.measureType(names[i], groups[i], len(groups) > 1)
		}
	}
	s.save()
	config.Terminal.Status("cleaning up")
	if _, mishap := s.sweep(); mishap != "" {
		s.answer.Mishaps = append(s.answer.Mishaps, mishap)
	}
	s.answer.Finished = s.canGoOn()
	s.save()
	if mishap := s.writes.mishap(); mishap != "" {
		s.answer.Mishaps = append(s.answer.Mishaps, mishap)
		s.answer.Conclude()
	}
	return &s.answer, s.findings, nil
}

func (s *sizer) start() error {
	if err := s.prepare(); err != nil {
		return err
	}
	if len(s.preflight.Skipped) > 0 {
		return errors.New("this cluster cannot run the pod.\nTry it with podchurn --dry-run to see why")
	}
	maxInFlight, _ := s.maxInFlight(1)
	if err := s.begin(s.estimate(), maxInFlight); err != nil {
		return err
	}
	c := s.config
	s.answer = capacity.Answer{
		SchemaVersion: result.SchemaVersion, Simulated: c.Simulated, Sandbox: s.preflight.Sandbox, RunID: c.Plan.RunID, Steps: []capacity.Step{},
		Notes: s.preflight.Notes, JobDuration: model.Duration(s.Job), Command: c.Command, Environment: s.preflight.Environment,
	}
	for _, threshold := range c.Thresholds {
		s.answer.Thresholds = append(s.answer.Thresholds, threshold.String())
	}
	return nil
}

func (s *sizer) estimate() string {
	const drain, filling = 15 * time.Second, 3 * time.Minute
	_, groups := capacity.GroupNodes(s.preflight.Environment.Nodes)
	types := time.Duration(max(len(groups), 1))
	raises := 1 + math.Ceil(math.Log2(s.MaxQPS/capacity.FirstQPS(len(s.preflight.Environment.Nodes)/int(types), s.MaxQPS)))
	span := func(steps float64) time.Duration {
		total := time.Duration(steps+1.5) * (s.Hold + 2*s.Job + drain)
		if s.Density {
			total += filling
		}
		return max((total * types).Round(time.Minute), time.Minute)
	}
	return fmt.Sprintf("steps of %s up to %s pods/s; this takes about %s to %s", model.Duration(s.Hold), result.Number(s.MaxQPS),
		model.Duration(span(min(raises, 2+capacity.NarrowingSteps/2))), model.Duration(span(raises+capacity.NarrowingSteps)))
}

func (s *sizer) canGoOn() bool { return s.stops.Interrupt.Err() == nil && len(s.answer.Mishaps) == 0 }

func (s *sizer) measureType(name string, nodes []room.Node, pin bool) {
	s.typeName, s.nodes, s.nodesSeen = name, nodes, map[string]bool{}
	s.job, s.resident = s.preflight.Scenarios[0], s.preflight.Scenarios[len(s.preflight.Scenarios)-1]
	for _, kind := range []*workload.PreparedScenario{&s.job, &s.resident} {
		if pin {
			kind.Template = kind.Template.DeepCopy()
			scenario.Pin(&kind.Template.Spec, namesOf(nodes))
		}
	}
	all := s.preflight.Environment.Nodes
	s.preflight.Environment.Nodes = nodes
	s.cap, s.capSource = s.maxInFlight(1)
	s.preflight.Environment.Nodes = all

	s.config.Terminal.Status(fmt.Sprintf("%d x %s", len(nodes), name))
	found := capacity.NodeType{Name: name, Nodes: namesOf(nodes)}
	found.Rate = capacity.Search(capacity.FirstQPS(len(nodes), s.MaxQPS), s.MaxQPS, s.try)
	if len(nodes) == 0 {
		found.Nodes = slices.Sorted(maps.Keys(s.nodesSeen))
	}
	if found.Best != nil {
		found.PerNodeQPS = new(found.Best.QPS / float64(len(found.Nodes)))
	}
	if s.Density && s.canGoOn() {
		found.Density = s.fill(&found)
	}
	if found.Best != nil && s.Target.TargetQPS > 0 {
		found.Sizing = new(s.demandOn(&found).Size())
	}
	s.answer.NodeTypes = append(s.answer.NodeTypes, found)
}

func (s *sizer) demandOn(found *capacity.NodeType) capacity.Demand {
	d := s.Target
	d.PerNodeQPS, d.PerPod = *found.PerNodeQPS, s.preflight.PerPod
	d.StartSeconds, d.TeardownSeconds = found.Best.MeanStartMs/1000, found.Best.MeanTeardownMs/1000
	for i := range s.nodes {
		d.Allocatable, d.DaemonSets = s.nodes[i].Allocatable, d.DaemonSets.Max(s.nodes[i].DaemonSets)
	}
	if s.preflight.QuotaRoom != room.Unlimited {
		d.QuotaRoom = s.preflight.QuotaRoom
	}
	if found.Density != nil && found.Density.Failed {
		d.DensityLimit = found.Density.PodsPerNode
	}
	return d
}

// carry runs one load, and keeps what it found. It returns nil if the load could not begin.
func (s *sizer) runLoad(l *loop) *result.Summary {
	if err := l.run(nil); err != nil {
		if s.stops.Interrupt.Err() == nil {
			s.answer.Mishaps = append(s.answer.Mishaps, err.Error())
		}
		return nil
	}
	summary := l.summarise(s.capSource)()
	summary.Finished = true
	summary.Decide()
	for _, rule := range slices.Sorted(maps.Keys(summary.Anomalies)) {
		if summary.Fails(rule) && !slices.Contains(s.answer.Violations, rule) {
			s.answer.Violations = append(s.answer.Violations, rule)
		}
	}
	for node := range summary.Nodes {
		s.nodesSeen[node] = true
	}
	if s.answer.Mishaps = append(s.answer.Mishaps, summary.Mishaps...); summary.Pods.Leftover > 0 {
		s.answer.Mishaps = append(s.answer.Mishaps, fmt.Sprintf("%d pods did not go, so no further step would be fair", summary.Pods.Leftover))
	}
	return summary
}

// The sizer is the part of a watcher that steps and fillings share.

func (s *sizer) observed(*model.Observation) {}

func (s *sizer) found(finding model.Finding) {
	s.findings = append(s.findings, finding)
	s.writes.note(s.store.AddFinding(&finding))
}

func (s *sizer) interrupted() {
	s.save()
	s.config.Terminal.Note("interrupted: the finished steps are saved; signal again to skip the clean-up's wait")
}

func (s *sizer) save() {
	s.answer.Interrupted = s.stops.Interrupt.Err() != nil
	s.answer.Conclude()
	s.writes.note(report.WriteSize(s.store, &s.answer, s.findings))
}
