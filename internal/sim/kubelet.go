package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// simPod is a pod and the kubelet's work on it. Every step runs with the cluster locked.
type simPod struct {
	object *corev1.Pod
	// scenario says how its containers behave.
	scenario   *scenario.Scenario
	containers []*container
	node       *simNode
	life       Life
	// random is the pod's own: with a shared one, the order of steps at the same instant would change every later pod.
	random *rand.Rand
	// booting says that a start is under way, which a delete does not cancel.
	booting, faulty, finishing, gone bool
	// isVersus pods are healthy, and boot in a third of the time.
	isVersus  bool
	deletedAt model.Stage
}

func (c *Cluster) after(wait time.Duration, p *simPod, step func(*simPod)) {
	time.AfterFunc(wait, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !p.gone {
			step(p)
		}
	})
}

// jitter returns a log-normally distributed duration with that median.
func (c *Cluster) jitter(p *simPod, usual time.Duration) time.Duration {
	return time.Duration(float64(usual) * math.Exp(c.config.Noise*p.random.NormFloat64()))
}

func (c *Cluster) update(p *simPod, change func(*corev1.Pod)) {
	next := *p.object
	change(&next)
	c.publish(p, modified, &next)
}

func (p *simPod) isDeleted() bool { return p.object.DeletionTimestamp != nil }

func conditions(ready bool) []corev1.PodCondition {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	return []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: status}}
}

// publishStatus shows the containers' states, in that phase.
func (c *Cluster) publishStatus(p *simPod, phase corev1.PodPhase) {
	isReady := phase == corev1.PodRunning
	statuses := make([]corev1.ContainerStatus, len(p.containers))
	for i, k := range p.containers {
		statuses[i] = k.status
		isReady = isReady && (k.status.Ready || !k.isRunning())
	}
	c.update(p, func(o *corev1.Pod) {
		inits := len(o.Spec.InitContainers)
		o.Status.InitContainerStatuses = statuses[:inits:inits]
		o.Status.ContainerStatuses = statuses[inits:]
		o.Status.Phase = phase
		o.Status.Conditions = conditions(isReady)
	})
}

func (p *simPod) terminalPhase() corev1.PodPhase {
	for _, k := range p.containers {
		if end := k.status.State.Terminated; k.role == regular && (end == nil || end.ExitCode != 0) {
			return corev1.PodFailed
		}
	}
	return corev1.PodSucceeded
}

var creating = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}

// accept is the kubelet's admission of a bound pod. It begins the sandbox's boot.
func (c *Cluster) accept(p *simPod) {
	p.containers = newContainers(p)
	c.publishStatus(p, corev1.PodPending)
	if p.isDeleted() {
		c.after(c.jitter(p, 300*time.Millisecond), p, c.stop)
		return
	}
	p.booting = true
	if c.hasFault(p, NeverStarts, nil) {
		return
	}
	if stop := c.config.BootsStopAfter; stop > 0 && !p.isVersus && time.Since(c.createdAt) > stop {
		c.after(c.config.GiveUp, p, c.accept)
		return
	}
	wait := c.bootTime(p)
	p.life.SandboxAt = time.Now().Add(wait - launchTime - statusLag)
	c.sendStartEvents(p, wait)
	c.after(wait, p, c.start)
}

// bootTime returns when the pod's start will be reported. It reserves the pod's place in a paced node's queue.
func (c *Cluster) bootTime(p *simPod) time.Duration {
	wait := c.jitter(p, c.config.Boot) + time.Duration(time.Since(c.createdAt).Hours()*float64(c.config.Aging))
	if p.isVersus {
		wait /= 3
	}
	if c.config.Pace > 0 {
		queued := max(time.Until(p.node.freeAt), 0)
		pace := c.config.Pace
		if c.config.Busy != nil && c.config.Busy(time.Since(c.createdAt)) {
			pace *= 2
		}
		p.node.freeAt = time.Now().Add(queued + pace)
		wait += queued
	}
	if c.config.Poll > 0 {
		wait += c.config.Poll - (time.Since(c.createdAt)+wait)%c.config.Poll
	}
	return wait
}

// start follows the sandbox's boot.
func (c *Cluster) start(p *simPod) {
	p.booting = false
	c.sync(p)
	if p.isDeleted() {
		c.signal(p)
	}
}

// sync starts each container that has none ahead of it to wait for, and stops a pod that has nothing left to run.
func (c *Cluster) sync(p *simPod) {
	phase := p.object.Status.Phase
	hasWorkLeft := false
	for _, k := range p.containers {
		if k.instances == 0 {
			c.launch(p, k)
		}
		hasWorkLeft = hasWorkLeft || k.role == regular && !k.isDone
		if k.role == regular && k.instances > 0 && !k.isDone {
			phase = corev1.PodRunning
		}
		if k.blocks() {
			hasWorkLeft = !k.isDone
			break
		}
	}
	c.publishStatus(p, phase)
	if hasWorkLeft || p.finishing || p.isDeleted() {
		return
	}
	p.finishing = true
	c.after(c.jitter(p, 300*time.Millisecond), p, func(p *simPod) {
		if !p.isDeleted() {
			c.stop(p)
		}
	})
}

func (c *Cluster) terminate(p *simPod, grace int64) {
	if p.isDeleted() {
		return
	}
	p.life.DeletedAt = time.Now()
	p.life.Grace = time.Duration(grace) * time.Second
	if p.node == nil || model.IsTerminal(p.object.Status.Phase) {
		c.reviseExits(p)
		c.remove(p)
		return
	}
	p.deletedAt = model.StageOf(p.object)
	c.update(p, func(next *corev1.Pod) {
		next.DeletionTimestamp = new(metav1.Now())
		next.DeletionGracePeriodSeconds = &grace
	})
	c.reviseExits(p)
	if !p.booting && len(p.object.Status.ContainerStatuses) > 0 {
		c.signal(p)
	}
}

// SignalAgain is the kubelet's next attempt to stop a deleted pod.
func (c *Cluster) SignalAgain(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pods[name]; p != nil && p.isDeleted() {
		c.signal(p)
	}
}

// signal sends SIGTERM. A container with no handler runs until the grace period ends.
func (c *Cluster) signal(p *simPod) {
	if c.hasFault(p, NeverStops, nil) {
		return
	}
	wait := c.jitter(p, 400*time.Millisecond)
	ignoresTerm := func(k *container) bool {
		if k.expect.ExitOnTerm != nil {
			return k.isRunning() && c.hasFault(p, LosesTerm, k)
		}
		return k.isRunning() && k.expect.Exit.IsNever()
	}
	if slices.ContainsFunc(p.containers, ignoresTerm) {
		wait += p.life.Grace
	}
	c.after(wait, p, c.stop)
}

func (c *Cluster) stop(p *simPod) {
	neverBooted := !slices.ContainsFunc(p.containers, func(k *container) bool { return k.instances > 0 })
	for _, k := range p.containers {
		if neverBooted {
			unknown := &corev1.ContainerStateTerminated{ExitCode: killCode, Reason: "ContainerStatusUnknown"}
			k.status.State = corev1.ContainerState{Terminated: unknown}
		} else if k.isRunning() {
			c.end(p, k, End{Stopped, c.codeOnStop(p, k)})
		}
	}
	c.publishStatus(p, p.terminalPhase())
	if p.isDeleted() {
		c.after(c.jitter(p, 100*time.Millisecond), p, c.remove)
	}
}

func (c *Cluster) codeOnStop(p *simPod, k *container) int32 {
	switch onTerm := k.expect.ExitOnTerm; {
	case onTerm != nil && *onTerm != killCode && !c.hasFault(p, LosesTerm, k):
		return *onTerm
	case c.hasFault(p, ExitCode9, k):
		return 9
	default:
		return killCode
	}
}

func (c *Cluster) remove(p *simPod) {
	last := *p.object
	last.DeletionTimestamp = new(metav1.Now())
	last.DeletionGracePeriodSeconds = new(int64)
	c.publish(p, deleted, &last)
	p.gone = true
	delete(c.pods, last.Name)
	if p.node == nil {
		return
	}
	p.node.pods--
	c.bindNext()
}
