package sim

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file runs one container, as its scenario expects it to run.

const (
	killCode, termCode = 137, 143
	// probeTime is how long a generated container takes to pass its probes, or to be killed for one.
	probeTime = time.Second
	// The kubelet restarts a container at once the first time. Its back-off then doubles from firstBackoff to maxBackoff.
	restartTime, firstBackoff, maxBackoff = 500 * time.Millisecond, 10 * time.Second, 5 * time.Minute
)

const oomKilled = "OOMKilled"

type role int

const (
	regular role = iota
	plainInit
	sidecar
)

type container struct {
	spec   *corev1.Container
	role   role
	expect model.ContainerExpect
	status corev1.ContainerStatus
	// instances counts its starts, and isDone says that there will be no more.
	instances int
	isDone    bool
	// hasLetOthersStart is set once a sidecar has passed its startup probe.
	hasLetOthersStart bool
}

func newContainers(p *simPod) (containers []*container) {
	for i, spec := range scenario.Containers(&p.object.Spec) {
		status := corev1.ContainerStatus{Name: spec.Name, State: creating}
		k := &container{spec: spec, expect: p.scenario.Expect.Containers[spec.Name], status: status}
		if model.IsSidecar(spec) {
			k.role = sidecar
		} else if i < len(p.object.Spec.InitContainers) {
			k.role = plainInit
		}
		containers = append(containers, k)
	}
	return containers
}

func (k *container) isRunning() bool { return k.status.State.Running != nil }

// blocks reports whether the containers after this one must wait.
func (k *container) blocks() bool {
	end := k.status.State.Terminated
	return k.role == plainInit && (end == nil || end.ExitCode != 0) || k.role == sidecar && !k.hasLetOthersStart
}

// launch starts the container's next instance.
func (c *Cluster) launch(p *simPod, k *container) {
	if c.hasFault(p, NeverStarts, k) {
		if k.instances > 0 {
			k.status.LastTerminationState = k.status.State
			k.status.State = creating
		}
		return
	}
	k.status.ContainerID = "sim://" + string(p.object.UID) + "/" + k.spec.Name
	if k.instances > 0 {
		k.status.LastTerminationState = k.status.State
		k.status.RestartCount++
		k.status.ContainerID += fmt.Sprint("-", k.instances)
	}
	k.instances++
	if k.expect.FailsToStart {
		c.refuse(p, k)
		return
	}
	k.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	code, runsFor, ends := c.ownEnd(p, k)
	start := Step{Kind: Started}
	if ends {
		start.EndsAt = time.Now().Add(runsFor)
		start.End = End{k.causeOf(code), code}
	}
	c.note(p, k, start)
	c.startProbes(p, k)
	switch {
	case ends && runsFor == 0:
		c.exit(p, k, start.End)
	case ends:
		c.whileRunning(runsFor, p, k, func() { c.exit(p, k, start.End) })
	}
}

// causeOf says why the container ends with this code when its pod is left alone.
func (k *container) causeOf(code int32) Cause {
	// A kill for a probe is expected as "never", and one for a hook as either signal.
	expectsOnlyKill := k.expect.Exit.Has(killCode) && len(*k.expect.Exit) == 1
	hasMemoryLimit := !k.spec.Resources.Limits.Memory().IsZero()
	switch {
	case code != killCode && code != termCode:
		return OwnExit
	case k.expect.Reason == oomKilled || expectsOnlyKill && hasMemoryLimit:
		return OOMKill
	default:
		return Stopped
	}
}

// whileRunning changes the container's present instance after a time, unless it or its pod has ended by then.
func (c *Cluster) whileRunning(wait time.Duration, p *simPod, k *container, change func()) {
	instance := k.instances
	c.after(wait, p, func(p *simPod) {
		if k.instances == instance && k.isRunning() && !p.isDeleted() {
			change()
			c.sync(p)
		}
	})
}

func (c *Cluster) refuse(p *simPod, k *container) {
	const message = `failed to create containerd task: exec: "/no-such-command": stat /no-such-command: no such file or directory`
	k.status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode:    128,
		Reason:      "StartError",
		Message:     message,
		FinishedAt:  metav1.Now(),
		ContainerID: k.status.ContainerID,
	}}
	c.note(p, k, Step{Kind: Refused})
	c.restartOrFinish(p, k, k.backoff())
}

// startProbes passes at once the probes of a scenario that was not generated: how long they take is not known.
func (c *Cluster) startProbes(p *simPod, k *container) {
	passes := func(probe *corev1.Probe) bool {
		return probe == nil || probe.Exec == nil || !c.hasFault(p, FailsExecProbes, k)
	}
	pass := func() {
		k.status.Started = new(passes(k.spec.StartupProbe))
		k.hasLetOthersStart = k.hasLetOthersStart || *k.status.Started
		k.status.Ready = *k.status.Started && passes(k.spec.ReadinessProbe) && (k.expect.Ready == nil || !k.expect.Ready.Never)
		if k.status.Ready {
			c.note(p, k, Step{Kind: BecameReady})
		}
	}
	if p.scenario.Group != scenario.GeneratedGroup || k.spec.StartupProbe == nil && k.spec.ReadinessProbe == nil {
		pass()
	} else {
		k.status.Started = new(k.spec.StartupProbe == nil)
		k.hasLetOthersStart = k.hasLetOthersStart || *k.status.Started
		c.whileRunning(c.jitter(p, probeTime), p, k, pass)
	}
	switch {
	case !passes(k.spec.StartupProbe):
		c.killForProbe(p, k, "Startup", k.spec.StartupProbe)
	case !passes(k.spec.LivenessProbe):
		c.killForProbe(p, k, "Liveness", k.spec.LivenessProbe)
	}
}

// killForProbe stops the container as the kubelet does, once a probe that always fails has reached its threshold.
func (c *Cluster) killForProbe(p *simPod, k *container, kind string, probe *corev1.Probe) {
	const defaultPeriod, defaultThreshold = 10, 3
	seconds := probe.InitialDelaySeconds + cmp.Or(probe.PeriodSeconds, defaultPeriod)*cmp.Or(probe.FailureThreshold, defaultThreshold)
	c.whileRunning(time.Duration(seconds)*time.Second, p, k, func() {
		c.sendEvent(p, k, corev1.EventTypeWarning, "Unhealthy", kind+" probe failed: ")
		c.sendEvent(p, k, corev1.EventTypeNormal, "Killing",
			fmt.Sprintf("Container %s failed %s probe, will be restarted", k.spec.Name, strings.ToLower(kind)))
		var grace int64
		if k.expect.ExitOnTerm == nil {
			ownGrace := cmp.Or(probe.TerminationGracePeriodSeconds, p.object.Spec.TerminationGracePeriodSeconds)
			grace = ptr.Deref(ownGrace, corev1.DefaultTerminationGracePeriodSeconds)
		}
		c.whileRunning(time.Duration(grace)*time.Second, p, k, func() { c.exit(p, k, End{Stopped, c.codeOnStop(p, k)}) })
	})
}

// ownEnd says how the container's present instance ends with no delete, if it does.
func (c *Cluster) ownEnd(p *simPod, k *container) (code int32, runsFor time.Duration, ends bool) {
	exit := k.expect.Exit
	restarts := k.expect.Restarts
	mustRestart := restarts != nil && restarts.Min > 0
	switch {
	case exit == nil:
		return 0, 0, k.role == plainInit
	case exit.IsNever():
		// Only a probe can make such a container restart.
		return killCode, probeTime, mustRestart && k.instances == 1
	case restarts != nil && !mustRestart && restarts.Max == nil:
		// It exits only when --wear tells it to.
		return 0, 0, false
	case mustRestart && restarts.Max != nil && k.instances > int(*restarts.Max):
		return 0, 0, k.role == plainInit
	case c.hasFault(p, FalseSuccess, k) && k.role == regular:
		return 0, sleepOf(k.spec), true
	case exit.Has(killCode):
		return killCode, probeTime, true
	}
	return (*exit)[0], sleepOf(k.spec), true
}

// sleepBeforeExit matches a plain sleep, and one that a script exits after, other than in its SIGTERM handler.
var sleepBeforeExit = regexp.MustCompile(`(?m)^sleep ([\d.]+)(?:$|; exit)|\{ touch \S+; sleep (\d+); exit`)

// sleepOf is how long a container runs before its own exit.
func sleepOf(spec *corev1.Container) time.Duration {
	text := strings.TrimPrefix(strings.Join(spec.Command, " "), "sh -c ")
	match := sleepBeforeExit.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	length, _ := time.ParseDuration(match[1] + match[2] + "s") // The pattern takes only numbers.
	return length
}

// exit ends the present instance, and restarts it if its policy says so.
func (c *Cluster) exit(p *simPod, k *container, how End) {
	c.end(p, k, how)
	c.restartOrFinish(p, k, k.backoff())
}

func (c *Cluster) end(p *simPod, k *container, how End) {
	c.note(p, k, Step{Kind: Exited, End: how})
	code := how.Code
	if bug := c.bugOf(p, WrongExit, k); bug != nil {
		code = bug.Code
	}
	end := &corev1.ContainerStateTerminated{
		ExitCode:    code,
		Reason:      exitReason(code),
		StartedAt:   k.status.State.Running.StartedAt,
		FinishedAt:  metav1.Now(),
		ContainerID: k.status.ContainerID,
	}
	if how.Cause == OOMKill && code == killCode {
		end.Reason = oomKilled
	}
	k.status.State = corev1.ContainerState{Terminated: end}
	k.status.Ready = false
	k.status.Started = new(false)
}

func exitReason(code int32) string {
	if code == 0 {
		return "Completed"
	}
	return "Error"
}

func (k *container) backoff() time.Duration {
	if k.status.RestartCount == 0 {
		return restartTime
	}
	return doubledBackoff(k.status.RestartCount - 1)
}

func doubledBackoff(times int32) time.Duration {
	const maxDoublings = 5
	return min(firstBackoff<<min(times, maxDoublings), maxBackoff)
}

func (c *Cluster) restartOrFinish(p *simPod, k *container, backoff time.Duration) {
	policy := p.object.Spec.RestartPolicy
	failed := k.status.State.Terminated.ExitCode != 0
	restarts := k.role == sidecar || failed && policy != corev1.RestartPolicyNever || policy == corev1.RestartPolicyAlways && k.role == regular
	if !restarts {
		k.isDone = true
		return
	}
	c.after(backoff, p, func(p *simPod) {
		if !p.isDeleted() && !p.finishing {
			c.launch(p, k)
			c.sync(p)
		}
	})
}
