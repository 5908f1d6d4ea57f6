package facts

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
)

// Role is a container's part in its pod.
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
	// OldStatus and Now are nil where the pod shows no status for the container.
	OldStatus, Status *corev1.ContainerStatus
	Past              Past
	// History is shared by all containers of the same spec.
	History *SpecHistory
	// SpecChanged says that its image or its resources were changed, for which the kubelet replaces it.
	SpecChanged bool
	ProbeErrors ProbeErrors

	sandboxDeath sandboxDeath
}

// SpecHistory is what containers of one spec have done in this run, in any pod.
type SpecHistory struct {
	Started bool
	// Initialised says that an init container has succeeded, or that a sidecar has passed its startup probe.
	Initialised bool
	// OwnExits has the codes that they ended with by themselves.
	OwnExits []int32

	// stops counts the ends that the kubelet may have caused, where the answer to SIGTERM is not known.
	stops int
	// stopsWith counts those with a suspect code.
	stopsWith map[int32]int
}

type specKey struct{ scenario, container, image, command string }

// maxSpecs bounds the memory of a stream in which every pod is different.
const maxSpecs = 10_000

func (r *Run) historyOf(p *Pod, spec *corev1.Container) *SpecHistory {
	key := specKey{scenario: p.Scenario, container: spec.Name}
	if p.Scenario == "" {
		key.image, key.command = spec.Image, strings.Join(slices.Concat(spec.Command, spec.Args), " ")
	}
	if history := r.specs[key]; history != nil {
		return history
	}
	tried := slices.Contains(r.Config.Tried, p.Scenario)
	history := &SpecHistory{Started: tried, Initialised: tried}
	if len(r.specs) < maxSpecs {
		r.specs[key] = history
	}
	return history
}

// Past is what a container's statuses have shown, short of one that is being judged.
type Past struct {
	// FirstID is the first instance that really started. Exit is the last real exit, of the instance ExitID.
	FirstID, ExitID string
	// PodIP is the pod's address when the container was last seen running.
	PodIP string
	Exit  *Termination
	// restartsBeforeStart were counted before the container ever ran, as after a kubelet restart.
	restartsBeforeStart int32

	Started, Succeeded, Lost                    bool
	Ready, ReadyBeforeDelete, UnreadyInShutdown bool
}

// loadContainers matches the containers to the latest status. Ephemeral containers join a pod that runs.
func (p *Pod) loadContainers() {
	spec, status := &p.Latest.Spec, &p.Latest.Status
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
		load((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon), Ephemeral, status.EphemeralContainerStatuses)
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
	c.OldStatus, c.Status = c.Status, nil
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

func (c *Container) updatePast() {
	if c.Status == nil {
		return
	}
	p, past := c.Pod, &c.Past
	past.Lost = c.IsLost()
	previous, current := c.Terminations()
	newest := cmp.Or(current, previous)
	if RanAndEnded(newest) && newest.ContainerID != past.ExitID && (c.MayBeSignalled() || c.HasKillingProbe() || p.Disruption != "") {
		c.noteStop(newest)
	}
	if RanAndEnded(previous) {
		past.Exit, past.ExitID, past.Succeeded = previous, previous.ContainerID, past.Succeeded || previous.ExitCode == 0
	}
	if RanAndEnded(current) {
		past.Exit, past.ExitID, past.Succeeded = current, c.Status.ContainerID, past.Succeeded || current.ExitCode == 0
		if p.IsDeleted() && c.Expect.Exit.IsNever() {
			p.Killed = true
			p.reach(model.Killed)
		} else if c.endedByItself(current) && !slices.Contains(c.History.OwnExits, current.ExitCode) {
			c.History.OwnExits = append(c.History.OwnExits, current.ExitCode)
		}
	}
	if !past.Started && (c.InstanceStarted() || past.Exit != nil) {
		if past.Started, past.FirstID, c.History.Started = true, c.Status.ContainerID, true; !RanAndEnded(previous) {
			past.restartsBeforeStart = c.Status.RestartCount
		}
		if c.IsInit() {
			p.initStartedAt = p.Run.Now
		}
		if !p.Ran {
			p.noteRan()
		}
	}
	if c.IsInit() && !c.BlocksStartup() {
		c.History.Initialised = true
	}
	if c.IsRunning() {
		past.PodIP = p.Latest.Status.PodIP
	}
	if c.IsRunning() && c.Status.Ready {
		past.Ready, past.ReadyBeforeDelete = true, past.ReadyBeforeDelete || !p.DeleteRequested()
	} else if c.IsRunning() && past.ReadyBeforeDelete && p.IsDeleted() {
		past.UnreadyInShutdown = true
	}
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
	previous, current := c.Terminations()
	// With the instance that ran removed, the kubelet falls back on one that it had created and never started.
	showsOlder := c.Status != nil && c.Status.State.Waiting != nil && c.Status.RestartCount < c.Past.restartsBeforeStart
	return c.Past.Lost || c.Past.Started && (showsOlder || IsStatusUnknown(current) || IsStatusUnknown(previous) && (c.OldStatus == nil || !IsStatusUnknown(c.OldStatus.LastTerminationState.Terminated)))
}
