package workload

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

// API is what a load needs of a cluster. Create and Delete make one attempt each.
type API interface {
	// Create must not change the template, which many pods share.
	Create(ctx context.Context, template *corev1.Pod, name string) (types.UID, error)
	// Delete leaves a pod of another UID alone. A nil grace is the pod's own.
	Delete(ctx context.Context, name string, uid types.UID, grace *int64) error
	// Get reads a pod from the API server's store. It returns nil for one that is gone.
	Get(ctx context.Context, name string) (*corev1.Pod, error)
	// Act runs the actions in order. An error means that one could not be attempted.
	Act(ctx context.Context, name string, actions []model.Action) (model.ActionOutcome, error)
}

const (
	callTimeout    = 30 * time.Second
	createAttempts = 4
	// Some actions wait for the kubelet, so they have more workers than the reads and the faults.
	actionWorkers, auxiliaryWorkers = 32, 4
)

type createJob struct {
	request  model.Request
	template *corev1.Pod
	due      time.Time
	slot     Slot
	// hold is the cause to report if the job expires in the queue.
	hold model.Hold
}

type deleteJob struct {
	request   model.Request
	grace     *int64
	isControl bool
}

type actionJob struct {
	name    string
	actions []model.Action
}

// Pools make the API calls. Deletes have workers of their own, so they never wait behind creates.
type Pools struct {
	api     API
	inject  Injector
	workers int
	out     chan<- model.Observation
	creates chan createJob
	deletes chan deleteJob
	actions chan actionJob
	reads   chan string
	faults  chan faultJob
}

// NewPools returns pools that report each call on out: before it is sent, and when it is answered.
func NewPools(api API, load Load, out chan<- model.Observation) *Pools {
	depth := max(load.Workers, int(load.Pacer.Rate()/2))
	// A wave keeps every worker busy, and must leave room in the queue for the steady load.
	depth += min(load.Shape.Burst, load.Workers)
	return &Pools{
		api:     api,
		inject:  load.Inject,
		workers: load.Workers,
		out:     out,
		faults:  make(chan faultJob, auxiliaryWorkers),
		creates: make(chan createJob, depth),
		deletes: make(chan deleteJob, depth),
		actions: make(chan actionJob, auxiliaryWorkers),
		reads:   make(chan string, auxiliaryWorkers),
	}
}

func (p *Pools) canQueueCreate() bool { return len(p.creates) < cap(p.creates) }

// Run works until ctx ends.
func (p *Pools) Run(ctx context.Context) error {
	var group errgroup.Group
	for range p.workers {
		group.Go(func() error { return serve(ctx, p.creates, p.create) })
		group.Go(func() error { return serve(ctx, p.deletes, p.delete) })
	}
	for range actionWorkers {
		group.Go(func() error { return serve(ctx, p.actions, p.act) })
	}
	for range auxiliaryWorkers {
		group.Go(func() error { return serve(ctx, p.reads, p.read) })
		group.Go(func() error { return serve(ctx, p.faults, p.injectFault) })
	}
	return group.Wait()
}

func serve[Job any](ctx context.Context, jobs <-chan Job, do func(context.Context, Job)) error {
	for {
		select {
		case job := <-jobs:
			do(ctx, job)
		case <-ctx.Done():
			return nil
		}
	}
}

func (p *Pools) create(ctx context.Context, job createJob) {
	if !job.slot.Optional && time.Since(job.due) > job.slot.MaxDelay {
		apicall.Send(ctx, p.out, model.Observation{Kind: model.SlotMissed, Request: &job.request, Hold: job.hold, Wave: job.slot.Wave})
		return
	}
	isControl := job.request.Plan.Control
	backoff := apicall.Backoff
	attempts := 0
	var delay time.Duration
	// The only error is that ctx is done, after which nothing reads the observations.
	_ = wait.DelayFunc(func() time.Duration { return delay }).Until(ctx, true, true, func(context.Context) (bool, error) {
		sent := apicall.Send(ctx, p.out, model.Observation{Kind: model.CreateSent, Request: &job.request, Since: timedFrom(job.due, isControl)})
		call, cancel := context.WithTimeout(ctx, callTimeout)
		uid, err := p.api.Create(call, job.template, job.request.Name)
		cancel()
		attempts++
		failure := apicall.FailureOf("create", err)
		if failure == nil || attempts == createAttempts || !isRetriable(failure.Cause) {
			answer := &model.Request{Name: job.request.Name, UID: uid}
			apicall.Send(ctx, p.out, model.Observation{
				Kind:    model.CreateAnswered,
				Request: answer,
				Failure: failure,
				Since:   timedFrom(sent, isControl),
			})
			return true, nil
		}
		apicall.Send(ctx, p.out, model.Observation{Kind: model.CallFailed, Failure: failure})
		retryAfter, _ := apierrors.SuggestsClientDelay(err)
		delay = max(time.Duration(retryAfter)*time.Second, backoff.Step())
		delay = min(delay, apicall.Backoff.Cap)
		// Only the first attempt is a sample of the send lag.
		job.due = time.Time{}
		return false, nil
	})
}

// timedFrom leaves the calls for a control pod untimed, which keeps them out of the latencies and the slots.
func timedFrom(since time.Time, isControl bool) time.Time {
	if isControl {
		return time.Time{}
	}
	return since
}

// isRetriable reports whether a create surely had no effect, and may work next time. One
// that timed out is never repeated: the watch shows whether it took effect.
func isRetriable(cause model.Cause) bool {
	return cause == model.Throttled || cause == model.Conflict || cause == model.Unauthorized
}

func (p *Pools) delete(ctx context.Context, job deleteJob) {
	sent := apicall.Send(ctx, p.out, model.Observation{Kind: model.DeleteSent, Request: &job.request})
	call, cancel := context.WithTimeout(ctx, callTimeout)
	err := p.api.Delete(call, job.request.Name, job.request.UID, job.grace)
	cancel()
	apicall.Send(ctx, p.out, model.Observation{
		Kind:    model.DeleteAnswered,
		Request: &job.request,
		Failure: apicall.FailureOf("delete", err),
		Since:   timedFrom(sent, job.isControl),
	})
}

func (p *Pools) act(ctx context.Context, job actionJob) {
	outcome, err := p.api.Act(ctx, job.name, job.actions)
	request := &model.Request{
		Name:     job.name,
		Mismatch: outcome.Mismatch,
		Flake:    outcome.Flake,
		TimedOut: outcome.TimedOut,
		Early:    outcome.CutShort,
	}
	apicall.Send(ctx, p.out, model.Observation{Kind: model.ActionsDone, Request: request, Failure: apicall.FailureOf("connect", err)})
}

func (p *Pools) read(ctx context.Context, name string) {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object, err := p.api.Get(call, name)
	answer := &model.Request{Name: name}
	if object != nil {
		answer.ResourceVersion = object.ResourceVersion
	}
	apicall.Send(ctx, p.out, model.Observation{Kind: model.PodRead, Request: answer, Failure: apicall.FailureOf("get", err)})
}
