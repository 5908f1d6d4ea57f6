// Package facts turns observations into what is known of each pod and node. It does no I/O and
// has no clock, and it judges nothing: rules read these facts, and never change them.
package facts

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// WatchSkew is how far apart the watches of pods, Events and nodes may deliver changes that happened together.
const WatchSkew = 4 * time.Second

// Listener is notified as the facts change.
type Listener interface {
	Reached(model.Milestone, *Pod)
	Requested(model.JudgeRequest, *Pod)
	Measured(model.Latency, *Pod, time.Duration)
	// Changed is called for each new status of a pod. It is called with isStatus false for anything else
	// that affects the pod: an Event, a change of its node, an action, or a tick.
	Changed(p *Pod, isStatus bool)
	// StillNeeds reports whether the facts of a pod that is gone must be kept.
	StillNeeds(*Pod) bool
}

// Run holds the facts of the pods in flight. It is not safe for concurrent use.
type Run struct {
	Config model.JudgeConfig
	// IsOwnRun is true for a podchurn run or its recording, whose observations include podchurn's API calls.
	// It is false for a saved kubectl stream.
	IsOwnRun bool
	// Over is true once no more observations of any pod will come.
	Over bool
	// Now is the time of the current observation. It is zero in a stream that has no times.
	Now time.Time
	// LeakedOrSlowPods are those that the current observation shows to have leaked resources, or released them slowly.
	LeakedOrSlowPods []*PodResources
	Stages           model.StageCoverage

	listener Listener
	byUID    map[types.UID]*Pod
	byName   map[string]*Pod
	// pods is in order of arrival, so that a replay goes through them as the run did.
	pods      []*Pod
	goneCount int
	// peers is by variant.
	peers map[string]peers
	// retained holds the pods that are gone, for as long as an Event or the judge may need them.
	retained []*Pod
	// presumedGone holds the pods that are probably gone, in streams that have no DELETED events.
	presumedGone []*Pod
	nodes        map[string]*Node
	specs        map[specKey]*SpecHistory
	podResources map[types.UID]*PodResources
	// isolation is by RuntimeClass.
	isolation map[string]runtimes.Isolation
	// records counts the observations.
	records   int
	loadEnded bool

	podWatch   podWatchHealth
	eventWatch WatchHealth
	nodeWatch  WatchHealth
}

func newRun(config model.JudgeConfig, listener Listener) *Run {
	return &Run{
		Config:       config,
		listener:     listener,
		byUID:        map[types.UID]*Pod{},
		byName:       map[string]*Pod{},
		peers:        map[string]peers{},
		nodes:        map[string]*Node{},
		specs:        map[specKey]*SpecHistory{},
		podResources: map[types.UID]*PodResources{},
		isolation:    map[string]runtimes.Isolation{},
	}
}

func (r *Run) observe(o *model.Observation) {
	r.Now = o.At
	r.LeakedOrSlowPods = nil
	r.records++
	switch o.Kind {
	case model.Began:
		r.Config = *o.Config
		r.IsOwnRun = true
		r.Over = false
		r.noteClasses(o.Run)
		r.startAgents()
	case model.CensusTaken:
		r.censusSeen(o.Census, o.Since)
	case model.Added, model.Modified, model.Deleted, model.Snapshot:
		r.podWatchAlive()
		r.podSeen(o.Kind, o.Pod)
	case model.CreateSent, model.CreateAnswered, model.DeleteSent, model.DeleteAnswered,
		model.ActionsDone, model.WearDone, model.PodRead, model.FaultSent, model.FaultAnswered:
		r.requestSeen(o)
		r.noteCall(o)
	case model.RestartBegan:
		r.restartBegan(o.Restart)
	case model.RestartEnded:
		r.restartEnded(o.Restart)
	case model.EventSeen:
		r.eventSeen(*o.Event)
	case model.NodeSeen:
		r.nodeSeen(o.Node)
	case model.WatchAlive:
		r.podWatchAlive()
	case model.WatchLost:
		r.podWatchLost()
	case model.Gap:
		r.podWatchGap()
	case model.Relisted:
		r.relisted(o.Since)
	case model.CallFailed:
		if o.Watch != "" {
			r.Watch(o.Watch).fail(cmp.Or(o.Since, r.Now))
		}
	case model.WatchResumed:
		r.Watch(o.Watch).resumedAt = r.Now
	case model.NodesGap:
		r.nodeWatch.gap(r.Now)
	case model.LoadBegan:
		r.forgetLoad()
	case model.LoadEnded:
		r.loadEnded = true
	case model.EventsGap:
		r.eventWatch.gap(r.Now)
		r.Each(func(p *Pod) { p.EventsLost = true })
	case model.Tick:
		r.Each((*Pod).tick)
		r.forgetRetained(false)
	case model.Drained, model.Ended:
		r.Over = true
		r.Each((*Pod).changed)
		r.forgetRetained(true)
		if o.Kind == model.Ended {
			r.Each((*Pod).record)
		}
	default:
	}
	r.endAgents(o.Kind)
	r.compactPods()
}
