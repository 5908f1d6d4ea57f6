package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

const (
	// Censuses are censusInterval apart, or further if they would take more than censusShare of a core.
	censusInterval = 10 * time.Second
	censusShare    = 0.007
	// costSample is how many sandboxes of a node are measured at each census.
	costSample       = 4
	maxLogRequests   = 256
	maxExtraCensuses = 20
	baselineAttempts = 5
)

// Poller takes the censuses of one load, and reads the logs that its findings ask for.
type Poller struct {
	fleet Fleet
	nodes map[string]*nodePoller
}

// nodePoller is one node's part. Only pods, the atomics and the channels are shared with other goroutines.
type nodePoller struct {
	node         *Node
	awaitResidue bool
	baseline     model.Observation
	logRequests  chan types.UID
	thawRequests chan types.UID
	// mayHaveFrozen is set once a pod of the node has had freeze-vm in its plan.
	mayHaveFrozen atomic.Bool
	// podStarted asks for an extra census, until one has seen a process of a pod: in a short run, no regular one may.
	podStarted    chan struct{}
	extraCensuses int

	runtime string
	// restartedAt is when the runtime or the kubelet last restarted.
	restartedAt time.Time
	// releasedAt is when the node last released an orphan, or a resource of a deleted pod.
	releasedAt time.Time
	// orphanSince has the resources that came after the baseline, and belong to no live sandbox.
	orphanSince map[model.Resource]time.Time

	mu   sync.Mutex
	pods map[types.UID]trackedPod
}

type trackedPod struct {
	// settledAt is set for a running pod of the class under test, and not for one of --versus.
	settledAt    time.Time
	isBackground bool
	isDeleted    bool
	clock        model.ReleaseClock
}

// NewPoller takes the baseline census. The load's end waits for residue only if awaitResidue is set.
func (f Fleet) NewPoller(ctx context.Context, awaitResidue bool) *Poller {
	p := &Poller{fleet: f, nodes: map[string]*nodePoller{}}
	for name, n := range f {
		p.nodes[name] = &nodePoller{
			node:          n,
			awaitResidue:  awaitResidue,
			logRequests:   make(chan types.UID, maxLogRequests),
			thawRequests:  make(chan types.UID, maxThawRequests),
			podStarted:    make(chan struct{}, 1),
			extraCensuses: maxExtraCensuses,
			orphanSince:   map[model.Resource]time.Time{},
			pods:          map[types.UID]trackedPod{},
		}
	}
	f.each(func(n *Node) { p.nodes[n.Name].takeBaseline(ctx) })
	return p
}

// takeBaseline retries, since without a baseline the node is not checked at all.
func (p *nodePoller) takeBaseline(ctx context.Context) {
	notTaken := &model.Census{Node: p.node.Name, Phase: model.BeforeLoad, Error: "the run was interrupted"}
	p.baseline = model.Observation{Kind: model.CensusTaken, Census: notTaken}
	// The baseline itself carries the last error.
	_ = apicall.Retry(ctx, baselineAttempts, func(error) bool { return true }, func() error {
		p.baseline = p.takeCensus(ctx, model.BeforeLoad)
		if p.baseline.Census.Error != "" {
			return errors.New(p.baseline.Census.Error)
		}
		return nil
	})
	if c := p.baseline.Census; c.Error == "" {
		c.Cost = p.node.canary.cost
		c.Versions = slices.Concat(p.node.canary.versions, p.node.versions(ctx, nil))
		c.KataSettings = p.node.canary.settings
		p.node.canary = canarySample{}
	}
}

// Reached follows the load's pods. It does not block.
func (p *Poller) Reached(milestone model.Milestone, pod *model.PodState) {
	n := p.nodes[pod.Node]
	if n == nil {
		return
	}
	n.followFreeze(milestone, pod)
	n.mu.Lock()
	defer n.mu.Unlock()
	switch milestone {
	case model.Ran:
		if pod.Plan.Variant == "" {
			n.pods[pod.UID] = trackedPod{settledAt: time.Now().Add(settleTime), isBackground: pod.Plan.Background}
		}
		trySend(n.podStarted, struct{}{})
	case model.Gone:
		if pod.ReleaseBy.IsZero() {
			// It may still be running.
			delete(n.pods, pod.UID)
		} else {
			n.pods[pod.UID] = trackedPod{isDeleted: true, clock: pod.ReleaseClock()}
		}
	default:
	}
}

// Requested queues the judge's request for a pod's log. It does not block.
func (p *Poller) Requested(request model.JudgeRequest, pod *model.PodState) {
	if n := p.nodes[pod.Node]; n != nil && request == model.FetchLog {
		trySend(n.logRequests, pod.UID)
	}
}

// Observed thaws every VM at an interrupt, so that its pod can be deleted at once. It does not block.
func (p *Poller) Observed(o *model.Observation) {
	if o.Kind != model.Interrupted {
		return
	}
	for _, n := range p.nodes {
		trySend(n.thawRequests, allPods)
	}
}

func trySend[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// pod returns the zero value for one that is not the load's.
func (p *nodePoller) pod(uid types.UID) trackedPod {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pods[uid]
}

func (p *nodePoller) takeCensus(ctx context.Context, phase model.LoadPhase) model.Observation {
	began := time.Now()
	c := p.node.Census(ctx, phase)
	if c.Runtime != "" {
		p.runtime = c.Runtime
	}
	if len(c.Restarts) > 0 {
		p.restartedAt = began
	}
	for _, r := range c.Removed {
		_, wasOrphan := p.orphanSince[r]
		if wasOrphan && r.Pod == "" || p.pod(r.Pod).isDeleted && r.Kind.MayAwaitGC() {
			p.releasedAt = began
		}
		delete(p.orphanSince, r)
	}
	for _, r := range c.Added {
		if r.Pod == "" && r.Kind.NeedsSandbox() && phase != model.BeforeLoad {
			p.orphanSince[r] = began
		}
	}
	for _, r := range c.Orphaned {
		p.orphanSince[r] = began
	}
	return model.Observation{Kind: model.CensusTaken, Since: began, Census: c}
}

// wasCancelled reports whether a census failed only because ctx ended.
func wasCancelled(ctx context.Context, o model.Observation) bool {
	return o.Census.Error != "" && ctx.Err() != nil
}

// During reports the baselines, and then takes censuses and reads logs until ctx ends.
func (p *Poller) During(ctx context.Context, emit func(model.Observation)) {
	var group sync.WaitGroup
	for _, n := range p.nodes {
		group.Go(func() { n.poll(ctx, emit) })
		group.Go(func() { n.serveThaws(ctx) })
	}
	group.Wait()
}

func (p *nodePoller) poll(ctx context.Context, emit func(model.Observation)) {
	timer := time.NewTimer(censusInterval)
	defer timer.Stop()
	emit(p.baseline)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case pod := <-p.logRequests:
			if !p.node.isLinked(pod) {
				p.sample(ctx, emit)
			}
			log := p.readLog(ctx, pod)
			if ctx.Err() == nil {
				emit(log)
			} else {
				// Finish reads it again.
				trySend(p.logRequests, pod)
			}
		case <-p.podStarted:
			if p.extraCensuses > 0 {
				p.extraCensuses--
				p.sample(ctx, emit)
			}
		case <-timer.C:
			p.sample(ctx, emit)
			timer.Reset(spacing(censusInterval, p.node.censusCPU, censusShare))
		}
	}
}

// spacing is the pause that holds a call of that cost to a share of a core.
func spacing(least, cost time.Duration, share float64) time.Duration {
	return max(least, time.Duration(float64(cost)/share))
}

// sample takes a census, with the cost and the versions of what runs.
func (p *nodePoller) sample(ctx context.Context, emit func(model.Observation)) {
	o := p.takeCensus(ctx, model.DuringLoad)
	if wasCancelled(ctx, o) {
		return
	}
	p.forgetOldPods(o.Since)
	if o.Census.Error != "" {
		emit(o)
		return
	}
	running := slices.DeleteFunc(p.node.podResources(), func(r model.Resource) bool { return r.PID == 0 || p.pod(r.Pod).settledAt.IsZero() })
	if len(running) > 0 {
		p.extraCensuses = 0
	}
	settled := slices.DeleteFunc(running, func(r model.Resource) bool { return p.pod(r.Pod).settledAt.After(o.Since) })
	if len(settled) > 0 {
		o.Census.Cost = p.node.cost(ctx, settled, costSample)
		o.Census.Versions = p.node.versions(ctx, settled)
	}
	emit(o)
}

func (p *nodePoller) forgetOldPods(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.pods, func(_ types.UID, pod trackedPod) bool {
		return pod.isDeleted && now.Sub(pod.clock.SlowAt) > model.MaxReleaseTime
	})
}

func (p *nodePoller) readLog(ctx context.Context, pod types.UID) model.Observation {
	return model.Observation{Kind: model.LogRead, Log: p.node.log(ctx, pod)}
}
