package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"podchurn/internal/agent"
	"podchurn/internal/capacity"
	"podchurn/internal/engine"
	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

// sizer is a session of many loads, one node type after another. It is the Runner of their searches.
type sizer struct {
	*session
	writer
	*report.Terminal
	answer   result.Capacity
	findings []model.Finding
	target   result.Demand
	// pool is the one that is being measured.
	pool       *capacity.Pool
	poolAgents agent.Fleet
	recordings loadRecorder
}

// Size finds what the nodes sustain. An error means that it could not start.
func Size(stops Stops, target Cluster, config *Config, options capacity.Options) (*result.Capacity, []model.Finding, error) {
	recordings := loadRecorder{path: config.Record}
	if err := recordings.check(); err != nil {
		return nil, nil, err
	}
	store, err := result.Create(config.Dir, result.AnomaliesFile)
	if err != nil {
		return nil, nil, err
	}
	s := &sizer{
		session:    &session{config: config, stops: stops},
		target:     options.Target,
		recordings: recordings,
		Terminal:   config.Terminal,
		writer:     writer{Store: store, terminal: config.Terminal},
	}
	if err := s.start(target, options); err != nil {
		store.Discard()
		return nil, nil, s.cleanUpAfter(err)
	}
	s.answer.PerPod = s.preflight.PerPod
	if s.preflight.QuotaRoom != room.Unlimited {
		s.answer.QuotaRoom = s.preflight.QuotaRoom
	}
	names, groups := capacity.GroupNodes(s.preflight.Environment.Nodes)
	if len(groups) == 0 {
		names, groups = []string{"nodes that cannot be read"}, [][]room.Node{nil}
	}
	for i := 0; i < len(groups) && s.canContinue(); i++ {
		scenarios := s.preflight.Scenarios
		pool := &capacity.Pool{
			Runner:      s,
			Options:     options,
			Name:        names[i],
			Nodes:       groups[i],
			JobPod:      scenarios[0],
			ResidentPod: scenarios[len(scenarios)-1],
			IdleStart:   s.preflight.CanaryStart,
		}
		if len(groups) > 1 {
			pool.JobPod = pool.JobPod.Pinned(room.Names(pool.Nodes)...)
			pool.ResidentPod = pool.ResidentPod.Pinned(room.Names(pool.Nodes)...)
		}
		pool.Cap, pool.LimitSource = s.maxInFlight(1, pool.Nodes)
		s.pool = pool
		s.poolAgents = s.agents.Only(room.Names(pool.Nodes))
		s.Status(fmt.Sprintf("%d x %s", len(pool.Nodes), pool.Name))
		s.answer.NodeTypes = append(s.answer.NodeTypes, pool.Measure())
	}
	s.save()
	s.Status("cleaning up")
	swept, cleanupErr := s.cleanUp()
	s.answer.Notes = swept.AddNote(s.answer.Notes)
	if cleanupErr != nil {
		s.answer.RunErrors = append(s.answer.RunErrors, cleanupErr.Error())
	}
	s.answer.Finished = s.canContinue()
	if !config.AllowHostKernel {
		s.answer.RunErrors = append(s.answer.RunErrors, verdict.ClassesOnHost(&s.answer.Environment, s.answer.Sandbox)...)
	}
	s.save()
	if s.writeError != "" {
		s.answer.RunErrors = append(s.answer.RunErrors, s.writeError)
		capacity.Conclude(&s.answer)
		s.save()
	}
	return &s.answer, s.findings, nil
}

func (s *sizer) start(target Cluster, options capacity.Options) error {
	if err := s.prepare(target); err != nil {
		return err
	}
	c, found := s.config, s.preflight
	if len(found.Skipped) > 0 {
		return errors.New("this cluster cannot run the pod.\nTry it with podchurn --dry-run to see why")
	}
	maxInFlight, _ := s.maxInFlight(1, found.Environment.Nodes)
	if err := s.begin(options.Estimate(found.Environment.Nodes), maxInFlight); err != nil {
		return err
	}
	s.answer = result.Capacity{
		SchemaVersion: result.SchemaVersion, Simulated: c.Simulated, Sandbox: found.Sandbox, RunID: c.Plan.RunID, Steps: []result.SizeStep{},
		Notes: found.Notes, JobDuration: model.Duration(options.Job), Command: c.Command, Environment: found.Environment,
	}
	for _, threshold := range c.Thresholds {
		s.answer.Thresholds = append(s.answer.Thresholds, threshold.String())
	}
	return nil
}

func (s *sizer) canContinue() bool {
	return s.stops.Interrupt.Err() == nil && len(s.answer.RunErrors) == 0
}

// Run implements capacity.Runner. While the engine runs, only the disk's queue touches the sizer.
func (s *sizer) Run(attempt capacity.Attempt) *result.Summary {
	if !s.canContinue() {
		return nil
	}
	load := s.engineLoad(attempt.Load, s.pool.LimitSource)
	// The kernel says nothing of one step. Size judges it once, at the end.
	load.Info.Settings.RequireVM = false
	load.ControlsLast = true
	load.WarmUp = attempt.WarmUp
	if attempt.Threshold != "" {
		load.Info.Thresholds = []string{attempt.Threshold}
		if !slices.Contains(s.answer.Thresholds, attempt.Threshold) {
			s.answer.Thresholds = append(s.answer.Thresholds, attempt.Threshold)
		}
	}
	load.Nodes = room.Names(s.pool.Nodes)
	screen, closeScreen := newQueue(screenQueueDepth)
	// Waiting for the nodes to remove cgroups, directories and sockets would double the length of a step.
	agentObserver := s.attachAgents(&load, s.poolAgents, false)
	disk, closeDisk := newQueue(diskQueueDepth)
	recorder, finishRecording := s.recordings.next(disk)
	r, err := engine.Run(s.stops.Interrupt, load, attempt.Observer, agentObserver, recorder, s.stepView(screen, &attempt), engine.Observer{
		Found: func(finding model.Finding) {
			disk <- func() {
				s.findings = append(s.findings, finding)
				s.checkWrite(s.AddFindings(finding))
			}
		},
		Observed: func(o *model.Observation) {
			switch o.Kind {
			case model.Noted:
				note := o.Message
				disk <- func() { s.answer.Notes = slices.Compact(append(slices.Clip(s.answer.Notes), note)) }
			case model.Interrupted:
				disk <- s.save
				disk <- func() { s.Note("interrupted: the finished steps are saved; signal again to skip the clean-up's wait") }
			default:
			}
		},
	})
	closeDisk()
	closeScreen()
	s.checkWrite(finishRecording())
	if err != nil {
		if s.canContinue() {
			s.answer.RunErrors = append(s.answer.RunErrors, err.Error())
		}
		return nil
	}
	summary := &r.Summary
	s.answer.NodeAgents = model.MergeAgentReports(s.answer.NodeAgents, summary.NodeAgents)
	for _, rule := range verify.ByLikelyCause(maps.Keys(summary.Anomalies)) {
		if summary.Fails(rule) && !slices.Contains(s.answer.Violations, rule) {
			s.answer.Violations = append(s.answer.Violations, rule)
		}
	}
	s.answer.RunErrors = append(s.answer.RunErrors, summary.RunErrors...)
	if summary.Pods.Leftover > 0 {
		s.answer.RunErrors = append(s.answer.RunErrors, fmt.Sprintf("%d pods are stuck in Terminating, and would distort any further step",
			summary.Pods.Leftover))
	}
	if summary.Interrupted {
		return nil
	}
	return summary
}

// StepDone implements capacity.Runner.
func (s *sizer) StepDone(step result.SizeStep) {
	s.answer.Steps = append(s.answer.Steps, step)
	s.Step(&step)
	s.save()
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

func (s *sizer) save() {
	s.answer.Interrupted = s.stops.Interrupt.Err() != nil
	capacity.SizeFor(&s.answer, s.target)
	jsonErr := result.WriteJSON(s.Store, result.SizeFile, &s.answer)
	renderErr := report.Render(s.Store, report.OfSize(&s.answer, s.findings))
	s.checkWrite(errors.Join(jsonErr, renderErr))
}
