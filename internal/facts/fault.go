package facts

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
)

// maxDeathTimeout is how long a death may take to show. runtime-rs checks its agent's health every 30 s.
const maxDeathTimeout = 90 * time.Second

// Fault is what podchurn did to the pod on purpose.
type Fault struct {
	model.Injection
	// SentAt is when the latest try began, and AnsweredAt is zero until it has ended.
	SentAt, AnsweredAt time.Time
	// BeforeDelete says that the pod had no delete when the try ended.
	BeforeDelete bool
	// Overdue says that a container of the dead sandbox has been reported as running for too long.
	Overdue bool
}

// InProgress reports whether a kill may be happening now.
func (f *Fault) InProgress() bool { return !f.SentAt.IsZero() && f.AnsweredAt.IsZero() }

// MayHaveHit reports whether a process was killed, or the kill was sent and got no answer.
func (f *Fault) MayHaveHit() bool { return len(f.Killed) > 0 || f.Unknown }

// Hit reports whether the container of that id, as a status gives it, was in the sandbox at the kill.
func (f *Fault) Hit(containerID string) bool {
	_, id, _ := strings.Cut(containerID, "://")
	return slices.Contains(f.Containers, id)
}

// DescribeFault says what was done, for a fault that may have hit.
func (p *Pod) DescribeFault() string {
	if f := &p.Fault; len(f.Killed) > 0 {
		return fmt.Sprintf("%s killed the %s of sandbox %s", p.Plan.Chaos.Fault, f.Killed[0], f.Killed[0].Sandbox)
	}
	return fmt.Sprintf("%s was sent, and got no answer%s", p.Plan.Chaos.Fault, InBrackets(p.Fault.Error))
}

// ShownRunningAfterKill reports whether the status still shows the instance that a fault hit as running.
func (c *Container) ShownRunningAfterKill() bool {
	return c.IsRunning() && c.Pod.Fault.Hit(c.Status.ContainerID)
}

// DeathTimeout is how long a death may take to show.
func (r *Run) DeathTimeout() time.Duration {
	return min(maxDeathTimeout, time.Duration(r.Config.DeleteTimeout))
}

// requestFaultAt asks for the pod's fault, if it is aimed at this stage.
func (p *Pod) requestFaultAt(stage model.FaultStage) {
	if p.Plan.Chaos.While == stage && !p.Has(model.FaultOver) {
		p.Run.listener.Requested(model.InjectFault, p)
	}
}

func (p *Pod) faultAnswered(outcome model.Injection) {
	f := &p.Fault
	f.Injection, f.AnsweredAt, f.BeforeDelete = outcome, p.Run.Now, !p.DeleteRequested()
	switch {
	case f.MayHaveHit():
		if p.addStep(p.DescribeFault()); len(f.Killed) > 0 {
			p.reach(model.Injected)
		}
	case p.Plan.Chaos.While == model.WhileStarting && f.Error == "" && !p.isGone && !p.Has(model.Started) && !p.Has(model.Settled):
		// The process is not there yet.
		p.requestFaultAt(model.WhileStarting)
	default:
		p.reach(model.FaultOver)
	}
	p.changed()
}

// followFault ends a fault when its death has shown, or never will.
func (p *Pod) followFault() {
	f := &p.Fault
	if p.Plan.Chaos.Fault == "" || p.Has(model.FaultOver) || f.InProgress() {
		return
	}
	if !f.MayHaveHit() {
		if p.isGone || p.Has(model.Settled) && !p.Met || p.IsTerminal() {
			p.reach(model.FaultOver)
		}
		return
	}
	// A container that the kill met before its first status may still get one that says running.
	isAwaited := func(c *Container) bool {
		return c.ShownRunningAfterKill() || len(f.Containers) > 0 && !c.Past.Started && !p.Ran && !p.IsTerminal() && !p.SandboxReplaced
	}
	if !p.isGone && !f.Overdue && p.Any(isAwaited) {
		return
	}
	if len(f.Containers) > 0 && !f.Overdue && !p.SawOutage && !p.PartlyObserved && p.Any(func(c *Container) bool {
		return c.FindTermination(func(end *Termination) bool { return f.Hit(end.ContainerID) }) != nil
	}) {
		p.sample(model.DeathLatency, max(p.Run.Now.Sub(f.AnsweredAt), 0))
	}
	// A sandbox that had no container yet is replaced, and the pod then has all its goals before it.
	if p.reach(model.FaultOver); len(f.Containers) > 0 || f.Unknown {
		p.reach(model.Settled)
	}
}

func (p *Pod) checkDeathTimeout() {
	if f := &p.Fault; len(f.Killed) > 0 && !p.Has(model.FaultOver) {
		f.Overdue = p.confirmTimeout(Later(f.AnsweredAt, p.extendedAt), p.Run.DeathTimeout())
	}
}

// EndedByFault reports whether a fault ended this instance, at a time when nothing else was due to.
// A guest can outlive its virtiofsd, and then end in its own way.
func (c *Container) EndedByFault(end *Termination) bool {
	f := &c.Pod.Fault
	return f.BeforeDelete && c.Pod.Plan.Chaos.Fault != model.KillVirtiofsd && f.Hit(end.ContainerID) && !end.FinishedAt.Time.Before(f.NodeTime)
}
