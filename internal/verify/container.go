package verify

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

type role int

const (
	regular role = iota
	plainInit
	sidecar
)

// container is the judge's memory of one container.
type container struct {
	name   string
	role   role
	spec   *corev1.Container
	expect model.ContainerExpect
	// was and now are nil where the pod shows no status for the container.
	was, now *corev1.ContainerStatus

	// firstID is the container's first instance that really started.
	firstID string
	// exit is the last real exit seen, of the instance exitID.
	exit   *corev1.ContainerStateTerminated
	exitID string
	// freeRestarts were counted before the container ever ran, as after a kubelet restart.
	freeRestarts int32

	started, seenRunning, succeeded, lost bool
	seenReady, readyBeforeDelete          bool
	unreadyInShutdown                     bool
}

func (t *tracked) loadContainers() {
	spec := &t.last.Spec
	inits := len(spec.InitContainers)
	if len(t.containers) != inits+len(spec.Containers) {
		t.containers = make([]container, inits+len(spec.Containers))
	}
	for i := range t.containers {
		c, statuses := &t.containers[i], t.last.Status.ContainerStatuses
		if i >= inits {
			c.spec = &spec.Containers[i-inits]
		} else {
			c.spec, c.role, statuses = &spec.InitContainers[i], plainInit, t.last.Status.InitContainerStatuses
			if model.IsSidecar(c.spec) {
				c.role = sidecar
			}
		}
		if c.name == "" {
			c.name, c.expect = c.spec.Name, t.expect.Containers[c.spec.Name]
			t.LongRunning = t.LongRunning || c.expect.Exit.IsNever() && !c.expect.MayNotStart
		}
		c.was, c.now = c.now, nil
		for k := range statuses {
			if statuses[k].Name == c.name {
				c.now = &statuses[k]
			}
		}
	}
}

// remember takes the status at hand into the container's memory.
func (c *container) remember(t *tracked) {
	if c.now == nil {
		return
	}
	for _, end := range c.ends() {
		if ranAndEnded(end) {
			c.succeeded = c.succeeded || end.ExitCode == 0
			c.exit = end
		}
	}
	if end := c.now.State.Terminated; ranAndEnded(end) {
		c.exitID = c.now.ContainerID
		t.Killed = t.Killed || t.isDeleted() && c.expect.Exit.IsNever()
	} else if end := c.now.LastTerminationState.Terminated; ranAndEnded(end) {
		c.exitID = end.ContainerID
	}
	if !c.started && (c.isUp() || c.exit != nil) {
		c.started, c.firstID, t.Ran = true, c.now.ContainerID, true
		if !ranAndEnded(lastEnd(c.now)) {
			c.freeRestarts = c.now.RestartCount
		}
	}
	c.lost = c.isLost()
	c.seenRunning = c.seenRunning || c.isRunning()
	if c.isRunning() && c.now.Ready {
		c.seenReady = true
		c.readyBeforeDelete = c.readyBeforeDelete || t.isLeftAlone()
	}
	if c.isRunning() && !c.now.Ready && c.readyBeforeDelete && t.isDeleted() {
		c.unreadyInShutdown = true
	}
}

// ends returns the previous and the current termination. Either may be nil.
func (c *container) ends() [2]*corev1.ContainerStateTerminated {
	if c.now == nil {
		return [2]*corev1.ContainerStateTerminated{}
	}
	return [2]*corev1.ContainerStateTerminated{c.now.LastTerminationState.Terminated, c.now.State.Terminated}
}

func (c *container) isRunning() bool { return c.now != nil && c.now.State.Running != nil }

// isUp reports whether the current instance really started, whether or not it has ended.
func (c *container) isUp() bool {
	return c.isRunning() || c.now != nil && ranAndEnded(c.now.State.Terminated)
}

func (c *container) hasStarted() bool { return c.started || c.isUp() }

func (c *container) hasExited() bool {
	ends := c.ends()
	return ends[0] != nil && !isUnknown(ends[0]) || ends[1] != nil && !isUnknown(ends[1])
}

// isLost reports whether the kubelet or the runtime has lost track of a container that had run.
func (c *container) isLost() bool {
	ends := c.ends()
	return c.lost || c.started && (isUnknown(ends[1]) || isUnknown(ends[0]) && !isUnknown(lastEnd(c.was)))
}

// restarts counts the restarts that followed a real run.
func (c *container) restarts() int32 {
	if c.now == nil || !c.started && !ranAndEnded(lastEnd(c.now)) {
		return 0
	}
	return c.now.RestartCount - c.freeRestarts
}

// mayRestart reports whether any policy lets the container run again after this exit code.
func (c *container) mayRestart(t *tracked, code int32) bool {
	restartsAll := func(other *container) bool {
		return slices.ContainsFunc(other.spec.RestartPolicyRules, func(r corev1.ContainerRestartRule) bool {
			return r.Action == corev1.ContainerRestartRuleActionRestartAllContainers
		})
	}
	if c.role == sidecar || len(c.spec.RestartPolicyRules) > 0 || t.anyContainer(restartsAll) {
		return true
	}
	policy := t.last.Spec.RestartPolicy
	if c.spec.RestartPolicy != nil {
		policy = corev1.RestartPolicy(*c.spec.RestartPolicy)
	}
	if c.role == plainInit {
		// A new sandbox runs the init containers again, and can come and go between two statuses.
		return policy != corev1.RestartPolicyNever || t.newSandbox
	}
	return policy != corev1.RestartPolicyNever && (policy != corev1.RestartPolicyOnFailure || code != 0)
}

func lastEnd(status *corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	if status == nil {
		return nil
	}
	return status.LastTerminationState.Terminated
}

// isUnknown reports whether the kubelet made the termination up, having found no container.
func isUnknown(end *corev1.ContainerStateTerminated) bool {
	return end != nil && end.Reason == "ContainerStatusUnknown"
}

func failedToStart(end *corev1.ContainerStateTerminated) bool {
	return end.Reason == "StartError" || end.Reason == "ContainerCannotRun"
}

// ranAndEnded reports whether end follows a real start. One that never happened is dated 1970, or not at all.
func ranAndEnded(end *corev1.ContainerStateTerminated) bool {
	return end != nil && !isUnknown(end) && !failedToStart(end) && !end.StartedAt.IsZero() && end.StartedAt.Unix() != 0
}
