package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"podchurn/internal/agent"
	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// session is a run's use of a cluster, from preflight to clean-up. It can carry several loads.
type session struct {
	config    *Config
	stops     Stops
	preflight *cluster.PreflightResult
	// redactor is nil where no pod is a user's.
	redactor *redact.Redactor
	// agents is empty without --node-agent.
	agents agent.Fleet
	// notesShown counts the preflight's notes that have been printed.
	notesShown int
}

// prepare does the preflight up to the canary.
func (s *session) prepare(target Cluster) error {
	plan := s.config.Plan
	// A pod can take one timeout to start, one to meet its expectations, and two to terminate.
	plan.LongestWait = 2*(plan.StartTimeout+s.config.DeleteTimeout) + cmp.Or(s.config.Load.DeleteAfter, &scenario.Range{}).Max
	s.redactor = redact.New(plan.Mix, plan.Pods, plan.Objects)
	plan.Redactor = s.redactor
	plan.Progress = s.config.Terminal.Status
	preflight, err := target.Preflight(s.stops.Interrupt, plan)
	if err != nil {
		// A manifest that was skipped may be the cause.
		for _, note := range s.config.Notes {
			s.config.Terminal.Note(note)
		}
		return err
	}
	s.preflight = preflight
	s.redactor.Allow(room.Names(preflight.Environment.Nodes)...)
	preflight.Notes = slices.Concat(s.config.Notes, preflight.Notes, s.cloudVMCostNotes())
	preflight.Environment.Podchurn = s.config.Version
	s.config.Simulated = s.config.Simulated || preflight.Sandbox == model.NoSandbox
	return cmp.Or(s.checkScenarios(), s.checkBackgroundFits(s.preflight.Environment.Nodes))
}

// mix leaves out the background pods, which have no weight.
func (s *session) mix() []workload.PreparedScenario {
	return slices.DeleteFunc(slices.Clone(s.preflight.Scenarios), func(p workload.PreparedScenario) bool { return p.Weight == 0 })
}

// podsOfCheck is zero for any other command.
func (s *session) podsOfCheck() int {
	return s.config.Load.Rounds * len(workload.Check(s.preflight.Scenarios))
}

// cloudVMCostNotes says what each remote class will cost.
func (s *session) cloudVMCostNotes() (notes []string) {
	classes := s.preflight.Environment.Classes()
	load := &s.config.Load
	pods := cmp.Or(s.podsOfCheck(), load.plannedPods())
	for i, class := range classes {
		if !class.IsRemote() {
			continue
		}
		vms := "a paid cloud VM for each pod of each step"
		if pods < math.MaxInt {
			vms = fmt.Sprintf("about %d paid cloud VMs", (pods+len(classes)-1)/len(classes))
		}
		if i == 0 && load.Shape.Background > 0 {
			vms += fmt.Sprintf(", and %d more that stay throughout", load.Shape.Background)
		}
		if len(s.preflight.Controls) > 0 {
			vms += ", 2 or more a node for control pods"
		}
		notes = append(notes, fmt.Sprintf("the RuntimeClass %s is remote: this run will start %s, and a few for the preflight", class.Name, vms))
	}
	return notes
}

func (s *session) checkScenarios() error {
	if why := s.preflight.Skipped[model.BackgroundScenario]; why != "" && s.config.Load.Shape.Background > 0 {
		return fmt.Errorf("the background pods cannot run here: %s.\nLeave --background out", why)
	}
	if len(s.mix()) > 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(s.preflight.Skipped)))
	return fmt.Errorf("no chosen scenario can run here (%s: %s).\nPass another --scenario", first, s.preflight.Skipped[first])
}

// begin says where the pods will go, and then sends the canary and starts the agents. What those find can lower the
// default --max-in-flight, which is that share of the pods that fit.
func (s *session) begin(load string, maxInFlight int, share float64) error {
	c, env := s.config, &s.preflight.Environment
	cleanup := c.CleanupCommand
	// The cluster in memory leaves nothing behind. One with kwok's nodes can.
	if c.Simulated && s.preflight.Sandbox != model.NoSandbox {
		cleanup = ""
	}
	c.Terminal.Banner(c.Plan.RunID, c.Simulated, env, load, maxInFlight, cleanup)
	s.showNotes()
	if !c.NoCanary {
		if err := s.sendCanaries(); err != nil {
			return err
		}
		s.showNotes()
	}
	err := s.checkScenarios()
	if err == nil && c.Plan.AgentIdle > 0 {
		s.agents, err = s.preflight.Session.StartAgents(s.stops.Interrupt)
	}
	if err == nil {
		err = s.checkBackgroundFits(s.preflight.Environment.Nodes)
	}
	if err == nil {
		s.noteVMLimit(maxInFlight, share)
	}
	s.showNotes()
	return err
}

// sendCanaries ends at once if the cluster halts the run: the preflight's pods mount the run's PVCs too.
func (s *session) sendCanaries() error {
	ctx, cancel := context.WithCancel(s.stops.Interrupt)
	defer cancel()
	defer context.AfterFunc(s.preflight.Halted, cancel)()
	err := s.preflight.Session.Canary(ctx)
	return cmp.Or(context.Cause(s.preflight.Halted), err)
}

func (s *session) showNotes() {
	for _, note := range s.preflight.Notes[s.notesShown:] {
		s.config.Terminal.Note(note)
	}
	s.notesShown = len(s.preflight.Notes)
}
