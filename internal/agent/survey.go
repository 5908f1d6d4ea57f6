package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

const (
	// Censuses are censusInterval apart, or restShare times as long as one takes if that is more.
	censusInterval, closingInterval = 10 * time.Second, 2 * time.Second
	restShare                       = 20
	// A node that cannot be reached is tried again for retryTime.
	retryTime = 20 * time.Second
	// costSample is how many sandboxes of a node are measured at each census.
	costSample    = 4
	maxLogsDue    = 256
	extraCensuses = 20
)

// Survey takes the censuses of one load, and reads the logs that its findings ask for.
type Survey struct {
	fleet Fleet
	// awaited says what is worth waiting for after the drain.
	awaited   func(model.ResourceKind) bool
	baselines map[string]model.Observation
	visits    map[string]*visit

	mu   sync.Mutex
	pods map[types.UID]trackedPod
}

// visit is what the loop asks of one node's goroutine.
type visit struct {
	logsDue chan types.UID
	// started asks for a census at once, until one has measured a sandbox or the chances are used up: in a
	// short run no regular one may meet a running pod.
	started chan struct{}
	chances int
	// restartedAt is when a daemon last had a new process, which gives the node's pods their time afresh.
	restartedAt time.Time
	// unowned says when each thing came that has no link, and is more than residue.
	unowned map[model.Resource]time.Time
}

type trackedPod struct {
	node string
	// isVersus pods are of another class than the one whose cost is wanted.
	isRunning, isVersus bool
	releaseBy           time.Time
}

// Survey takes the census before a load. Residue holds up the load's end only if awaitResidue is set.
func (f Fleet) Survey(ctx context.Context, awaitResidue bool) *Survey {
	s := &Survey{fleet: f, baselines: map[string]model.Observation{}, visits: map[string]*visit{}, pods: map[types.UID]trackedPod{}}
	s.awaited = func(kind model.ResourceKind) bool { return awaitResidue || !kind.IsResidue() }
	for name := range f {
		s.visits[name] = &visit{logsDue: make(chan types.UID, maxLogsDue), started: make(chan struct{}, 1), chances: extraCensuses, unowned: map[model.Resource]time.Time{}}
	}
	f.each(func(n *Node) {
		// Without a baseline the node is not checked at all.
		const tries = 5
		baseline := model.Observation{Kind: model.CensusTaken, Census: &model.Census{Node: n.Name, Phase: model.BeforeLoad, Error: "the run was interrupted"}}
		_ = apicall.Retry(ctx, tries, func(error) bool { return true }, func() error {
			if baseline = s.take(ctx, n, model.BeforeLoad); baseline.Census.Error != "" {
				return errors.New(baseline.Census.Error)
			}
			return nil
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		s.baselines[n.Name] = baseline
	})
	return s
}

// Reached follows the load's pods. It does not block.
func (s *Survey) Reached(milestone model.Milestone, pod *model.PodState) {
	v := s.visits[pod.Node]
	if v == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch milestone {
	case model.Ran:
		s.pods[pod.UID] = trackedPod{node: pod.Node, isRunning: true, isVersus: pod.Plan.Variant != ""}
		offer(v.started, struct{}{})
	case model.Gone:
		s.pods[pod.UID] = trackedPod{node: pod.Node, releaseBy: pod.ReleaseBy}
	case model.LogDue:
		offer(v.logsDue, pod.UID)
	default:
	}
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// heldBy returns what a node holds of the load's pods for which test is true.
func (s *Survey) heldBy(n *Node, test func(trackedPod) bool) []model.Resource {
	s.mu.Lock()
	wanted := map[types.UID]bool{}
	for uid, tracked := range s.pods {
		wanted[uid] = tracked.node == n.Name && test(tracked)
	}
	s.mu.Unlock()
	return n.heldBy(func(uid types.UID) bool { return wanted[uid] })
}

func (s *Survey) runningProcesses(n *Node) []model.Resource {
	return slices.DeleteFunc(s.heldBy(n, func(tracked trackedPod) bool { return tracked.isRunning && !tracked.isVersus }), func(r model.Resource) bool { return r.PID == 0 })
}

func (s *Survey) take(ctx context.Context, n *Node, phase model.LoadPhase) model.Observation {
	v, o := s.visits[n.Name], model.Observation{Kind: model.CensusTaken, Since: time.Now()}
	if o.Census = n.Census(ctx, phase); len(o.Census.Restarts) > 0 {
		v.restartedAt = o.Since
	}
	for _, r := range o.Census.Removed {
		delete(v.unowned, r)
	}
	for _, r := range o.Census.Added {
		if r.Pod == "" && !r.Kind.IsResidue() && phase != model.BeforeLoad {
			v.unowned[r] = o.Since
		}
	}
	return o
}

// awaitsUnowned reports whether something that came by the end of the drain, and has no link, may yet go. A
// sandbox that fails before its config is written leaves such things.
func (v *visit) awaitsUnowned(drained, now time.Time) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(v.unowned)), func(came time.Time) bool {
		return came.Sub(drained) < closingInterval && now.Sub(came) < model.ReleaseTime
	})
}

// hasTime reports whether a pod that is gone may still hold something at that time.
func (s *Survey) hasTime(tracked trackedPod, at time.Time) bool {
	return tracked.releaseBy.After(at) || s.visits[tracked.node].restartedAt.Add(model.ReleaseTime).After(at)
}

// wasCutOff reports whether a census failed only because nobody waits for it any more.
func wasCutOff(ctx context.Context, o model.Observation) bool {
	return o.Census.Error != "" && ctx.Err() != nil
}

// During reports the baselines, and then takes censuses and reads logs until ctx ends.
func (s *Survey) During(ctx context.Context, emit func(model.Observation)) {
	s.fleet.each(func(n *Node) {
		v, timer := s.visits[n.Name], time.NewTimer(censusInterval)
		defer timer.Stop()
		for emit(s.baselines[n.Name]); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case pod := <-v.logsDue:
				if !n.knows(pod) {
					s.sample(ctx, n, emit)
				}
				if log := readLog(ctx, n, pod); ctx.Err() == nil {
					emit(log)
				} else {
					offer(v.logsDue, pod)
				}
			case <-v.started:
				if v.chances > 0 {
					v.chances--
					s.sample(ctx, n, emit)
				}
			case <-timer.C:
				timer.Reset(max(censusInterval, restShare*s.sample(ctx, n, emit)))
			}
		}
	})
}

// sample takes a census, with the cost and the versions of what runs. It returns how long the census took.
func (s *Survey) sample(ctx context.Context, n *Node, emit func(model.Observation)) time.Duration {
	o := s.take(ctx, n, model.DuringLoad)
	took := time.Since(o.Since)
	if wasCutOff(ctx, o) {
		return 0
	} else if o.Census.Error != "" {
		took = 0
	} else if running := s.runningProcesses(n); len(running) > 0 {
		o.Census.Cost, o.Census.Versions = n.cost(ctx, running, costSample), n.versions(ctx, running)
	}
	if o.Census.Cost.Sandboxes > 0 {
		s.visits[n.Name].chances = 0
	}
	emit(o)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.pods, func(_ types.UID, tracked trackedPod) bool {
		return tracked.node == n.Name && !tracked.isRunning && !s.hasTime(tracked, o.Since)
	})
	return took
}

func readLog(ctx context.Context, n *Node, pod types.UID) model.Observation {
	return model.Observation{Kind: model.LogRead, Log: n.log(ctx, pod)}
}

// Finish takes censuses after the drain, until each node has released all of the load or has had its time.
func (s *Survey) Finish(ctx context.Context, emit func(model.Observation)) {
	s.fleet.each(func(n *Node) {
		drained, reached := time.Now(), time.Now()
		// An interrupt cuts the node's time short, so it gets no last census.
		_ = wait.PollUntilContextCancel(ctx, closingInterval, true, func(ctx context.Context) (bool, error) {
			o := s.take(ctx, n, model.DuringLoad)
			if wasCutOff(ctx, o) {
				return true, nil
			}
			isLast := time.Since(reached) > retryTime || s.baselines[n.Name].Census.Error != ""
			if o.Census.Error == "" {
				unsettled := s.heldBy(n, func(tracked trackedPod) bool { return !tracked.isRunning && s.hasTime(tracked, o.Since) })
				reached, isLast = time.Now(), !slices.ContainsFunc(unsettled, func(r model.Resource) bool { return s.awaited(r.Kind) })
				isLast = isLast && !s.visits[n.Name].awaitsUnowned(drained, o.Since)
			}
			if isLast && ctx.Err() == nil {
				o.Census.Phase = model.AfterLoad
			}
			emit(o)
			for logs := s.visits[n.Name].logsDue; len(logs) > 0 && o.Census.Error == "" && ctx.Err() == nil; {
				emit(readLog(ctx, n, <-logs))
			}
			return isLast, nil
		})
	})
}
