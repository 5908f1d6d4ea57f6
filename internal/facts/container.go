package facts

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
)

// Role is the kind of a container within its pod.
type Role int

// The roles.
const (
	Regular Role = iota
	PlainInit
	Sidecar
	Ephemeral
)

// Container is what is known of one container.
type Container struct {
	Pod    *Pod
	Role   Role
	Spec   *corev1.Container
	Expect model.ContainerExpect
	// Status is from the latest version of the pod, and OldStatus from the one before. Either may be nil.
	OldStatus, Status *corev1.ContainerStatus
	Past              Past
	// History is shared by all containers of the same spec.
	History *SpecHistory
	// SpecChanged is true once its image or its resources have changed in a way that makes the kubelet restart it.
	SpecChanged bool
	ProbeErrors ProbeErrors

	sandboxDeath sandboxDeath
}

// loadContainers matches the containers to the latest status. Ephemeral containers join a pod that runs.
func (p *Pod) loadContainers() {
	spec := &p.Latest.Spec
	status := &p.Latest.Status
	next := 0
	load := func(container *corev1.Container, role Role, statuses []corev1.ContainerStatus) {
		if next == len(p.Containers) || p.Containers[next].Spec.Name != container.Name {
			p.Containers = append(p.Containers[:next], p.newContainer(container, role))
		}
		p.Containers[next].update(container, statuses)
		next++
	}
	for i := range spec.InitContainers {
		role := PlainInit
		if model.IsSidecar(&spec.InitContainers[i]) {
			role = Sidecar
		}
		load(&spec.InitContainers[i], role, status.InitContainerStatuses)
	}
	for i := range spec.Containers {
		load(&spec.Containers[i], Regular, status.ContainerStatuses)
	}
	for i := range spec.EphemeralContainers {
		container := (*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon)
		load(container, Ephemeral, status.EphemeralContainerStatuses)
	}
	p.Containers = p.Containers[:next]
}

func (p *Pod) newContainer(spec *corev1.Container, role Role) *Container {
	c := &Container{Pod: p, Role: role, Spec: spec, Expect: p.Expect.Containers[spec.Name], History: p.Run.historyOf(p, spec)}
	if role == Ephemeral {
		c.Expect.MayNotStart = true
	}
	if c.Expect.Exit.IsNever() && !c.Expect.MayNotStart {
		p.LongRunning = true
	}
	return c
}

func (c *Container) update(spec *corev1.Container, statuses []corev1.ContainerStatus) {
	c.SpecChanged = c.SpecChanged || c.isReplacedFor(spec)
	c.Spec = spec
	c.OldStatus = c.Status
	c.Status = nil
	for i := range statuses {
		if statuses[i].Name == spec.Name {
			c.Status = &statuses[i]
		}
	}
	if c.OldStatus != nil && c.Status != nil && c.OldStatus.ContainerID != c.Status.ContainerID {
		c.ProbeErrors = ProbeErrors{}
	}
}

// IsInit reports whether the container is among the pod's initContainers.
func (c *Container) IsInit() bool { return c.Role == PlainInit || c.Role == Sidecar }

// BlocksStartup reports whether the containers after this one are waiting for it.
func (c *Container) BlocksStartup() bool {
	if c.Role == Sidecar {
		return !c.IsRunning() || !ptr.Deref(c.Status.Started, false)
	}
	return c.Role == PlainInit && (c.IsRunning() || !c.Past.Succeeded)
}

// IsRunning reports whether the latest status says so.
func (c *Container) IsRunning() bool { return c.Status != nil && c.Status.State.Running != nil }

// InstanceStarted reports whether the current instance really started, whether or not it has ended.
func (c *Container) InstanceStarted() bool {
	return c.IsRunning() || c.Status != nil && RanAndEnded(c.Status.State.Terminated)
}

// HasStarted reports whether any instance really started.
func (c *Container) HasStarted() bool { return c.Past.Started || c.InstanceStarted() }

// IsLost reports whether the kubelet has lost track of a container that had run.
func (c *Container) IsLost() bool {
	if c.Past.Lost || !c.Past.Started {
		return c.Past.Lost
	}
	// Once the instance that ran is removed, the kubelet falls back on one that it had created and never started.
	showsOlder := c.Status != nil && c.Status.State.Waiting != nil && c.Status.RestartCount < c.Past.restartsBeforeStart
	previous, current := c.Terminations()
	wasUnknown := c.OldStatus != nil && IsStatusUnknown(c.OldStatus.LastTerminationState.Terminated)
	return showsOlder || IsStatusUnknown(current) || IsStatusUnknown(previous) && !wasUnknown
}
