package run

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"podchurn/internal/agent"
	"podchurn/internal/capacity"
	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

// sizer is a session of many loads, one class and one node type after another. It is the Runner of their searches.
type sizer struct {
	*session
	writer
	*report.Terminal
	answer   result.Capacity
	findings []model.Finding
	options  capacity.Options
	// variant, class and pool are those that are being measured. The session's preflight is then of that class alone.
	variant    string
	class      *result.Capacity
	pool       *capacity.Pool
	poolAgents agent.Fleet
	recordings loadRecorder
}

// Size finds what the nodes sustain. An error means that it could not start.
func Size(stops Stops, target Cluster, config *Config, options capacity.Options) (*result.Capacity, []model.Finding, error) {
	recordings := loadRecorder{path: config.Record}
	err := recordings.check()
	if err == nil && options.Overhead {
		err = result.CheckFree(config.Dir, result.ValuesFile)
	}
	if err != nil {
		return nil, nil, err
	}
	store, err := result.Create(config.Dir, result.AnomaliesFile)
	if err != nil {
		return nil, nil, err
	}
	s := &sizer{
		session:    &session{config: config, stops: stops},
		options:    options,
		recordings: recordings,
		Terminal:   config.Terminal,
		writer:     writer{Store: store, terminal: config.Terminal},
	}
	if err := s.start(target); err != nil {
		store.Discard()
		return nil, nil, s.cleanUpAfter(err)
	}
	s.measureClasses()
	s.save()
	s.Status("cleaning up")
	swept, cleanupErr := s.cleanUp()
	s.answer.Notes = swept.AddNote(s.answer.Notes)
	if cleanupErr != nil {
		s.answer.RunErrors = append(s.answer.RunErrors, cleanupErr.Error())
	}
	s.answer.Finished = s.canContinue()
	if !config.AllowHostKernel {
		s.answer.RunErrors = append(s.answer.RunErrors, verdict.ClassesOnHost(&s.preflight.Environment, s.preflight.Sandbox)...)
	}
	s.save()
	if s.writeError != "" {
		s.answer.RunErrors = append(s.answer.RunErrors, s.writeError)
		capacity.Conclude(&s.answer)
		s.save()
	}
	return &s.answer, s.findings, nil
}

func (s *sizer) start(target Cluster) error {
	if err := s.prepare(target); err != nil {
		return err
	}
	found := s.preflight
	if len(found.Skipped) > 0 {
		return errors.New("this cluster cannot run the pod.\nTry it with podchurn --dry-run to see why")
	}
	nodes := found.Environment.Nodes
	maxInFlight, _ := s.maxInFlight(1, nodes, s.mix())
	if err := s.begin(s.options.Estimate(nodes, len(found.Variants())), maxInFlight, 1); err != nil {
		return err
	}
	if err := s.checkBackgroundOnEachPool(); err != nil {
		return err
	}
	s.answer = s.newAnswer(found.Alone(""))
	s.answer.Notes = found.Notes
	for _, variant := range found.Variants()[1:] {
		s.answer.Versus = append(s.answer.Versus, s.newAnswer(found.Alone(variant)))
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
	attempt.Load.BackgroundBatch = backgroundBatchPerNode * max(len(s.pool.Nodes), 1)
	load := s.engineLoad(attempt.Load, attempt.LimitSource)
	load.FailFast = load.FailFast && !attempt.EndsItself
	// The kernel says nothing of one step. Size judges it once, at the end.
	load.Info.Settings.RequireVM = false
	load.ControlsLast = true
	if s.variant != "" {
		// --expect-runtime-class is of the class under test.
		load.Judge.RuntimeClass = s.preflight.Environment.RuntimeClass
	}
	load.WarmUp = attempt.WarmUp
	if attempt.Threshold != "" {
		load.Info.Thresholds = []string{attempt.Threshold}
		if !slices.Contains(s.class.Thresholds, attempt.Threshold) {
			s.class.Thresholds = append(s.class.Thresholds, attempt.Threshold)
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
	s.class.NodeAgents = model.MergeAgentReports(s.class.NodeAgents, summary.NodeAgents)
	for _, rule := range verify.ByLikelyCause(maps.Keys(summary.Anomalies)) {
		if summary.Fails(rule) && !slices.Contains(s.class.Violations, rule) {
			s.class.Violations = append(s.class.Violations, rule)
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
	s.class.Steps = append(s.class.Steps, step)
	s.Step(&step)
	s.save()
}

func (s *sizer) save() {
	s.answer.Interrupted = s.stops.Interrupt.Err() != nil
	capacity.SizeFor(&s.answer, s.options.Target)
	writeErr := report.WriteSize(s.Store, &s.answer)
	renderErr := report.Render(s.Store, report.OfSize(&s.answer, s.findings))
	s.checkWrite(errors.Join(writeErr, renderErr))
}
