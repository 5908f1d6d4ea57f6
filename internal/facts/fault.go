package facts

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
)

const (
	// maxDeathTimeout is how long a killed sandbox may take to show in the status. runtime-rs checks its agent every 30 s.
	maxDeathTimeout = 90 * time.Second
	// maxFreezeTimeout adds the 90 s for which that check waits for a frozen VM's answer.
	maxFreezeTimeout = maxDeathTimeout + 90*time.Second
)

// Fault is the state of the fault that --chaos injects into a pod.
type Fault struct {
	model.Injection
	// SentAt is when the latest attempt began. AnsweredAt is zero until it has ended.
	SentAt, AnsweredAt time.Time
	// BeforeDelete is true if no delete had been requested when the attempt ended.
	BeforeDelete bool
	// Overdue is true once a container of the killed sandbox has been reported as running for too long.
	Overdue bool
	// DeletedWhileUnshown is true if the pod's delete came after the fault, and before a status had shown that.
	DeletedWhileUnshown bool

	// startFailedAt is when an Event or a status first showed, after the attempt began, that the pod's start had failed.
	startFailedAt time.Time
	// bootDeathIsTimed is true once that has been sampled.
	bootDeathIsTimed bool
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
	verb := "killed"
	if p.IsFreezeVictim() {
		verb = "stopped"
	}
	if f := &p.Fault; len(f.Killed) > 0 {
		return fmt.Sprintf("%s %s the %s of sandbox %s", p.Plan.Chaos.Fault, verb, f.Killed[0], f.Killed[0].Sandbox)
	}
	return fmt.Sprintf("%s was sent, and got no answer%s", p.Plan.Chaos.Fault, InBrackets(p.Fault.Error))
}

// IsFreezeVictim reports whether the pod's fault, if it hits, leaves its VM alive and stopped.
func (p *Pod) IsFreezeVictim() bool { return p.Plan.Chaos.Fault == model.FreezeVM }

// ShownRunningAfterKill reports whether the status still shows the instance that a fault hit as running.
func (c *Container) ShownRunningAfterKill() bool {
	return c.IsRunning() && c.Pod.Fault.Hit(c.Status.ContainerID)
}

// DeathTimeout is how long the pod's fault may take to show in its status.
func (p *Pod) DeathTimeout() time.Duration {
	longest := maxDeathTimeout
	if p.Plan.Chaos.Fault == model.FreezeVM {
		longest = maxFreezeTimeout
	}
	return min(longest, time.Duration(p.Run.Config.DeleteTimeout))
}

// requestFaultAt requests the pod's fault, if it is planned for this stage.
func (p *Pod) requestFaultAt(stage model.FaultStage) {
	if p.Plan.Chaos.While == stage && !p.Has(model.FaultOver) {
		p.Run.listener.Requested(model.InjectFault, p)
	}
}

func (p *Pod) faultAnswered(outcome model.Injection) {
	f := &p.Fault
	f.Injection = outcome
	f.AnsweredAt = p.Run.Now
	f.BeforeDelete = !p.DeleteRequested()
	isStarting := !p.isGone && !p.Has(model.Started) && !p.Has(model.Settled)
	switch {
	case f.MayHaveHit():
		p.addStep(p.DescribeFault())
		if len(f.Killed) > 0 {
			p.FaultedWhile = p.faultStage()
			p.reach(model.Injected)
		}
	case p.Plan.Chaos.While == model.WhileStarting && f.Error == "" && isStarting:
		// The process does not exist yet, so try again.
		p.requestFaultAt(model.WhileStarting)
	default:
		p.reach(model.FaultOver)
	}
	p.changed()
}

// faultStage can be later than the stage that the fault was aimed at, since the agent takes a while to send it.
func (p *Pod) faultStage() model.FaultStage {
	switch {
	case p.DeleteRequested():
		return model.WhileStopping
	case p.Has(model.Started):
		return model.WhileRunning
	}
	return model.WhileStarting
}

// followFault reaches FaultOver once the status shows the kill, or never will.
func (p *Pod) followFault() {
	f := &p.Fault
	if p.Plan.Chaos.Fault == "" {
		return
	}
	p.timeBootDeath()
	if p.Has(model.FaultOver) || f.InProgress() {
		return
	}
	if !f.MayHaveHit() {
		if p.isGone || p.Has(model.Settled) && !p.Met || p.IsTerminal() {
			p.reach(model.FaultOver)
		}
		return
	}
	hitContainers := len(f.Containers) > 0
	// A container that was killed before its first status may still get one that says running.
	awaitsFirstStatus := hitContainers && !p.Ran && !p.IsTerminal() && !p.SandboxReplaced
	isAwaited := func(c *Container) bool { return c.ShownRunningAfterKill() || awaitsFirstStatus && !c.Past.Started }
	if !p.isGone && !f.Overdue && p.Any(isAwaited) {
		f.DeletedWhileUnshown = f.BeforeDelete && p.DeleteRequested()
		return
	}
	if hitContainers && !f.Overdue && !p.SawOutage && !p.PartlyObserved && p.Any((*Container).shownTerminatedAfterKill) {
		p.sample(model.DeathLatency, max(p.Run.Now.Sub(f.AnsweredAt), 0))
	}
	p.reach(model.FaultOver)
	// A sandbox that had no container yet is replaced, and the pod must then still meet its expectations.
	if hitContainers || f.Unknown {
		p.reach(model.Settled)
	}
}

// noteStartFailure is called for each sign that the pod's start has failed.
func (p *Pod) noteStartFailure() {
	if f := &p.Fault; !f.SentAt.IsZero() && f.startFailedAt.IsZero() {
		f.startFailedAt = p.Run.Now
	}
}

func (c *Container) showsFailedStart() bool {
	return model.CreateError(c.Status) != "" || c.FindTermination(FailedToStart) != nil
}

// timeBootDeath samples how long the death of a sandbox that had no container took to show.
func (p *Pod) timeBootDeath() {
	f := &p.Fault
	if p.Any((*Container).showsFailedStart) {
		p.noteStartFailure()
	}
	hitBoot := len(f.Killed) > 0 && len(f.Containers) == 0
	if !hitBoot || f.startFailedAt.IsZero() || f.bootDeathIsTimed || p.SawOutage || p.EventsLost {
		return
	}
	f.bootDeathIsTimed = true
	p.sample(model.BootDeathLatency, max(f.startFailedAt.Sub(f.AnsweredAt), 0))
}

func (c *Container) shownTerminatedAfterKill() bool {
	return c.FindTermination(func(end *Termination) bool { return c.Pod.Fault.Hit(end.ContainerID) }) != nil
}

func (p *Pod) checkDeathTimeout() {
	if f := &p.Fault; len(f.Killed) > 0 && !p.Has(model.FaultOver) {
		f.Overdue = p.confirmTimeout(Later(f.AnsweredAt, p.extendedAt), p.DeathTimeout())
	}
}

// EndedByFault reports whether the fault, and no delete, terminated this instance.
func (c *Container) EndedByFault(end *Termination) bool {
	if c.Pod.Plan.Chaos.Fault == model.KillVirtiofsd || c.Pod.IsFreezeVictim() {
		// A guest can outlive its virtiofsd or a freeze, and then exit normally.
		return false
	}
	f := &c.Pod.Fault
	return f.BeforeDelete && f.Hit(end.ContainerID) && !end.FinishedAt.Time.Before(f.NodeTime)
}
