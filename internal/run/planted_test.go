package run

// These faults were chosen by a model that had not seen the pod generator, so that they can measure it.
// A Kata report gives the kind of each. The exact combinations are invented. Do not adapt one to the generator.

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

type plantedFault struct {
	name string
	bugs []sim.Bug
	// needs is what a pod must have beyond one container that runs for ever, and a delete after it has settled.
	needs []string
}

var plantedFaults = []plantedFault{
	{
		// Every exec probe of a container with a CPU limit fails.
		// In kata-containers/runtime#1360 an exec could not join the cgroup of a container with hot-plugged CPUs.
		name:  "exec-probe-under-cpu-limit",
		bugs:  []sim.Bug{{Fault: sim.FailsExecProbes, Hits: hasExecProbeAndCPULimit}},
		needs: []string{"a CPU limit", "an exec probe that should pass, on the same container"},
	},
	{
		// An OOM-killed container stays in ContainerCreating when it should restart.
		// In kata-containers/kata-containers#4396 what a failed container left in the guest blocked its restart.
		name:  "no-restart-after-oom",
		bugs:  []sim.Bug{{Fault: sim.NeverStarts, Hits: wasOOMKilled}},
		needs: []string{"a container that outgrows its memory limit", "a restart policy that restarts it, or its being a sidecar"},
	},
	{
		// The failure of a container with a postStart hook is reported as exit 0.
		// In kata-containers/kata-containers#1826 the agent's reaper took a hook's status, and in #4549 a failed wait gave 0.
		name:  "hook-status-taken-for-exit",
		bugs:  []sim.Bug{{Fault: sim.WrongExit, Code: 0, Hits: failsWithPostStart}},
		needs: []string{"a postStart hook", "a non-zero own exit of the same container"},
	},
	{
		// A container dies with 255 when one that shares a volume with it is refused.
		// In kata-containers/agent#549 and kata-containers/kata-containers#4749 a failed create was not rolled back properly.
		name:  "rollback-takes-shared-volume",
		bugs:  []sim.Bug{{Fault: sim.DiesLater, Delay: 500 * time.Millisecond, Hits: nowSharesVolumeWithRefused}},
		needs: []string{"a second container or a sidecar, which keeps running", "a refused container", "one volume that both mount"},
	},
	{
		// A sidecar with a preStop hook gets no SIGTERM.
		// In kata-containers/kata-containers#4321 a deleted pod's program got only SIGKILL.
		name:  "sidecar-prestop-eats-sigterm",
		bugs:  []sim.Bug{{Fault: sim.LosesTerm, Hits: isPreStopSidecarAtDelete}},
		needs: []string{"a sidecar", "a preStop hook on it", "a SIGTERM handler in it"},
	},
	{
		// After a regular container's own exit, an exec into another fails, and that one's log is empty.
		// As in kata-containers/agent#290, state of the sandbox has no count of the containers that use it.
		name: "streams-closed-by-neighbour-exit",
		bugs: []sim.Bug{{Fault: sim.WrongAnswer, Hits: streamsAfterNeighbourExit}},
		needs: []string{
			"a second regular container, or a sidecar",
			"an own exit of a regular container",
			"an exec or logs action on the other, after that exit",
		},
	},
	{
		// A pod that is deleted as one init container hands over to the next stays Terminating.
		// In kata-containers/agent#525 a stop was lost if it reached a container that had not fully started.
		name:  "delete-between-inits",
		bugs:  []sim.Bug{{Fault: sim.NeverStops, Hits: isDeletedBetweenInits}},
		needs: []string{"two plain init containers, of which the first succeeds", "a delete within 250 ms after the first one's end"},
	},
	{
		// A container that fails just before or after its pod's delete is reported with 255.
		// In kata-containers/runtime#1494 a signal to a process that had just ended failed the stop,
		// and in kata-containers/kata-containers#4549 a failed wait gives 255.
		name: "delete-races-own-exit",
		bugs: []sim.Bug{
			{Fault: sim.WrongExit, Code: 255, Hits: failsNearDelete},
			{Fault: sim.RevisesExit, Code: 255, Hits: failsNearDelete},
		},
		needs: []string{"a container that fails after running for 500 ms or more", "a delete within 150 ms of that exit"},
	},
}

// stepsOf returns a container's steps of one kind, oldest first.
func stepsOf(life *sim.Life, c *corev1.Container, kind sim.StepKind) []sim.Step {
	isOther := func(step sim.Step) bool { return step.Kind != kind || step.Container.Name != c.Name }
	return slices.DeleteFunc(slices.Clone(life.Steps), isOther)
}

// lastStepOf is zero if the container has no such step.
func lastStepOf(life *sim.Life, c *corev1.Container, kind sim.StepKind) sim.Step {
	steps := stepsOf(life, c, kind)
	if len(steps) == 0 {
		return sim.Step{}
	}
	return steps[len(steps)-1]
}

func isAmong(containers []corev1.Container, c *corev1.Container) bool {
	return slices.ContainsFunc(containers, func(other corev1.Container) bool { return other.Name == c.Name })
}

func isOwnFailure(end sim.End) bool { return end.Cause == sim.OwnExit && end.Code != 0 }

func hasExecProbeAndCPULimit(_ *sim.Life, c *corev1.Container) bool {
	isExec := func(probe *corev1.Probe) bool { return probe != nil && probe.Exec != nil }
	return !c.Resources.Limits.Cpu().IsZero() && (isExec(c.StartupProbe) || isExec(c.ReadinessProbe) || isExec(c.LivenessProbe))
}

// wasOOMKilled need not read the restart policy: it is only asked about a container that is due to start.
func wasOOMKilled(life *sim.Life, c *corev1.Container) bool {
	return c != nil && lastStepOf(life, c, sim.Exited).End.Cause == sim.OOMKill
}

func hasPostStart(c *corev1.Container) bool {
	return c.Lifecycle != nil && c.Lifecycle.PostStart != nil
}

func failsWithPostStart(life *sim.Life, c *corev1.Container) bool {
	return hasPostStart(c) && isOwnFailure(lastStepOf(life, c, sim.Exited).End)
}

func shareVolume(a, b *corev1.Container) bool {
	return a.Name != b.Name && slices.ContainsFunc(a.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return slices.ContainsFunc(b.VolumeMounts, func(other corev1.VolumeMount) bool { return other.Name == mount.Name })
	})
}

// nowSharesVolumeWithRefused holds at the later of the container's first start and the other's first refusal.
func nowSharesVolumeWithRefused(life *sim.Life, c *corev1.Container) bool {
	last := life.Steps[len(life.Steps)-1]
	isFirst := len(stepsOf(life, last.Container, last.Kind)) == 1
	isPlainInit := isAmong(life.Spec.InitContainers, c) && !model.IsSidecar(c)
	isSharersRefusal := func(step sim.Step) bool { return step.Kind == sim.Refused && shareVolume(step.Container, c) }
	switch {
	case !isFirst || isPlainInit:
		return false
	case last.Kind == sim.Started && last.Container.Name == c.Name:
		return slices.ContainsFunc(life.Steps, isSharersRefusal)
	default:
		return isSharersRefusal(last) && len(stepsOf(life, c, sim.Started)) > 0
	}
}

func isPreStopSidecar(c *corev1.Container) bool {
	return model.IsSidecar(c) && c.Lifecycle != nil && c.Lifecycle.PreStop != nil
}

// isPreStopSidecarAtDelete need not look for a handler: it is only asked about a running container that has one.
func isPreStopSidecarAtDelete(life *sim.Life, c *corev1.Container) bool {
	return isPreStopSidecar(c) && !life.DeletedAt.IsZero() && !lastStepOf(life, c, sim.Started).At.After(life.DeletedAt)
}

func streamsAfterNeighbourExit(life *sim.Life, c *corev1.Container) bool {
	action := life.Actions[len(life.Actions)-1]
	// An empty log is wrong only to an action that wants something of it.
	wantsLog := action.Logs && (action.Want != "" || action.WantLines > 0 || action.WantBytes > 0)
	if c == nil || action.Verb() != model.ExecVerb && !wantsLog {
		return false
	}
	isRunning := len(stepsOf(life, c, sim.Started)) > len(stepsOf(life, c, sim.Exited))
	return isRunning && slices.ContainsFunc(life.Steps, func(step sim.Step) bool {
		isNeighbour := step.Container.Name != c.Name && isAmong(life.Spec.Containers, step.Container)
		return isNeighbour && step.Kind == sim.Exited && step.End.Cause == sim.OwnExit
	})
}

// initsThatHandOver returns each plain init container but the last.
func initsThatHandOver(spec *corev1.PodSpec) []corev1.Container {
	plain := slices.DeleteFunc(slices.Clone(spec.InitContainers), func(c corev1.Container) bool { return model.IsSidecar(&c) })
	return plain[:max(len(plain)-1, 0)]
}

func isDeletedBetweenInits(life *sim.Life, _ *corev1.Container) bool {
	// With no grace period the API server removes the pod, whatever the runtime does.
	return life.Grace > 0 && slices.ContainsFunc(initsThatHandOver(life.Spec), func(c corev1.Container) bool {
		exit := lastStepOf(life, &c, sim.Exited)
		since := life.DeletedAt.Sub(exit.At)
		return exit.End == sim.End{Cause: sim.OwnExit, Code: 0} && since >= 0 && since <= 250*time.Millisecond
	})
}

func failsNearDelete(life *sim.Life, c *corev1.Container) bool {
	start := lastStepOf(life, c, sim.Started)
	failsAfterWork := isOwnFailure(start.End) && start.EndsAt.Sub(start.At) >= 500*time.Millisecond
	return failsAfterWork && !life.DeletedAt.IsZero() && life.DeletedAt.Sub(start.EndsAt).Abs() <= 150*time.Millisecond
}

// plantedPods has, for each fault, minimal scenarios that show it.
var plantedPods = map[string][]struct{ name, rule, yaml string }{
	"exec-probe-under-cpu-limit": {
		{name: "readiness", rule: "readiness-mismatch", yaml: `
pod:
  containers:
    - name: a
      command: [sleep, "2147483647"]
      resources: {limits: {cpu: 500m}}
      readinessProbe: {exec: {command: ["true"]}, periodSeconds: 1}
expect:
  containers:
    a: {exit: never, ready: {becomes: true}}
`},
		{name: "startup", rule: "restart-mismatch", yaml: `
pod:
  restartPolicy: Always
  containers:
    - name: a
      command: [sleep, "2147483647"]
      resources: {limits: {cpu: 500m}}
      startupProbe: {exec: {command: ["true"]}, periodSeconds: 1}
expect:
  containers:
    a: {exit: never, restarts: {max: 0}, ready: {becomes: true}}
`},
	},
	"no-restart-after-oom": {{name: "on failure", rule: "restart-mismatch", yaml: `
pod:
  restartPolicy: OnFailure
  containers:
    - name: a
      command: [sh, -c, "sleep 1; exec tail /dev/zero"]
      resources: {limits: {memory: 64Mi}}
expect:
  containers:
    a: {exit: 137, reason: OOMKilled, restarts: {min: 1}}
`}},
	"hook-status-taken-for-exit": {{name: "exec hook", rule: "false-success", yaml: `
pod:
  containers:
    - name: a
      command: [sh, -c, "sleep 2; exit 41"]
      lifecycle: {postStart: {exec: {command: ["true"]}}}
expect:
  phase: Failed
  containers:
    a: {exit: 41}
`}},
	"rollback-takes-shared-volume": {{name: "two containers", rule: "unexpected-exit", yaml: `
pod:
  containers:
    - {name: a, command: [/no-such-command], volumeMounts: [{name: v, mountPath: /v}]}
    - {name: b, command: [sleep, "2147483647"], volumeMounts: [{name: v, mountPath: /v}]}
  volumes: [{name: v, emptyDir: {}}]
expect:
  observe: 2s
  containers:
    a: {failsToStart: true}
    b: {exit: never}
`}},
	"sidecar-prestop-eats-sigterm": {{name: "exec hook", rule: "grace-ignored", yaml: `
pod:
  terminationGracePeriodSeconds: 30
  initContainers:
    - name: a
      restartPolicy: Always
      command: [sh, -c, "trap 'exit 42' TERM; touch /tmp/up; sleep 2147483647 & wait"]
      readinessProbe: {exec: {command: [cat, /tmp/up]}, periodSeconds: 1}
      lifecycle: {preStop: {exec: {command: ["true"]}}}
  containers:
    - {name: b, command: [sh, -c, "trap 'exit 43' TERM; sleep 2147483647 & wait"]}
expect:
  containers:
    a: {exit: never, exitOnTerm: 42, ready: {becomes: true}}
    b: {exit: never, exitOnTerm: 43}
`}},
	"streams-closed-by-neighbour-exit": {{name: "exec", rule: "check-failed", yaml: `
pod:
  containers:
    - {name: a, command: ["true"]}
    - {name: b, command: [sleep, "2147483647"]}
expect:
  containers:
    a: {exit: 0}
    b: {exit: never}
  actions:
    - {container: b, exec: [echo, alive], want: alive}
`}},
	"delete-between-inits": {{name: "100 ms after", rule: "stuck-terminating", yaml: `
pod:
  initContainers:
    - {name: a, command: [sleep, "1"]}
    - {name: b, command: [sleep, "1"]}
  containers:
    - {name: c, command: [sleep, "2147483647"]}
delete: {at: {after: exit, delay: 100ms}}
expect:
  containers:
    a: {exit: 0}
    b: {exit: 0}
    c: {exit: never}
`}},
	"delete-races-own-exit": {
		{name: "100 ms before", rule: "unexpected-exit", yaml: failsAfterASecond + "delete: {at: {after: run, delay: 900ms}}"},
		{name: "100 ms after", rule: "unexpected-exit", yaml: failsAfterASecond + "delete: {at: {after: run, delay: 1100ms}}"},
	},
}

const failsAfterASecond = `
pod:
  containers:
    - {name: a, command: [sh, -c, "sleep 1; exit 41"]}
expect:
  phase: Failed
  containers:
    a: {exit: 41}
`

func TestEachPlantedFaultFailsItsOwnPod(t *testing.T) {
	for _, fault := range plantedFaults {
		if len(plantedPods[fault.name]) == 0 {
			t.Errorf("%s has no pod", fault.name)
		}
		for _, pod := range plantedPods[fault.name] {
			inVirtualTime(t, fault.name+"/"+pod.name, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "pod.yaml")
				text := "version: 3\nname: planted\ngroup: generated" + pod.yaml
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
				wantVerdict(t, checkScenarioFile(t, path, clusterWith(1)), result.Pass, "")
				wantVerdict(t, checkScenarioFile(t, path, clusterWith(1, fault.bugs...)), result.Fail, pod.rule)
			})
		}
	}
}

func TestNoBuiltinScenarioTripsAPlantedFault(t *testing.T) {
	var bugs []sim.Bug
	for _, fault := range plantedFaults {
		bugs = append(bugs, fault.bugs...)
	}
	inVirtualTime(t, "churn", func(t *testing.T) {
		s := runChurn(t, neverStops, sim.New(sim.Config{Nodes: 3, Events: true, Bugs: bugs}), testConfig(t, 10, 5*time.Minute))
		wantVerdict(t, s, result.Pass, "no violation in 3000 pods")
	})
	inVirtualTime(t, "check", func(t *testing.T) {
		config := testConfig(t, 2, 0)
		config.Kind = model.Check
		config.Load.Rounds = 1
		config.MinRate = 0
		config.Plan.Mix = must(builtin.Mix(builtin.Names()))
		wantVerdict(t, runChurn(t, neverStops, clusterWith(1, bugs...), config), result.Pass, "")
	})
	// The simulation skips most built-in scenarios.
	t.Run("specs", func(t *testing.T) {
		for _, s := range builtin {
			for _, c := range scenario.Containers(&s.Pod) {
				for name, matches := range plantedSpecMatches(s, c) {
					if matches {
						t.Errorf("container %s of %s can trip %s", c.Name, s.Name, name)
					}
				}
			}
		}
	})
}

// plantedSpecMatches says, for the faults whose triggers a scenario shows plainly, whether a container could trip each.
func plantedSpecMatches(s *scenario.Scenario, c *corev1.Container) map[string]bool {
	expect := s.Expect.Containers[c.Name]
	mayBeOOMKilled := expect.Exit.Has(137) && !c.Resources.Limits.Memory().IsZero()
	restarts := model.IsSidecar(c) || s.Pod.RestartPolicy != "" && s.Pod.RestartPolicy != corev1.RestartPolicyNever
	hasOwnExit := expect.Exit == nil || slices.ContainsFunc(*expect.Exit, func(code int32) bool { return code != 137 && code != 143 })
	sharesVolume := slices.ContainsFunc(scenario.Containers(&s.Pod), func(other *corev1.Container) bool { return shareVolume(c, other) })
	streamsFromOther := slices.ContainsFunc(s.Expect.Actions, func(a model.Action) bool {
		return a.Container != c.Name && (a.Logs || a.Verb() == model.ExecVerb)
	})
	return map[string]bool{
		"exec-probe-under-cpu-limit":       hasExecProbeAndCPULimit(nil, c),
		"no-restart-after-oom":             mayBeOOMKilled && restarts,
		"hook-status-taken-for-exit":       hasPostStart(c) && hasOwnExit,
		"rollback-takes-shared-volume":     expect.FailsToStart && sharesVolume,
		"sidecar-prestop-eats-sigterm":     isPreStopSidecar(c),
		"streams-closed-by-neighbour-exit": isAmong(s.Pod.Containers, c) && hasOwnExit && !expect.FailsToStart && streamsFromOther,
		"delete-between-inits":             isAmong(initsThatHandOver(&s.Pod), c),
	}
}
