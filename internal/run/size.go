package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/agent"
	"podchurn/internal/capacity"
	"podchurn/internal/engine"
	"podchurn/internal/leak"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/room"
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
}

// Size finds what the nodes sustain. An error means that it could not start.
func Size(stops Stops, target Cluster, config *Config, options capacity.Options) (*result.Capacity, []model.Finding, error) {
	store, err := result.Create(config.Dir, result.AnomaliesFile)
	if err != nil {
		return nil, nil, err
	}
	s := &sizer{session: &session{config: config, stops: stops}, target: options.Target, Terminal: config.Terminal, writer: writer{Store: store, terminal: config.Terminal}}
	if err := s.start(target, options); err != nil {
		store.Discard()
		return nil, nil, s.giveUp(err)
	}
	if s.answer.PerPod = s.preflight.PerPod; s.preflight.QuotaRoom != room.Unlimited {
		s.answer.QuotaRoom = s.preflight.QuotaRoom
	}
	names, groups := capacity.GroupNodes(s.preflight.Environment.Nodes)
	if len(groups) == 0 {
		names, groups = []string{"nodes that cannot be read"}, [][]room.Node{nil}
	}
	for i := 0; i < len(groups) && s.canGoOn(); i++ {
		scenarios := s.preflight.Scenarios
		pool := &capacity.Pool{Runner: s, Options: options, Name: names[i], Nodes: groups[i], JobPod: scenarios[0], ResidentPod: scenarios[len(scenarios)-1]}
		if len(groups) > 1 {
			pool.JobPod, pool.ResidentPod = pool.JobPod.Pinned(room.Names(pool.Nodes)...), pool.ResidentPod.Pinned(room.Names(pool.Nodes)...)
		}
		pool.Cap, pool.CapSource = s.maxInFlight(1, pool.Nodes)
		s.pool, s.poolAgents = pool, s.agents.Only(room.Names(pool.Nodes))
		s.Status(fmt.Sprintf("%d x %s", len(pool.Nodes), pool.Name))
		s.answer.NodeTypes = append(s.answer.NodeTypes, pool.Measure())
	}
	s.save()
	s.Status("cleaning up")
	swept, mishap := s.sweep()
	if s.answer.Notes = swept.AddNote(s.answer.Notes); mishap != "" {
		s.answer.RunErrors = append(s.answer.RunErrors, mishap)
	}
	s.answer.Finished = s.canGoOn()
	if s.save(); s.mishap != "" {
		s.answer.RunErrors = append(s.answer.RunErrors, s.mishap)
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

func (s *sizer) canGoOn() bool { return s.stops.Interrupt.Err() == nil && len(s.answer.RunErrors) == 0 }

// Run implements capacity.Runner. While the engine runs, only the disk's queue touches the sizer.
func (s *sizer) Run(attempt capacity.Attempt) *result.Summary {
	if !s.canGoOn() {
		return nil
	}
	load := s.engineLoad(attempt.Load, s.pool.CapSource)
	load.ControlsLast = true
	load.WarmUp, load.Nodes = attempt.WarmUp, room.Names(s.pool.Nodes)
	screen, closeScreen := newQueue(screenQueueDepth)
	// Waiting out the residue would double the length of a step.
	surveyor := s.survey(&load, s.poolAgents, false)
	disk, closeDisk := newQueue(diskQueueDepth)
	r, err := engine.Run(s.stops.Interrupt, load, attempt.Observer, surveyor, s.stepView(screen, &attempt), engine.Observer{
		Found: func(finding model.Finding) {
			disk <- func() {
				s.findings = append(s.findings, finding)
				s.check(s.AddFindings(finding))
			}
		},
		Observed: func(o *model.Observation) {
			if note := o.Message; o.Kind == model.Noted {
				disk <- func() { s.answer.Notes = slices.Compact(append(slices.Clip(s.answer.Notes), note)) }
			} else if o.Kind == model.Interrupted {
				disk <- s.save
				disk <- func() { s.Note("interrupted: the finished steps are saved; signal again to skip the clean-up's wait") }
			}
		},
	})
	closeDisk()
	closeScreen()
	if err != nil {
		if s.canGoOn() {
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
	if s.answer.RunErrors = append(s.answer.RunErrors, summary.RunErrors...); summary.Pods.Leftover > 0 {
		s.answer.RunErrors = append(s.answer.RunErrors, fmt.Sprintf("%d pods did not go, so no further step would be fair", summary.Pods.Leftover))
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
	_ = wait.PollUntilContextTimeout(s.stops.Interrupt, max(delay, time.Second), delay+time.Minute, delay == 0, func(ctx context.Context) (bool, error) {
		for i := range nodes {
			reading, err := leak.Read(ctx, s.preflight.Session, nodes[i].Name)
			if sum += reading.MemoryBytes; err != nil || reading.MemoryBytes == 0 {
				sum = 0
				break
			}
		}
		return true, nil
	})
	return sum
}

func (s *sizer) save() {
	s.answer.Interrupted = s.stops.Interrupt.Err() != nil
	capacity.SizeFor(&s.answer, s.target)
	s.check(errors.Join(result.WriteJSON(s.Store, result.SizeFile, &s.answer), report.Render(s.Store, report.OfSize(&s.answer, s.findings))))
}
