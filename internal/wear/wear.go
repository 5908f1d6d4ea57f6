// Package wear works on the background pods for as long as a load lasts: it runs execs in them, restarts one of
// their containers, and reads their logs. It is an engine.Source.
package wear

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// API is what the wear needs of a cluster. Each call makes one attempt.
type API interface {
	// Exec returns a command's output and exit code.
	Exec(ctx context.Context, pod, container string, command []string) (output string, code int, err error)
	TailLog(ctx context.Context, pod, container string, lines int64) (string, error)
	// ReachesRuntime is called after a failure. It is false if the cause was RBAC, a policy, or the way to the kubelet.
	ReachesRuntime(ctx context.Context, pod string, failure error) bool
}

const (
	actionTimeout = 90 * time.Second
	// maxExecsPerPod bounds the execs in flight, so that a slow guest is not buried.
	maxExecsPerPod = 8
)

// Wearer spreads each action's rate over the background pods. Its Observed and Reached do not block.
type Wearer struct {
	api   API
	rates map[model.WearAction]float64
	// loading is closed when the load begins, and ended when it ends.
	loading, ended chan struct{}
	execs          atomic.Int64

	mu   sync.Mutex
	pods []*pod
	// turns counts the pods that each action has been offered to.
	turns map[model.WearAction]int
}

// pod is a background pod. The Wearer's lock guards it, but for log, which belongs to the one log read in flight.
type pod struct {
	name     string
	uid      types.UID
	isUp     bool
	inFlight map[model.WearAction]int
	restarted
	log logPosition
}

// New returns a wearer with these rates, in actions a second.
func New(api API, rates map[model.WearAction]float64) *Wearer {
	return &Wearer{api: api, rates: rates, loading: make(chan struct{}), ended: make(chan struct{}), turns: map[model.WearAction]int{}}
}

// Observed follows the load, and the statuses of the background pods.
func (w *Wearer) Observed(o *model.Observation) {
	switch {
	case o.BeginsLoad():
		close(w.loading)
	case o.Kind == model.LoadEnded:
		close(w.ended)
	case o.IsPodEvent() && o.Pod.Labels[model.ScenarioLabel] == model.BackgroundScenario:
		w.mu.Lock()
		defer w.mu.Unlock()
		p := w.find(o.Pod.UID)
		for i := range o.Pod.Status.ContainerStatuses {
			if status := &o.Pod.Status.ContainerStatuses[i]; p != nil && status.Name == scenario.RestartedContainer {
				p.follow(status)
			}
		}
	}
}

func (w *Wearer) find(uid types.UID) *pod {
	if i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.uid == uid }); i >= 0 {
		return w.pods[i]
	}
	return nil
}

// Reached follows which background pods are up.
func (w *Wearer) Reached(milestone model.Milestone, state *model.PodState) {
	if !state.Plan.Background {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch p := w.find(state.UID); {
	case milestone == model.Created:
		w.pods = append(w.pods, &pod{name: state.Name, uid: state.UID, inFlight: map[model.WearAction]int{}})
	case p == nil:
	case milestone == model.Settled:
		p.isUp = state.Met
	case milestone == model.DeleteBegun, milestone == model.Gone:
		p.isUp = false
	}
}

// During sends the actions until the load ends.
func (w *Wearer) During(ctx context.Context, emit func(model.Observation)) {
	select {
	case <-w.loading:
	case <-ctx.Done():
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	for action, perSecond := range w.rates {
		group.Go(func() {
			// A burst of a tenth of a second makes up for timers that fire late.
			limiter := rate.NewLimiter(rate.Limit(perSecond), 1+int(perSecond/10))
			for limiter.Wait(ctx) == nil {
				if p := w.take(action); p != nil {
					group.Go(func() { w.perform(ctx, action, p, emit) })
				}
			}
		})
	}
	select {
	case <-w.ended:
	case <-ctx.Done():
	}
	cancel()
	group.Wait()
}

// take returns the next pod that can take the action now, or nil.
func (w *Wearer) take(action model.WearAction) *pod {
	w.mu.Lock()
	defer w.mu.Unlock()
	for range w.pods {
		p := w.pods[w.turns[action]%len(w.pods)]
		w.turns[action]++
		if p.canTake(action) {
			p.inFlight[action]++
			return p
		}
	}
	return nil
}

func (p *pod) canTake(action model.WearAction) bool {
	switch {
	case !p.isUp:
		return false
	case action == model.WearExec:
		return p.inFlight[action] < maxExecsPerPod
	default:
		return p.inFlight[action] == 0 && (action != model.WearRestart || p.isRunning)
	}
}

// wrongAnswer is an action's error where the runtime did answer.
type wrongAnswer struct{ error }

func (w *Wearer) perform(load context.Context, action model.WearAction, p *pod, emit func(model.Observation)) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(load, actionTimeout)
	defer cancel()
	var err error
	switch action {
	case model.WearExec:
		err = w.exec(ctx, p)
	case model.WearRestart:
		err = w.restart(ctx, p)
	case model.WearLogs:
		err = w.readLog(ctx, p)
	}
	result := &model.WearResult{Action: action}
	// Leaving out those that time out would make a slow guest look fast.
	if err == nil || ctx.Err() != nil {
		result.Took = model.Duration(time.Since(began))
	}
	o := model.Observation{Kind: model.WearDone, Since: began, Request: &model.Request{Name: p.name, UID: p.uid}, Wear: result}
	_, isWrong := errors.AsType[wrongAnswer](err)
	switch {
	case err == nil:
	case !w.reachesRuntime(load, p, err):
		result.Took = 0
		o.Failure = apicall.FailureOf("connect", err)
	case isWrong:
		result.Wrong = err.Error()
	default:
		result.Error = err.Error()
	}
	w.mu.Lock()
	p.inFlight[action]--
	w.mu.Unlock()
	if load.Err() == nil {
		emit(o)
	}
}

// reachesRuntime is asked after a wrong answer too: an exec whose kubelet dies can end with no output and no error.
func (w *Wearer) reachesRuntime(ctx context.Context, p *pod, failure error) bool {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	return w.api.ReachesRuntime(ctx, p.name, failure)
}
