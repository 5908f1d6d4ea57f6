package facts

import (
	"cmp"

	"podchurn/internal/model"
)

// Past sums up a container's statuses. While a new status is being judged, it does not include that one.
type Past struct {
	// FirstID is the container ID of the first instance that really started.
	FirstID string
	// Exit is the last termination that followed a real start, and ExitID is that instance's container ID.
	Exit   *Termination
	ExitID string
	// PodIP is the pod's address when the container was last seen running.
	PodIP string
	// restartsBeforeStart were counted before the container ever ran, as after a kubelet restart.
	restartsBeforeStart int32

	Started           bool
	Refused           bool
	Succeeded         bool
	Lost              bool
	Ready             bool
	ReadyBeforeDelete bool
	UnreadyInShutdown bool
}

func (c *Container) updatePast() {
	if c.Status == nil {
		return
	}
	c.Past.Lost = c.IsLost()
	c.noteRefusal()
	c.noteTerminations()
	if !c.Past.Started && (c.InstanceStarted() || c.Past.Exit != nil) {
		c.noteFirstStart()
	}
	if c.IsInit() && !c.BlocksStartup() {
		c.History.Initialised = true
	}
	if c.IsRunning() {
		c.Past.PodIP = c.Pod.Latest.Status.PodIP
		c.noteReadiness()
	}
}

func (c *Container) noteTerminations() {
	p := c.Pod
	previous, current := c.Terminations()
	newest := cmp.Or(current, previous)
	if c.HasExited() {
		p.reach(model.Exited)
	}
	isNew := RanAndEnded(newest) && newest.ContainerID != c.Past.ExitID
	if isNew && (c.MayBeSignalled() || c.HasKillingProbe() || p.Disruption != "") {
		c.noteStop(newest)
	}
	if RanAndEnded(previous) {
		c.Past.noteExit(previous, previous.ContainerID)
	}
	if !RanAndEnded(current) {
		return
	}
	c.Past.noteExit(current, c.Status.ContainerID)
	if p.IsDeleted() && c.Expect.Exit.IsNever() {
		p.Killed = true
		p.reach(model.Killed)
	} else if c.endedByItself(current) && !c.HasEndedByItselfWith(current.ExitCode) {
		c.History.OwnExits = append(c.History.OwnExits, current.ExitCode)
	}
}

func (past *Past) noteExit(end *Termination, containerID string) {
	past.Exit = end
	past.ExitID = containerID
	past.Succeeded = past.Succeeded || end.ExitCode == 0
}

func (c *Container) noteFirstStart() {
	p := c.Pod
	c.Past.Started = true
	c.Past.FirstID = c.Status.ContainerID
	c.History.Started = true
	if previous, _ := c.Terminations(); !RanAndEnded(previous) {
		c.Past.restartsBeforeStart = c.Status.RestartCount
	}
	if c.IsInit() {
		p.initStartedAt = p.Run.Now
	}
	if !p.Ran {
		p.noteRan()
	}
}

// noteReadiness is for a container that is running.
func (c *Container) noteReadiness() {
	past := &c.Past
	if c.Status.Ready {
		past.Ready = true
		past.ReadyBeforeDelete = past.ReadyBeforeDelete || !c.Pod.DeleteRequested()
	} else if past.ReadyBeforeDelete && c.Pod.IsDeleted() {
		past.UnreadyInShutdown = true
	}
}
