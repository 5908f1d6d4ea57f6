package facts

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// sandboxDeathLag is how much sooner than its sandbox's death a container's can show. The kubelet may find them in two relists.
const sandboxDeathLag = 10 * time.Second

// sandboxDeath names the instance of a container that was there when its sandbox went down.
type sandboxDeath struct {
	containerID string
	// confirmed says that the kubelet had not stopped the sandbox on purpose: it replaced it, or the container still ran.
	confirmed bool
}

func (d sandboxDeath) isOf(end *End) bool {
	return d.containerID != "" && d.containerID == end.ContainerID
}

// DiedWithSandbox reports whether the container ended because its sandbox did, with nothing stopping either.
// The sandbox of a pod that may not restart is not replaced. All that shows its death is a dead VM's exit code,
// which a program can also give.
func (c *Container) DiedWithSandbox(end *End) bool {
	if !c.sandboxDeath.isOf(end) {
		return false
	}
	isOwnCode := c.Expect.Exit.Has(end.ExitCode) || c.HasEndedByItselfWith(end.ExitCode)
	return c.sandboxDeath.confirmed || c.MayBeDeadSandbox(end) && !isOwnCode
}

// SandboxDeathIsConfirmed reports whether more than its exit code shows that the container died with its sandbox.
func (c *Container) SandboxDeathIsConfirmed(end *End) bool {
	return c.sandboxDeath.isOf(end) && c.sandboxDeath.confirmed
}

// followSandbox reads the sandbox's life off the condition PodReadyToStartContainers and the pod's address.
func (p *Pod) followSandbox() {
	if p.Before == nil || p.IsDeleted() {
		return
	}
	was := condition(p.Before, corev1.PodReadyToStartContainers)
	now := p.Condition(corev1.PodReadyToStartContainers)
	wasIP, nowIP := p.Before.Status.PodIP, p.Last.Status.PodIP
	hasNewIP := wasIP != "" && nowIP != "" && wasIP != nowIP
	conditionChanged := was.Status != "" && now.Status != "" && (was.Status != now.Status || !was.LastTransitionTime.Equal(&now.LastTransitionTime))

	if hasNewIP || conditionChanged && was.Status == corev1.ConditionTrue {
		p.NewSandbox = p.NewSandbox || !p.IsTerminal()
		for _, c := range p.Containers {
			c.noteSandboxDown(now.LastTransitionTime.Time)
		}
	}
	if hasNewIP || conditionChanged && now.Status == corev1.ConditionTrue {
		p.confirmSandboxDeaths()
	}
}

func (c *Container) noteSandboxDown(at time.Time) {
	if c.Was == nil || c.MayBeSignalled() {
		return
	}
	if c.Pod.workIsOver() {
		// The kubelet stops the sandbox of a finished pod, and one status can show both.
		end := latestEnd(c.Now)
		if c.Was.State.Running != nil && c.MayBeDeadSandbox(end) {
			c.sandboxDeath = sandboxDeath{containerID: end.ContainerID}
		}
		return
	}
	end := latestEnd(c.Was)
	switch {
	case c.Was.State.Running != nil:
		// The kubelet stops the containers before their sandbox.
		stillRuns := c.IsRunning() && c.Now.ContainerID == c.Was.ContainerID
		c.sandboxDeath = sandboxDeath{containerID: c.Was.ContainerID, confirmed: stillRuns}
	case RanAndEnded(end) && end.ExitCode != 0 && !c.sandboxDeath.isOf(end) && at.Sub(end.FinishedAt.Time) <= sandboxDeathLag:
		c.sandboxDeath = sandboxDeath{containerID: end.ContainerID}
	}
}

func (p *Pod) confirmSandboxDeaths() {
	for _, c := range p.Containers {
		survived := c.IsRunning() && c.Now.ContainerID == c.sandboxDeath.containerID
		if !survived {
			c.sandboxDeath.confirmed = true
		} else if p.Condition(corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
			c.sandboxDeath = sandboxDeath{}
		}
	}
}
