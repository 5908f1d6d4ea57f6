package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
)

// simPod is a pod and the kubelet's work on it. Every step runs with the cluster locked.
type simPod struct {
	object *corev1.Pod
	expect *model.Expect
	node   *simNode
	// random is the pod's own: with a shared one, the order of steps at the same instant would change every later pod.
	random *rand.Rand
	// booting says that a start is under way, which a delete does not cancel.
	booting, faulty, gone bool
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

func (c *Cluster) hasFault(p *simPod, fault Fault) bool {
	needs := &c.config.FaultNeeds
	switch {
	case !p.faulty || c.config.Fault != fault:
		return false
	case needs.Scenario != "" && needs.Scenario != p.object.Labels[model.ScenarioLabel]:
		return false
	case needs.Node != "" && needs.Node != p.node.name:
		return false
	case needs.DeletedAt != "" && needs.DeletedAt != p.deletedAt:
		return false
	}
	return p.node.pods > needs.Neighbours && time.Since(c.createdAt) >= needs.Age
}

func (p *simPod) isDeleted() bool { return p.object.DeletionTimestamp != nil }

func conditions(ready bool) []corev1.PodCondition {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	return []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: status}}
}

// statusUpdate changes the status of one container.
type statusUpdate func(spec *corev1.Container, isInit bool, status *corev1.ContainerStatus)

// setStates applies next to each container, and publishes the pod. An empty phase is derived from the exit codes.
func (c *Cluster) setStates(p *simPod, phase corev1.PodPhase, next statusUpdate) {
	each := func(specs []corev1.Container, present []corev1.ContainerStatus, areInit bool) []corev1.ContainerStatus {
		statuses := make([]corev1.ContainerStatus, len(specs))
		copy(statuses, present)
		for i := range specs {
			statuses[i].Name = specs[i].Name
			next(&specs[i], areInit, &statuses[i])
			statuses[i].Ready = statuses[i].State.Running != nil
		}
		return statuses
	}
	c.update(p, func(o *corev1.Pod) {
		o.Status.InitContainerStatuses = each(o.Spec.InitContainers, o.Status.InitContainerStatuses, true)
		o.Status.ContainerStatuses = each(o.Spec.Containers, o.Status.ContainerStatuses, false)
		if phase == "" {
			phase = terminalPhase(o.Status.ContainerStatuses)
		}
		o.Status.Phase = phase
		o.Status.Conditions = conditions(phase == corev1.PodRunning)
	})
}

func terminalPhase(statuses []corev1.ContainerStatus) corev1.PodPhase {
	for _, status := range statuses {
		if status.State.Terminated == nil || status.State.Terminated.ExitCode != 0 {
			return corev1.PodFailed
		}
	}
	return corev1.PodSucceeded
}

var creating = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}

// accept is the kubelet's admission of a bound pod. It begins the sandbox's boot.
func (c *Cluster) accept(p *simPod) {
	c.setStates(p, corev1.PodPending, func(_ *corev1.Container, _ bool, status *corev1.ContainerStatus) { status.State = creating })
	if p.isDeleted() {
		c.after(c.jitter(p, 300*time.Millisecond), p, c.stop)
		return
	}
	p.booting = true
	if c.hasFault(p, NeverStarts) {
		return
	}
	if stop := c.config.BootsStopAfter; stop > 0 && !p.isVersus && time.Since(c.createdAt) > stop {
		c.after(c.config.GiveUp, p, c.accept)
		return
	}
	wait := c.bootTime(p)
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

func setTerminated(status *corev1.ContainerStatus, code int32) {
	end := &corev1.ContainerStateTerminated{
		ExitCode:    code,
		Reason:      "Error",
		StartedAt:   metav1.Now(),
		FinishedAt:  metav1.Now(),
		ContainerID: status.ContainerID,
	}
	if running := status.State.Running; running != nil {
		end.StartedAt = running.StartedAt
	}
	if code == 0 {
		end.Reason = "Completed"
	}
	status.State = corev1.ContainerState{Terminated: end}
}

// ownExit is the code that a container ends with by itself, if it does.
func (c *Cluster) ownExit(p *simPod, spec *corev1.Container, isInit bool) (int32, bool) {
	exit := p.expect.Containers[spec.Name].Exit
	switch {
	case exit == nil:
		return 0, isInit && !model.IsSidecar(spec)
	case exit.IsNever(), p.expect.Containers[spec.Name].Restarts != nil:
		// One that restarts exits only when --wear tells it to.
		return 0, false
	case c.hasFault(p, FalseSuccess) && !isInit:
		return 0, true
	}
	return (*exit)[0], true
}

// sleepOf is how long a container runs before its own exit: the argument of a plain sleep.
func sleepOf(spec *corev1.Container) time.Duration {
	if len(spec.Command) != 2 || spec.Command[0] != "sleep" {
		return 0
	}
	length, _ := time.ParseDuration(spec.Command[1] + "s") // Anything else ends at once.
	return length
}

func (c *Cluster) start(p *simPod) {
	p.booting = false
	var runsFor time.Duration
	initFailed := false
	runsForever := false
	phase := corev1.PodPending
	for i := range p.object.Spec.Containers {
		spec := &p.object.Spec.Containers[i]
		_, ends := c.ownExit(p, spec, false)
		if !ends {
			runsForever = true
		}
		if !ends || sleepOf(spec) > 0 {
			phase = corev1.PodRunning
			runsFor = max(runsFor, sleepOf(spec))
		}
	}
	c.setStates(p, phase, func(spec *corev1.Container, isInit bool, status *corev1.ContainerStatus) {
		if initFailed {
			return
		}
		status.ContainerID = "sim://" + string(p.object.UID) + "/" + spec.Name
		if code, ends := c.ownExit(p, spec, isInit); ends && (isInit || sleepOf(spec) == 0) {
			setTerminated(status, code)
			initFailed = isInit && code != 0
		} else {
			status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
		}
	})
	switch {
	case p.isDeleted():
		c.signal(p)
	case initFailed || !runsForever:
		c.after(runsFor+c.jitter(p, 300*time.Millisecond), p, func(p *simPod) {
			if !p.isDeleted() {
				c.stop(p)
			}
		})
	}
}

func (c *Cluster) terminate(p *simPod, grace int64) {
	switch {
	case p.isDeleted():
	case p.node == nil || model.IsTerminal(p.object.Status.Phase):
		c.remove(p)
	default:
		p.deletedAt = model.StageOf(p.object)
		c.update(p, func(next *corev1.Pod) {
			next.DeletionTimestamp = new(metav1.Now())
			next.DeletionGracePeriodSeconds = &grace
		})
		if !p.booting && len(p.object.Status.ContainerStatuses) > 0 {
			c.signal(p)
		}
	}
}

// signal sends SIGTERM. A container with no handler runs until the grace period ends.
func (c *Cluster) signal(p *simPod) {
	if c.hasFault(p, NeverStops) {
		return
	}
	wait := c.jitter(p, 400*time.Millisecond)
	for _, status := range p.object.Status.ContainerStatuses {
		expect := p.expect.Containers[status.Name]
		ignoresTerm := expect.ExitOnTerm == nil && expect.Exit.IsNever()
		if status.State.Running != nil && ignoresTerm {
			wait += time.Duration(*p.object.DeletionGracePeriodSeconds) * time.Second
			break
		}
	}
	c.after(wait, p, c.stop)
}

func (c *Cluster) stop(p *simPod) {
	statuses := slices.Concat(p.object.Status.InitContainerStatuses, p.object.Status.ContainerStatuses)
	neverBooted := !slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.ContainerID != "" })
	c.setStates(p, "", func(spec *corev1.Container, isInit bool, status *corev1.ContainerStatus) {
		code, ends := c.ownExit(p, spec, isInit)
		onTerm := p.expect.Containers[spec.Name].ExitOnTerm
		switch {
		case neverBooted:
			status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}}
		case status.State.Running == nil:
		case ends && !p.isDeleted():
			setTerminated(status, code)
		case onTerm != nil && *onTerm != 137:
			setTerminated(status, *onTerm)
		case c.hasFault(p, ExitCode9):
			setTerminated(status, 9)
		default:
			setTerminated(status, 137)
		}
	})
	if p.isDeleted() {
		c.after(c.jitter(p, 100*time.Millisecond), p, c.remove)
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
