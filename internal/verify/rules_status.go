package verify

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
)

// These rules need nothing but one status.
var _ = register(statusRules,
	Rule{
		Name:     "success-without-run",
		Expected: "A pod is Succeeded only if each of its containers ran and exited 0.",
		Summary:  "A pod Succeeded, though one of its containers never ran to exit code 0.",
		Cause:    "A container that was never started was given an empty status, which reads as success.",
		checks:   checks{check: eachContainer(successWithoutRun), exposed: endedOnNode},
	},
	Rule{
		Name:     "ready-while-terminal",
		Reports:  []string{k8s + "#108594"},
		Expected: "A pod that is Succeeded or Failed is not Ready.",
		Summary:  "A finished pod is still Ready.",
		Cause:    "The kubelet set the phase without clearing the conditions, so Services may send it traffic.",
		Signal:   SignalTerminalAndReady,
		checks:   checks{check: podCheck(readyWhileTerminal), exposed: endedOnNode},
	},
	Rule{
		Name:     "running-while-terminal",
		Expected: "A pod that is Succeeded or Failed has no running container.",
		Summary:  "A finished pod has a running container.",
		Cause:    "The phase was published before the runtime had stopped the containers.",
		Signal:   SignalTerminalAndRunning,
		checks:   checks{check: containerCheck(runningWhileTerminal), exposed: endedOnNode},
	},
	Rule{
		Name:     "init-order",
		Reports:  []string{"openshift/origin#20246"},
		Expected: "A container starts only after the init containers ahead of it have finished.",
		Summary:  "A container ran before, or beside, an init container that is ahead of it.",
		Cause:    "The init container's exit was misreported, or its record was removed and it ran again.",
		checks:   checks{check: containerCheck(initOrder), exposed: anyContainer(followsInit)},
	},
	Rule{
		Name:     "implausible-time",
		Reports:  []string{"containerd/containerd#4931"},
		Expected: "A container's start and end times lie within its pod's life.",
		Summary:  "A container's times lie outside its pod's life.",
		Cause:    "The runtime reported a time that it never set.",
		checks: checks{
			check:   containerCheck(implausibleTime),
			exposed: anyContainer((*facts.Container).HasStarted),
		},
	},
	Rule{
		Name:     "removed-before-terminal",
		Reports:  []string{k8s + "#116410"},
		Expected: "A gracefully deleted pod reaches Succeeded or Failed before it is removed.",
		Summary:  "A gracefully deleted pod was removed without reaching Succeeded or Failed.",
		Cause: "Kubelets before 1.27 do this, and for them it is a warning. " +
			"On later ones it is a kubelet bug, or someone force-deleted the pod: the two look the same.",
		Needs:          "a graceful removal, in a stream with event types (kubectl's --output-watch-events)",
		violationSince: 27,
		checks: checks{
			check:   podCheck(removedBeforeTerminal),
			exposed: func(p *facts.Pod) bool { return p.Deletion.Removed && p.Host != nil && p.Deletion.Grace > 0 },
		},
	},
)

func followsInit(c *facts.Container) bool {
	if c.Status == nil || c.Role == facts.Ephemeral {
		return false
	}
	return isPlainInit(c) || c.HasStarted() && c.Pod.Any(isPlainInit)
}

func isPlainInit(c *facts.Container) bool { return c.Role == facts.PlainInit }

func successWithoutRun(c *facts.Container) candidate {
	ranToSuccess := func(end *facts.Termination) bool { return facts.RanAndEnded(end) && end.ExitCode == 0 }
	if c.Pod.Latest.Status.Phase != corev1.PodSucceeded || c.Role != facts.Regular {
		return candidate{}
	}
	if c.Past.Succeeded || c.FindTermination(ranToSuccess) != nil {
		return candidate{}
	}
	if _, end := c.Terminations(); end != nil && end.ExitCode == 0 {
		return candidate{detail: "the pod Succeeded, but the container has no start time", end: end}
	}
	detail := "the pod Succeeded, but the container is " + facts.DescribeState(c.Status)
	return candidate{detail: detail, end: c.FindTermination(facts.IsStatusUnknown)}
}

func readyWhileTerminal(p *facts.Pod) string {
	for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
		if p.IsTerminal() && p.Condition(kind).Status == corev1.ConditionTrue {
			return fmt.Sprintf("%s is True in phase %s", kind, p.Latest.Status.Phase)
		}
	}
	return ""
}

func runningWhileTerminal(c *facts.Container) string {
	if p := c.Pod; p.IsTerminal() && c.IsRunning() {
		return "it is running in phase " + string(p.Latest.Status.Phase)
	}
	return ""
}

// initOrder skips a container that a fault has killed: the new sandbox's init container can show before its
// termination does. An ephemeral container may run beside an init container, to debug it.
func initOrder(c *facts.Container) string {
	if c.ShownRunningAfterKill() || c.Role == facts.Ephemeral {
		return ""
	}
	for _, init := range c.Pod.Containers {
		if init == c {
			break
		}
		switch _, end := init.Terminations(); {
		case init.Role != facts.PlainInit:
		case init.IsRunning() && c.IsRunning():
			return fmt.Sprintf("it is running beside init container %s", init.Spec.Name)
		case c.InstanceStarted() && !c.Past.Started && !mayHaveSucceeded(init):
			return fmt.Sprintf("it started while init container %s is %s", init.Spec.Name, facts.DescribeState(init.Status))
		case c.IsRunning() && facts.RanAndEnded(end) && end.FinishedAt.Add(timestampSlack).Before(sandboxSince(c)):
			return fmt.Sprintf("it runs in a new sandbox, in which init container %s never ran", init.Spec.Name)
		}
	}
	return ""
}

// sandboxSince is a lower bound, on the node's clock, for the creation of a running container's sandbox. An init
// container that ran again gives one, and so does a restart with a new pod IP. It is zero otherwise.
func sandboxSince(c *facts.Container) (since time.Time) {
	previous, _ := c.Terminations()
	if ip := c.Pod.Latest.Status.PodIP; facts.RanAndEnded(previous) && ip != "" && c.Past.PodIP != "" && ip != c.Past.PodIP {
		since = previous.FinishedAt.Time
	}
	if first := c.Pod.Containers[0]; first.Role == facts.PlainInit {
		if _, end := first.Terminations(); facts.RanAndEnded(end) && !end.StartedAt.After(c.Status.State.Running.StartedAt.Time) {
			since = facts.Later(since, end.StartedAt.Time)
		}
	}
	return since
}

func mayHaveSucceeded(c *facts.Container) bool {
	// Its success may have come and gone unseen, unless it shows a failure of its own.
	_, current := c.Terminations()
	unseen := (c.Pod.PartlyObserved || c.Pod.Previous == nil) && (current == nil || facts.IsStatusUnknown(current))
	isSuccess := func(end *facts.Termination) bool { return end.ExitCode == 0 }
	return unseen || c.Past.Succeeded || c.IsLost() || c.FindTermination(isSuccess) != nil
}

const (
	clockSkew = 5 * time.Minute
	// longestLife stands in for a pod's age where the stream does not give it.
	longestLife = 10 * 365 * 24 * time.Hour
)

func implausibleTime(c *facts.Container) string {
	p := c.Pod
	created := p.Latest.CreationTimestamp.Time
	if !c.InstanceStarted() || created.IsZero() {
		return ""
	}
	// The pod's startTime is on the node's clock, like the container's times.
	earliest := created
	latest := created
	if start := p.Latest.Status.StartTime; start != nil && start.Time.Before(created) {
		earliest = start.Time
	} else if start != nil {
		latest = start.Time
	}
	age := longestLife
	// Our clock stops while the machine sleeps, which shows as an outage or a gap.
	if !p.CreateSentAt.IsZero() && !p.SawOutage && !p.SawGap {
		age = p.Run.Now.Sub(p.CreateSentAt)
	}
	earliest = earliest.Add(-clockSkew)
	latest = latest.Add(age + clockSkew)

	var started, finished time.Time
	if end := c.Status.State.Terminated; end != nil {
		started = end.StartedAt.Time
		finished = end.FinishedAt.Time
	} else {
		started = c.Status.State.Running.StartedAt.Time
	}
	stamp := func(at time.Time) string { return at.UTC().Format(time.RFC3339) }
	switch {
	case !started.IsZero() && (started.Before(earliest) || started.After(latest)):
		return fmt.Sprintf("it started at %s, in a pod created at %s", stamp(started), stamp(created))
	case !finished.IsZero() && (finished.Before(started.Add(-clockSkew)) || finished.After(latest)):
		return fmt.Sprintf("it finished at %s, having started at %s", stamp(finished), stamp(started))
	}
	return ""
}

func removedBeforeTerminal(p *facts.Pod) string {
	if p.IsTerminal() {
		return ""
	}
	return "the pod was removed in phase " + string(p.Latest.Status.Phase) + ", either too early by the kubelet or by a force delete"
}
