package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// This file decides which pods misbehave.

// The faults that only a Bug can have.
const (
	// WrongExit reports the Bug's Code, however the container ends.
	WrongExit Fault = "wrong-exit"
	// RevisesExit reports the Bug's Code for a container that had ended already, when its pod is deleted.
	RevisesExit Fault = "revises-exit"
	// Dies ends a running container with 255, soon after a step of its pod's life.
	Dies Fault = "dies"
	// DiesLater ends a container with 255 if it is running the Bug's Delay after a step. It strikes a pod once.
	DiesLater Fault = "dies-later"
	// LosesTerm leaves a container to be killed at the end of its grace period.
	LosesTerm       Fault = "loses-term"
	FailsExecProbes Fault = "fails-exec-probes"
	// WrongAnswer is given to the last of the Life's Actions.
	WrongAnswer Fault = "wrong-answer"
)

// Bug is a fault of the class under test that depends on what a pod is, and on what has happened to it.
type Bug struct {
	Fault Fault
	Code  int32
	// OnEveryClass makes it the kubelet's, or the container engine's.
	OnEveryClass bool
	Delay        time.Duration
	// Hits is asked whenever the fault could strike. The container is nil where it would strike the whole pod.
	Hits func(*Life, *corev1.Container) bool
}

// Life is what has happened to a pod so far.
type Life struct {
	Spec *corev1.PodSpec
	// SandboxAt is when its sandbox is up, which may be still to come.
	SandboxAt time.Time
	Steps     []Step
	Actions   []model.Action
	// DeletedAt is zero until its delete.
	DeletedAt time.Time
	Grace     time.Duration
}

// StepKind is what happened to a container.
type StepKind int

// The kinds.
const (
	Started StepKind = iota
	Refused
	BecameReady
	Exited
)

// Cause is why an instance of a container ends.
type Cause int

// The causes.
const (
	// OwnExit is the program ending by itself, with its own code.
	OwnExit Cause = iota + 1
	OOMKill
	// Stopped is the kubelet's SIGTERM or SIGKILL, whether or not a handler answers it.
	Stopped
	// Died is the work of a Bug.
	Died
)

// End is how an instance truly ends, whatever is reported.
type End struct {
	Cause Cause
	Code  int32
}

// Step is one thing that happened to a container.
type Step struct {
	Kind      StepKind
	Container *corev1.Container
	At        time.Time
	// EndsAt is set for the start of an instance that is due to end by itself.
	EndsAt time.Time
	// End is set for an exit, and with EndsAt for the one that is due.
	End End
}

const deadVMCode = 255

func (c *Cluster) note(p *simPod, k *container, step Step) {
	step.Container = k.spec
	step.At = time.Now()
	p.life.Steps = append(p.life.Steps, step)
	c.checkDeaths(p)
	c.checkLaterDeaths(p)
}

func (c *Cluster) checkDeaths(p *simPod) {
	const timeToDie = 10 * time.Millisecond
	for _, k := range p.containers {
		if k.isRunning() && c.bugOf(p, Dies, k) != nil {
			c.whileRunning(timeToDie, p, k, func() { c.exit(p, k, End{Died, deadVMCode}) })
		}
	}
}

func (c *Cluster) checkLaterDeaths(p *simPod) {
	for _, k := range p.containers {
		bug := c.bugOf(p, DiesLater, k)
		if bug == nil {
			continue
		}
		c.after(bug.Delay, p, func(p *simPod) {
			hasStruck := slices.ContainsFunc(p.life.Steps, func(step Step) bool { return step.End.Cause == Died })
			if k.isRunning() && !p.isDeleted() && !hasStruck {
				c.exit(p, k, End{Died, deadVMCode})
				c.sync(p)
			}
		})
	}
}

func (c *Cluster) reviseExits(p *simPod) {
	for _, k := range p.containers {
		if k.status.State.Terminated == nil {
			continue
		}
		if bug := c.bugOf(p, RevisesExit, k); bug != nil {
			// The statuses that were published share the old one.
			revised := *k.status.State.Terminated
			revised.ExitCode = bug.Code
			revised.Reason = exitReason(bug.Code)
			k.status.State.Terminated = &revised
			c.publishStatus(p, p.object.Status.Phase)
		}
	}
}

// bugOf returns the bug that gives a pod, or one of its containers, this fault now.
func (c *Cluster) bugOf(p *simPod, fault Fault, k *container) *Bug {
	var spec *corev1.Container
	if k != nil {
		spec = k.spec
	}
	i := slices.IndexFunc(c.config.Bugs, func(bug Bug) bool {
		return bug.Fault == fault && (bug.OnEveryClass || !p.isVersus) && bug.Hits(&p.life, spec)
	})
	if i < 0 {
		return nil
	}
	return &c.config.Bugs[i]
}

func (c *Cluster) hasFault(p *simPod, fault Fault, k *container) bool {
	needs := &c.config.FaultNeeds
	switch {
	case c.bugOf(p, fault, k) != nil:
		return true
	case !p.faulty || c.config.Fault != fault || fault == NeverStarts && k != nil:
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
