package facts

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// sandboxDeathLag is how long before its sandbox's death a container's can show. PLEG may find them in separate relists.
const sandboxDeathLag = 10 * time.Second

// sandboxDeath names the instance of a container that was there when its sandbox went down.
type sandboxDeath struct {
	containerID string
	// confirmed says that the kubelet had not stopped the sandbox on purpose: it replaced it, or the container still ran.
	confirmed bool
}

func (d sandboxDeath) isOf(end *Termination) bool {
	return d.containerID != "" && d.containerID == end.ContainerID
}

// DiedWithSandbox reports whether the container terminated because its sandbox died, with nothing stopping either.
// The sandbox of a pod that may not restart is not replaced. The only evidence there is a dead VM's exit code,
// which a program can also exit with.
func (c *Container) DiedWithSandbox(end *Termination) bool {
	if !c.sandboxDeath.isOf(end) {
		return false
	}
	isOwnCode := c.Expect.Exit.Has(end.ExitCode) || c.HasEndedByItselfWith(end.ExitCode)
	return c.sandboxDeath.confirmed || c.MayBeDeadSandbox(end) && !isOwnCode
}

// SandboxDeathIsConfirmed reports whether more than its exit code shows that the container died with its sandbox.
func (c *Container) SandboxDeathIsConfirmed(end *Termination) bool {
	return c.sandboxDeath.isOf(end) && c.sandboxDeath.confirmed
}

// followSandbox infers a sandbox's death and replacement from PodReadyToStartContainers and the pod's IP.
func (p *Pod) followSandbox() {
	if p.Previous == nil || p.IsDeleted() {
		return
	}
	was := condition(p.Previous, corev1.PodReadyToStartContainers)
	now := p.Condition(corev1.PodReadyToStartContainers)
	wasIP := p.Previous.Status.PodIP
	nowIP := p.Latest.Status.PodIP
	hasNewIP := wasIP != "" && nowIP != "" && wasIP != nowIP
	differs := was.Status != now.Status || !was.LastTransitionTime.Equal(&now.LastTransitionTime)
	conditionChanged := was.Status != "" && now.Status != "" && differs

	if hasNewIP || conditionChanged && was.Status == corev1.ConditionTrue {
		p.SandboxReplaced = p.SandboxReplaced || !p.IsTerminal()
		for _, c := range p.Containers {
			c.noteSandboxDown(now.LastTransitionTime.Time)
		}
	}
	if hasNewIP || conditionChanged && now.Status == corev1.ConditionTrue {
		p.confirmSandboxDeaths()
	}
}

func (c *Container) noteSandboxDown(at time.Time) {
	if c.OldStatus == nil || c.MayBeSignalled() {
		return
	}
	if c.Pod.nothingLeftToRun() {
		// The kubelet stops the sandbox of a finished pod, and one status can show both.
		end := latestTermination(c.Status)
		if c.OldStatus.State.Running != nil && c.MayBeDeadSandbox(end) {
			c.sandboxDeath = sandboxDeath{containerID: end.ContainerID}
		}
		return
	}
	end := latestTermination(c.OldStatus)
	switch {
	case c.OldStatus.State.Running != nil:
		// The kubelet stops the containers before their sandbox.
		stillRuns := c.IsRunning() && c.Status.ContainerID == c.OldStatus.ContainerID
		c.sandboxDeath = sandboxDeath{containerID: c.OldStatus.ContainerID, confirmed: stillRuns}
	case RanAndEnded(end) && end.ExitCode != 0 && !c.sandboxDeath.isOf(end) && at.Sub(end.FinishedAt.Time) <= sandboxDeathLag:
		c.sandboxDeath = sandboxDeath{containerID: end.ContainerID}
	}
}

func (p *Pod) confirmSandboxDeaths() {
	for _, c := range p.Containers {
		survived := c.IsRunning() && c.Status.ContainerID == c.sandboxDeath.containerID
		if !survived {
			c.sandboxDeath.confirmed = true
		} else if p.Condition(corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
			c.sandboxDeath = sandboxDeath{}
		}
	}
}
