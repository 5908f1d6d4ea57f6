package sim

import (
	"cmp"
	"math"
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

func (c *Cluster) about(usual time.Duration) time.Duration {
	return time.Duration(float64(usual) * math.Exp(c.config.Noise*c.random.NormFloat64()))
}

func (c *Cluster) update(p *simPod, change func(*corev1.Pod)) {
	next := *p.object
	change(&next)
	c.publish(p, modified, &next)
}

func (c *Cluster) suffers(p *simPod, fault Fault) bool {
	needs, scenario := &c.config.FaultNeeds, p.object.Labels[model.ScenarioLabel]
	return p.faulty && c.config.Fault == fault && cmp.Or(needs.Scenario, scenario) == scenario && cmp.Or(needs.Node, p.node.name) == p.node.name &&
		cmp.Or(needs.DeletedAt, p.deletedAt) == p.deletedAt && p.node.pods > needs.Neighbours && time.Since(c.born) >= needs.Age
}

func (p *simPod) isDeleted() bool { return p.object.DeletionTimestamp != nil }

func (c *Cluster) bind(p *simPod) {
	for range c.nodes {
		c.turn = (c.turn + 1) % len(c.nodes)
		if node := &c.nodes[c.turn]; node.pods < c.config.PodsPerNode && mayGoTo(p.object, node.name) {
			p.node = node
			node.pods++
			c.update(p, func(next *corev1.Pod) {
				next.Spec.NodeName = node.name
				next.Status.Conditions = conditions(false)[:1]
			})
			c.after(c.about(40*time.Millisecond), p, c.accept)
			return
		}
	}
	if c.unplaced = append(c.unplaced, p); len(p.object.Status.Conditions) == 0 {
		c.update(p, func(next *corev1.Pod) {
			next.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
		})
	}
}

// mayGoTo heeds only the one form of affinity that a run uses, which names nodes.
func mayGoTo(p *corev1.Pod, node string) bool {
	affinity := p.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return true
	}
	return slices.ContainsFunc(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchFields, func(r corev1.NodeSelectorRequirement) bool {
			return slices.Contains(r.Values, node) != (r.Operator == corev1.NodeSelectorOpIn)
		})
	})
}

func conditions(ready bool) []corev1.PodCondition {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	return []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: status}}
}

// setStates publishes a status in which each container has what next makes of its present one.
func (c *Cluster) setStates(p *simPod, phase corev1.PodPhase, next func(spec *corev1.Container, isInit bool, status *corev1.ContainerStatus)) {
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
			phase = corev1.PodSucceeded
			if slices.ContainsFunc(o.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
				return s.State.Terminated == nil || s.State.Terminated.ExitCode != 0
			}) {
				phase = corev1.PodFailed
			}
		}
		o.Status.Phase, o.Status.Conditions = phase, conditions(phase == corev1.PodRunning)
	})
}

var creating = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}

func (c *Cluster) accept(p *simPod) {
	c.setStates(p, corev1.PodPending, func(_ *corev1.Container, _ bool, status *corev1.ContainerStatus) { status.State = creating })
	if p.isDeleted() {
		c.after(c.about(300*time.Millisecond), p, c.stop)
		return
	}
	p.booting = true
	if c.suffers(p, NeverStarts) {
		return
	}
	if stop := c.config.BootsStopAfter; stop > 0 && !p.isVersus && time.Since(c.born) > stop {
		c.after(c.config.GiveUp, p, c.accept)
		return
	}
	wait := c.about(c.config.Boot) + time.Duration(time.Since(c.born).Hours()*float64(c.config.Aging))
	if p.isVersus {
		wait /= 3
	}
	if c.config.Pace > 0 {
		turn, pace := max(time.Until(p.node.freeAt), 0), c.config.Pace
		if c.config.Busy != nil && c.config.Busy(time.Since(c.born)) {
			pace *= 2
		}
		p.node.freeAt = time.Now().Add(turn + pace)
		wait += turn
	}
	if c.config.Poll > 0 {
		wait += c.config.Poll - (time.Since(c.born)+wait)%c.config.Poll
	}
	c.announceStart(p, wait)
	c.after(wait, p, c.start)
}

func exited(status *corev1.ContainerStatus, code int32) {
	end := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Error", StartedAt: metav1.Now(), FinishedAt: metav1.Now(), ContainerID: status.ContainerID}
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
	case exit == nil || exit.IsNever():
		return 0, isInit && exit == nil && !model.IsSidecar(spec)
	case c.suffers(p, FalseSuccess) && !isInit:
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
	blocked, lasts := false, false
	phase := corev1.PodPending
	for i := range p.object.Spec.Containers {
		spec := &p.object.Spec.Containers[i]
		if _, ends := c.ownExit(p, spec, false); !ends || sleepOf(spec) > 0 {
			phase, lasts, runsFor = corev1.PodRunning, lasts || !ends, max(runsFor, sleepOf(spec))
		}
	}
	c.setStates(p, phase, func(spec *corev1.Container, isInit bool, status *corev1.ContainerStatus) {
		if blocked {
			return
		}
		status.ContainerID = "sim://" + string(p.object.UID) + "/" + spec.Name
		if code, ends := c.ownExit(p, spec, isInit); ends && (isInit || sleepOf(spec) == 0) {
			exited(status, code)
			blocked = isInit && code != 0
		} else {
			status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
		}
	})
	switch {
	case p.isDeleted():
		c.signal(p)
	case blocked || !lasts:
		c.after(runsFor+c.about(300*time.Millisecond), p, func(p *simPod) {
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
			next.DeletionTimestamp, next.DeletionGracePeriodSeconds = new(metav1.Now()), &grace
		})
		if !p.booting && len(p.object.Status.ContainerStatuses) > 0 {
			c.signal(p)
		}
	}
}

// signal stops the containers: at once with a handler, or else when the grace period is up.
func (c *Cluster) signal(p *simPod) {
	if c.suffers(p, NeverStops) {
		return
	}
	wait := c.about(400 * time.Millisecond)
	for _, status := range p.object.Status.ContainerStatuses {
		if e := p.expect.Containers[status.Name]; status.State.Running != nil && e.ExitOnTerm == nil && e.Exit.IsNever() {
			wait += time.Duration(*p.object.DeletionGracePeriodSeconds) * time.Second
			break
		}
	}
	c.after(wait, p, c.stop)
}

func (c *Cluster) stop(p *simPod) {
	neverBooted := !slices.ContainsFunc(slices.Concat(p.object.Status.InitContainerStatuses, p.object.Status.ContainerStatuses),
		func(s corev1.ContainerStatus) bool { return s.ContainerID != "" })
	c.setStates(p, "", func(spec *corev1.Container, isInit bool, status *corev1.ContainerStatus) {
		code, ends := c.ownExit(p, spec, isInit)
		switch onTerm := p.expect.Containers[spec.Name].ExitOnTerm; {
		case neverBooted:
			status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}}
		case status.State.Running == nil:
		case ends && !p.isDeleted():
			exited(status, code)
		case onTerm != nil:
			exited(status, *onTerm)
		case c.suffers(p, ExitCode9):
			exited(status, 9)
		default:
			exited(status, 137)
		}
	})
	if p.isDeleted() {
		c.after(c.about(100*time.Millisecond), p, c.remove)
	}
}

func (c *Cluster) remove(p *simPod) {
	last := *p.object
	last.DeletionTimestamp, last.DeletionGracePeriodSeconds = new(metav1.Now()), new(int64)
	c.publish(p, deleted, &last)
	p.gone = true
	delete(c.pods, last.Name)
	if p.node == nil {
		return
	}
	p.node.pods--
	c.unplaced = slices.DeleteFunc(c.unplaced, func(waiting *simPod) bool { return waiting.gone })
	if len(c.unplaced) > 0 {
		next := c.unplaced[0]
		c.unplaced = c.unplaced[1:]
		c.bind(next)
	}
}
