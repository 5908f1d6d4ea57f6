package facts

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"podchurn/internal/model"
)

// Role is a container's part in its pod.
type Role int

// The roles.
const (
	Regular Role = iota
	PlainInit
	Sidecar
)

// End is the termination of one instance of a container.
type End = corev1.ContainerStateTerminated

// Container is what is known of one container.
type Container struct {
	Pod    *Pod
	Role   Role
	Spec   *corev1.Container
	Expect model.ContainerExpect
	// Was and Now are nil where the pod shows no status for the container.
	Was, Now *corev1.ContainerStatus
	Past     Past
	// History is shared by all containers of the same spec.
	History *SpecHistory
	// Respecified says that its image or its resources were changed, for which the kubelet replaces it.
	Respecified bool
}

// SpecHistory is what containers of one spec have done in this run, in any pod.
type SpecHistory struct {
	Started bool
	// OwnExits has the codes that they ended with by themselves.
	OwnExits []int32
}

type specKey struct{ scenario, container, image, command string }

// maxSpecs bounds the memory of a stream in which every pod is different.
const maxSpecs = 10_000

func (r *Run) historyOf(p *Pod, spec *corev1.Container) *SpecHistory {
	key := specKey{scenario: p.Scenario, container: spec.Name}
	if p.Scenario == "" {
		key.image, key.command = spec.Image, strings.Join(slices.Concat(spec.Command, spec.Args), " ")
	}
	history := r.specs[key]
	if history == nil {
		if history = (&SpecHistory{Started: slices.Contains(r.Config.Tried, p.Scenario)}); len(r.specs) < maxSpecs {
			r.specs[key] = history
		}
	}
	return history
}

// Past is what a container's statuses have shown, short of one that is being judged.
type Past struct {
	// FirstID is the first instance that really started. Exit is the last real exit, of the instance ExitID.
	FirstID, ExitID string
	// PodIP is the pod's address when the container was last seen running.
	PodIP string
	Exit  *End
	// freeRestarts were counted before the container ever ran, as after a kubelet restart.
	freeRestarts int32

	Started, Succeeded, Lost                    bool
	Ready, ReadyBeforeDelete, UnreadyInShutdown bool
}

func (p *Pod) loadContainers() {
	spec := &p.Last.Spec
	inits := len(spec.InitContainers)
	if len(p.Containers) != inits+len(spec.Containers) {
		p.Containers = make([]Container, inits+len(spec.Containers))
	}
	for i := range p.Containers {
		c, statuses := &p.Containers[i], p.Last.Status.ContainerStatuses
		was := c.Spec
		if i >= inits {
			c.Spec = &spec.Containers[i-inits]
		} else if c.Spec, c.Role, statuses = &spec.InitContainers[i], PlainInit, p.Last.Status.InitContainerStatuses; model.IsSidecar(c.Spec) {
			c.Role = Sidecar
		}
		if c.Pod == nil {
			c.Pod, c.Expect, c.History = p, p.Expect.Containers[c.Spec.Name], p.Run.historyOf(p, c.Spec)
			p.LongRunning = p.LongRunning || c.Expect.Exit.IsNever() && !c.Expect.MayNotStart
		} else if was.Image != c.Spec.Image || len(c.Spec.ResizePolicy) > 0 && !equality.Semantic.DeepEqual(was.Resources, c.Spec.Resources) && c.restartsToResize() {
			c.Respecified = true
		}
		c.Was, c.Now = c.Now, nil
		for k := range statuses {
			if statuses[k].Name == c.Spec.Name {
				c.Now = &statuses[k]
			}
		}
	}
}

func (c *Container) restartsToResize() bool {
	return slices.ContainsFunc(c.Spec.ResizePolicy, func(p corev1.ContainerResizePolicy) bool { return p.RestartPolicy == corev1.RestartContainer })
}

func (c *Container) remember() {
	if c.Now == nil {
		return
	}
	p, past := c.Pod, &c.Past
	past.Lost = c.IsLost()
	previous, current := c.Ends()
	if RanAndEnded(previous) {
		past.Exit, past.ExitID, past.Succeeded = previous, previous.ContainerID, past.Succeeded || previous.ExitCode == 0
	}
	if RanAndEnded(current) {
		past.Exit, past.ExitID, past.Succeeded = current, c.Now.ContainerID, past.Succeeded || current.ExitCode == 0
		if p.IsDeleted() && c.Expect.Exit.IsNever() {
			p.Killed = true
			p.Reach(model.Killed)
		} else if c.endedByItself(current) && !slices.Contains(c.History.OwnExits, current.ExitCode) {
			c.History.OwnExits = append(c.History.OwnExits, current.ExitCode)
		}
	}
	if !past.Started && (c.IsUp() || past.Exit != nil) {
		if past.Started, past.FirstID, c.History.Started = true, c.Now.ContainerID, true; !RanAndEnded(previous) {
			past.freeRestarts = c.Now.RestartCount
		}
		if !p.Ran {
			p.noteRan()
		}
	}
	if c.IsRunning() {
		past.PodIP = p.Last.Status.PodIP
	}
	if c.IsRunning() && c.Now.Ready {
		past.Ready, past.ReadyBeforeDelete = true, past.ReadyBeforeDelete || p.IsLeftAlone()
	} else if c.IsRunning() && past.ReadyBeforeDelete && p.IsDeleted() {
		past.UnreadyInShutdown = true
	}
}

// endedByItself leaves out each end that may have been a kill.
func (c *Container) endedByItself(end *End) bool {
	const sigkill = 9
	return c.Pod.IsLeftAlone() && c.Pod.Fault.SentAt.IsZero() && c.Pod.Disruption == "" && end.Reason != "OOMKilled" && (end.ExitCode != sigkill || !c.HasKillingProbe() && !c.MayBeSignalled())
}

// Ends returns the terminations that the latest status shows. Either may be nil.
func (c *Container) Ends() (previous, current *End) {
	if c.Now == nil {
		return nil, nil
	}
	return c.Now.LastTerminationState.Terminated, c.Now.State.Terminated
}

// FindEnd returns the first of Ends for which test holds, or nil.
func (c *Container) FindEnd(test func(*End) bool) *End {
	switch previous, current := c.Ends(); {
	case previous != nil && test(previous):
		return previous
	case current != nil && test(current):
		return current
	}
	return nil
}

// IsRunning reports whether the latest status says so.
func (c *Container) IsRunning() bool { return c.Now != nil && c.Now.State.Running != nil }

// IsUp reports whether the current instance really started, whether or not it has ended.
func (c *Container) IsUp() bool {
	return c.IsRunning() || c.Now != nil && RanAndEnded(c.Now.State.Terminated)
}

// HasStarted reports whether any instance really started.
func (c *Container) HasStarted() bool { return c.Past.Started || c.IsUp() }

// HasExited reports whether the status shows an end that came from the runtime.
func (c *Container) HasExited() bool {
	return c.FindEnd(func(end *End) bool { return !IsUnknown(end) }) != nil
}

// KnowsExit reports whether a scenario or a flag says how the container ends.
func (c *Container) KnowsExit() bool { return c.Expect.Exit != nil || c.Expect.Report != "" }

// IsLost reports whether the kubelet has lost track of a container that had run.
func (c *Container) IsLost() bool {
	previous, current := c.Ends()
	// With the instance that ran removed, the kubelet falls back on one that it had created and never started.
	showsOlder := c.Now != nil && c.Now.State.Waiting != nil && c.Now.RestartCount < c.Past.freeRestarts
	return c.Past.Lost || c.Past.Started && (showsOlder || IsUnknown(current) || IsUnknown(previous) && (c.Was == nil || !IsUnknown(c.Was.LastTerminationState.Terminated)))
}

// Restarts counts the restarts that followed a real run.
func (c *Container) Restarts() int32 {
	if previous, _ := c.Ends(); c.Now == nil || !c.Past.Started && !RanAndEnded(previous) {
		return 0
	}
	return c.Now.RestartCount - c.Past.freeRestarts
}

// MayRestart reports whether any policy lets the container run again after this exit code.
func (c *Container) MayRestart(code int32) bool {
	restartsAll := func(other *Container) bool {
		return slices.ContainsFunc(other.Spec.RestartPolicyRules, func(r corev1.ContainerRestartRule) bool {
			return r.Action == corev1.ContainerRestartRuleActionRestartAllContainers
		})
	}
	if c.Role == Sidecar || c.Respecified || len(c.Spec.RestartPolicyRules) > 0 || c.Pod.Any(restartsAll) {
		return true
	}
	policy := c.Pod.Last.Spec.RestartPolicy
	if c.Spec.RestartPolicy != nil {
		policy = corev1.RestartPolicy(*c.Spec.RestartPolicy)
	}
	if c.Role == PlainInit {
		// A new sandbox runs the init containers again, and can come and go between two statuses.
		return policy != corev1.RestartPolicyNever || c.Pod.NewSandbox
	}
	return policy != corev1.RestartPolicyNever && (policy != corev1.RestartPolicyOnFailure || code != 0)
}

// MayBeSignalled reports whether the pod shows a reason for the kubelet to stop the container. Merely
// having a probe is none, unless the scenario is there to fail it.
func (c *Container) MayBeSignalled() bool {
	p := c.Pod
	othersAreDone := c.Role == Sidecar && !p.Any(func(other *Container) bool { return other.Role == Regular && other.IsRunning() })
	return p.IsDeleted() || othersAreDone || c.Respecified || p.Last.Status.Reason == "DeadlineExceeded" ||
		c.HasKillingProbe() && c.Expect.Restarts != nil && c.Expect.Restarts.Min > 0 || p.Condition(corev1.AllContainersRestarting).Status != ""
}

// HasKillingProbe reports whether the container has a probe or a hook whose failure gets it killed.
func (c *Container) HasKillingProbe() bool {
	return c.Spec.LivenessProbe != nil || c.Spec.StartupProbe != nil || c.Spec.Lifecycle != nil && c.Spec.Lifecycle.PostStart != nil
}

// IsUnknown reports whether the kubelet made the termination up, having found no container.
func IsUnknown(end *End) bool { return end != nil && end.Reason == "ContainerStatusUnknown" }

// IsForgotten reports whether the termination is the one that containerd makes up as it recovers from
// a kill. It acts on a container first and saves its status afterwards. A dead VM's 255 has the reason Error.
func IsForgotten(end *End) bool { return end != nil && end.ExitCode == 255 && end.Reason == "Unknown" }

// FailedToStart reports whether the runtime could not start the container.
func FailedToStart(end *End) bool {
	return end.Reason == "StartError" || end.Reason == "ContainerCannotRun"
}

// RanAndEnded reports whether end follows a real start. One that never happened is dated 1970, or not at all.
func RanAndEnded(end *End) bool {
	return end != nil && !IsUnknown(end) && !FailedToStart(end) && !end.StartedAt.IsZero() && end.StartedAt.Unix() != 0
}
