package grammar

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file turns a case into a scenario.

// The exit codes of the generated programs. They are the same in every container, so that a finding keeps its
// signature while its pod is shrunk.
const (
	failureCode        = 41
	termCode           = 42
	failedCheckCode    = 70
	failedShutdownCode = 71
	killCode           = 137
	// sigtermCode is that of a program that is not PID 1, and has no handler.
	sigtermCode = 143
)

// livenessObservation lets a liveness probe that wrongly fails reach its threshold.
const livenessObservation = 10 * time.Second

var moreNames = []string{"third", "fourth"}

// Target is what a case's expectations depend on, beside its features.
type Target struct {
	// Timeout is how long after its start a pod has to meet them.
	Timeout time.Duration
	// BootsSmallPods says that small limits are known to leave a pod a sandbox that works.
	BootsSmallPods bool
}

// Scenario builds the case's pod and expectations.
func (c Case) Scenario(name string, target Target) *scenario.Scenario {
	s := &scenario.Scenario{
		Version:     scenario.FormatVersion,
		Name:        name,
		Group:       scenario.GeneratedGroup,
		Description: cmp.Or(strings.Join(c.Words(), ", "), "one container that runs until it is deleted"),
		Chaos:       c.chaos,
		Expect:      model.Expect{Containers: map[string]model.ContainerExpect{}, Phase: c.phase()},
	}
	s.Expect.SandboxMayFail = c.mayNotBoot() && !target.BootsSmallPods
	for _, slot := range c.startOrder() {
		c.addContainer(s, slot)
	}
	c.setPodFields(s)
	// Without it, a container that never ends is taken for a slow workload.
	s.Expect.Within = model.Duration(target.Timeout) + s.Expect.Observe
	if grace := s.Pod.TerminationGracePeriodSeconds; grace != nil && c.Ends() {
		// The kubelet may wait out the pod's grace period to stop a sidecar, or a container whose probe has failed.
		s.Expect.Within += model.Duration(time.Duration(*grace) * time.Second)
	}
	return s
}

func (c *Case) addContainer(s *scenario.Scenario, slot Slot) {
	own := &c.chosen[slot]
	container := c.container(slot)
	if slot.isRegular() {
		s.Pod.Containers = append(s.Pod.Containers, container)
	} else {
		s.Pod.InitContainers = append(s.Pod.InitContainers, container)
	}
	if own[Volume] != "" {
		addVolume(s, own[Volume])
	}
	if c.run(slot) == badMount {
		addVolume(s, emptyDir)
	}
	if own[PreStop] == sleeps {
		s.MinKubelet = "1.30"
	}
	if c.checksLiveness(slot) && c.lasts(slot) {
		s.Expect.Observe = model.Duration(livenessObservation)
	}
	if own[Action] != "" {
		s.Expect.Actions = append(s.Expect.Actions, actionOf(slot, own[Action]))
	}
	s.Expect.Containers[container.Name] = c.expect(slot)
}

func (c *Case) setPodFields(s *scenario.Scenario) {
	own := &c.chosen[Pod]
	s.Pod.RestartPolicy = corev1.RestartPolicy(own[RestartPolicy])
	if own[MoreContainers] != "" {
		for _, name := range moreNames {
			s.Pod.Containers = append(s.Pod.Containers, corev1.Container{Name: name, Command: strings.Fields(sleepForever)})
			s.Expect.Containers[name] = model.ContainerExpect{Exit: &model.Exit{}, MayNotStart: c.isBlocked(Main)}
		}
	}
	if own[PIDNamespace] != "" {
		s.Pod.ShareProcessNamespace = new(true)
	}
	if own[FSGroup] != "" {
		s.Pod.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(2000))}
	}
	switch own[Grace] {
	case long:
		s.Pod.TerminationGracePeriodSeconds = new(int64(30))
	case short:
		s.Pod.TerminationGracePeriodSeconds = new(int64(5))
	case cut:
		s.Pod.TerminationGracePeriodSeconds = new(int64(30))
		s.Delete.GraceSeconds = new(int64(1))
	default:
	}
	if own[Delete] != "" {
		s.Delete.At = new(c.Delete())
	}
}

// phase is empty for a pod that does not end. Runtimes differ on that of a pod with a refused container.
func (c *Case) phase() corev1.PodPhase {
	switch {
	case !c.Ends():
		return ""
	case c.exitsZero(Main) && (c.run(Second) == "" || c.exitsZero(Second)):
		return corev1.PodSucceeded
	default:
		return corev1.PodFailed
	}
}

func (c *Case) expect(slot Slot) model.ContainerExpect {
	own := &c.chosen[slot]
	switch {
	case c.isRefused(slot):
		return model.ContainerExpect{FailsToStart: true}
	case c.isBlocked(slot):
		return model.ContainerExpect{Exit: new(c.ownExit(slot)), MayNotStart: true}
	}
	expect := model.ContainerExpect{Exit: new(c.ownExit(slot)), Restarts: c.expectedRestarts(slot)}
	if c.run(slot) == oom {
		expect.Reason = "OOMKilled"
	}
	if own[Volume] != "" {
		expect.ExitOnFailedCheck = new(int32(failedCheckCode))
	}
	if own[Term] != "" {
		expect.ExitOnTerm = new(c.codeOnTerm(slot))
		expect.MayBeKilled = !c.mustHandleTerm(slot)
	}
	if c.checksPreStop(slot) {
		expect.ExitOnFailedShutdown = new(int32(failedShutdownCode))
	}
	if c.becomesReady(slot) {
		expect.Ready = &model.Readiness{Becomes: true}
	} else if own[Readiness] == fails && c.lasts(slot) {
		// The kubelet calls a sidecar ready once it has stopped the probes of a pod that has ended.
		expect.Ready = &model.Readiness{Never: true}
	}
	return expect
}

// ownExit lists the codes that the container's instances end with, in order, where no delete ends them.
func (c *Case) ownExit(slot Slot) model.Exit {
	switch run := c.run(slot); {
	case c.exitsZero(slot):
		return model.Exit{0}
	case run == failsOnce && slot.isInit():
		return model.Exit{failureCode, 0}
	case run == oom:
		return model.Exit{killCode}
	case run != stays:
		return model.Exit{failureCode}
	case c.failsHook(slot):
		return model.Exit{killCode, sigtermCode}
	case c.failsProbe(slot) && !c.restarts(slot) && c.chosen[slot][Term] != "":
		return model.Exit{termCode, killCode, sigtermCode}
	case c.failsProbe(slot) && !c.restarts(slot):
		return model.Exit{killCode, sigtermCode}
	}
	return model.Exit{}
}

func (c *Case) expectedRestarts(slot Slot) *model.Restarts {
	switch {
	case c.endsOnce(slot) && c.restarts(slot):
		return &model.Restarts{Min: 1, Max: new(int32(1))}
	case c.restarts(slot):
		return &model.Restarts{Min: 1}
	case c.lasts(slot) && c.chosen[slot][Liveness] != "":
		// The Event of a failed probe explains the exit, so only the restart shows that it failed wrongly.
		return &model.Restarts{Max: new(int32(0))}
	}
	return nil
}

func (c *Case) codeOnTerm(slot Slot) int32 {
	if c.chosen[slot][Term] == succeeds {
		return 0
	}
	return termCode
}

// checksPreStop reports whether the SIGTERM handler can tell that the preStop hook has run.
func (c *Case) checksPreStop(slot Slot) bool {
	own := &c.chosen[slot]
	return c.mustHandleTerm(slot) && own[Readiness] != "" && isOneOf(own[PreStop], exec, fails)
}
