// Package workload creates and deletes pods: on an open schedule, under a cap, with deletes
// aimed at the moments when a runtime is most likely to get them wrong.
package workload

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// Config describes a load.
type Config struct {
	Scenarios []PreparedScenario
	// NameInfix makes the names of this load's pods unique in their namespace.
	NameInfix string
	// Stream tells apart loads that share a seed.
	Seed, Stream int64

	QPS float64
	// Duration and Count end the load, whichever comes first. Zero is no limit.
	Duration time.Duration
	Count    int
	// Rounds, where set, makes a closed load instead: each kind that often, as the cap allows.
	Rounds               int
	Workers, MaxInFlight int

	DeleteAfter *scenario.Range
	// KeepAll leaves every pod alone until it is settled.
	KeepAll bool
	// Linger leaves a kept pod in place for that long after it has met its expectations.
	Linger time.Duration
	// StartGuess aims the deletes until a start has been measured.
	StartGuess time.Duration
}

// flight is a pod from its slot until it is gone.
type flight struct {
	plan
	name  string
	state *model.PodState

	deleteAt time.Time
	// place is the position in the delete queue, from 1. Zero is not queued.
	place       int
	deleteTries int

	bound, deleting, abandoned bool
}

// Driver decides what to send, and when. Its methods belong to the run's loop, and never block.
type Driver struct {
	config  Config
	pools   *Pools
	pacer   *pacer
	planner *planner
	starts  startTimes
	// slot is told of every slot, with the reason if it could not be used.
	slot func(model.Hold)

	flights map[string]*flight
	deletes deleteQueue
	actions []actionJob

	end, now           time.Time
	named              int
	created, creating  int
	unbound, abandoned int
	stopped, clearing  bool
}

// NewDriver starts a load at start. slot hears of each slot: "" if it was used, or why not.
func NewDriver(config Config, pools *Pools, start time.Time, slot func(model.Hold)) *Driver {
	d := &Driver{
		config: config, pools: pools, slot: slot, now: start,
		pacer: newPacer(config.QPS, start), planner: newPlanner(&config),
		starts: startTimes{median: config.StartGuess}, flights: map[string]*flight{},
	}
	if config.Duration > 0 {
		d.end = start.Add(config.Duration)
	}
	return d
}

// Advance sends what is due, and returns when it next has something to do, or zero. Work that a
// full pool refused waits for the next call, which that pool's next answer brings about.
func (d *Driver) Advance(now time.Time) time.Time {
	d.now = now
	next := d.useSlots()
	for len(d.actions) > 0 && offer(d.pools.actions, d.actions[0]) {
		d.actions = d.actions[1:]
	}
	for len(d.deletes) > 0 {
		f := d.deletes[0]
		if f.deleteAt.After(now) {
			if next.IsZero() || f.deleteAt.Before(next) {
				next = f.deleteAt
			}
			break
		}
		if !offer(d.pools.deletes, deleteJobFor(f)) {
			break
		}
		f.deleting = true
		d.deletes.remove(f)
	}
	return next
}

func offer[Job any](pool chan<- Job, job Job) bool {
	select {
	case pool <- job:
		return true
	default:
		return false
	}
}

func (d *Driver) useSlots() time.Time {
	for !d.stopped {
		// The limiter rounds each interval down, which must not win an extra slot at the end.
		last := !d.end.IsZero() && d.named > 0 && d.end.Sub(d.pacer.due) < d.pacer.interval/2
		switch {
		case last && d.now.Before(d.end):
			return d.end
		case d.pacer.due.After(d.now) && !last:
			return d.pacer.due
		case last, d.config.Count > 0 && d.created >= d.config.Count,
			d.config.Rounds > 0 && d.named >= d.config.Rounds*len(d.config.Scenarios):
			d.stopped = true
		default:
			d.useSlot()
			d.pacer.advance()
		}
	}
	return time.Time{}
}

func (d *Driver) useSlot() {
	var hold model.Hold
	switch {
	case d.config.Count > 0 && d.created+d.creating >= d.config.Count:
		// The creates under way will reach the count, unless one of them fails.
		return
	case d.now.Sub(d.pacer.due) > d.pacer.timeout:
		hold = model.HeldByGenerator
	case len(d.flights) >= d.config.MaxInFlight && 2*d.creating > len(d.flights), len(d.pools.creates) == cap(d.pools.creates):
		hold = model.HeldByAPI
	case len(d.flights) >= d.config.MaxInFlight && 2*d.unbound > len(d.flights):
		hold = model.HeldByScheduler
	case len(d.flights) >= d.config.MaxInFlight:
		hold = model.HeldByCap
	default:
		d.create()
	}
	if hold == "" || d.config.Rounds == 0 {
		d.slot(hold)
	}
}

func (d *Driver) create() {
	f := &flight{}
	job := createJob{due: d.pacer.due, timeout: d.pacer.timeout}
	if d.config.Rounds > 0 {
		f.plan, job.timeout = d.planner.fateOf(d.named%len(d.config.Scenarios)), 0
	} else {
		f.plan = d.planner.next()
	}
	d.named++
	f.name = fmt.Sprintf("%s-%s-%d", f.kind.Name, d.config.NameInfix, d.named)
	d.flights[f.name] = f
	d.creating++
	job.template, job.request = f.kind.Template, model.Request{Name: f.name, Scenario: f.kind.Name, Kept: f.fate == kept}
	d.pools.creates <- job
}

func deleteJobFor(f *flight) deleteJob {
	job := deleteJob{request: model.Request{Name: f.name, UID: f.state.UID, Early: !f.state.Met}}
	job.grace = f.kind.Delete.GraceSeconds
	if early := f.kind.Delete.EarlyGraceSeconds; early != nil && job.request.Early {
		job.grace = early
	}
	return job
}

// Reached moves a pod on.
func (d *Driver) Reached(milestone model.Milestone, state *model.PodState, now time.Time) {
	f := d.flights[state.Name]
	if f == nil && milestone == model.Created {
		// Its create had seemed to fail, so its plan is gone. It is deleted at once.
		f = &flight{name: state.Name, plan: plan{kind: d.kindNamed(state.Scenario)}}
		d.flights[f.name] = f
		d.creating++
	}
	if f == nil || f.state != nil && f.state != state {
		return
	}
	switch milestone {
	case model.CreateFailed:
		d.Missed(state.Name)
	case model.Created:
		f.state = state
		d.creating, d.created, d.unbound = d.creating-1, d.created+1, d.unbound+1
		if d.clearing {
			d.deleteAt(f, now)
		} else if f.fate == afterCreate {
			d.deleteAt(f, now.Add(f.delay))
		}
	case model.Bound:
		f.bound = true
		d.unbound--
		if f.fate == aimed {
			d.deleteAt(f, now.Add(time.Duration(f.aim*aimSpan*float64(d.starts.median))))
		}
	case model.Started:
		if f.fate == kept && state.Ran {
			d.starts.add(state.StartedAt.Sub(state.BoundAt))
		}
	case model.ReadyForActions:
		if !state.Late {
			d.actions = append(d.actions, actionJob{name: f.name, actions: f.kind.Expect.Actions})
		}
	case model.Settled:
		if f.fate == kept && state.Met {
			d.deleteAt(f, now.Add(d.config.Linger))
		} else if f.fate == kept || f.fate == aimed && !f.bound {
			d.deleteAt(f, now)
		}
	case model.Abandoned:
		f.abandoned = true
		d.abandoned++
	case model.Gone:
		d.untrack(f)
	case model.DeleteBegun, model.Troubled:
	}
}

func (d *Driver) kindNamed(name string) *PreparedScenario {
	// Only someone else's pod that carries the run's label could be of no kind.
	return &d.config.Scenarios[max(slices.IndexFunc(d.config.Scenarios, func(kind PreparedScenario) bool { return kind.Name == name }), 0)]
}

func (d *Driver) deleteAt(f *flight, at time.Time) {
	if !f.deleting {
		d.deletes.schedule(f, at)
	}
}

func (d *Driver) untrack(f *flight) {
	if !f.bound {
		d.unbound--
	}
	if f.abandoned {
		d.abandoned--
	}
	d.deletes.remove(f)
	delete(d.flights, f.name)
}

// Missed frees the place of a pod that was never made.
func (d *Driver) Missed(name string) {
	d.creating--
	delete(d.flights, name)
}

// DeleteFailed queues a delete again, with back-off.
func (d *Driver) DeleteFailed(name string, now time.Time) {
	if f := d.flights[name]; f != nil {
		f.deleting = false
		d.deleteAt(f, now.Add(model.Backoff(f.deleteTries)))
		f.deleteTries++
	}
}

// Stop ends the load, and deletes every pod now.
func (d *Driver) Stop(now time.Time) {
	d.stopped, d.clearing = true, true
	for _, name := range slices.Sorted(maps.Keys(d.flights)) {
		if f := d.flights[name]; f.state != nil {
			d.deleteAt(f, now)
		}
	}
}

// Loading reports whether more pods may be created.
func (d *Driver) Loading() bool { return !d.stopped }

// Knows reports whether a pod of that name is in flight, and has been counted as created.
func (d *Driver) Knows(name string) bool {
	return d.flights[name] != nil && d.flights[name].state != nil
}

// Drained reports whether the load is over and no pod is worth waiting for.
func (d *Driver) Drained() bool { return d.stopped && len(d.flights) == d.abandoned }

// Jammed reports whether pods that will not go fill the whole cap.
func (d *Driver) Jammed() bool { return d.abandoned >= d.config.MaxInFlight }
