package grammar

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podchurn/internal/model"
)

// This file builds a container's spec, and the actions on it.

const (
	missingCommand = "/no-such-command"
	// The files by which a container's script, probes and hooks signal to each other.
	upFile      = "/tmp/www/up"
	startedFile = "/tmp/post-start"
	stoppedFile = "/tmp/pre-stop"
	logLines    = 200
)

// portOf differs by slot, since the containers share a network namespace.
func portOf(slot Slot) int32 { return 8080 + int32(slot) }

func shell(script string) []string { return []string{"sh", "-c", script} }

func (c *Case) container(slot Slot) corev1.Container {
	own := &c.chosen[slot]
	container := corev1.Container{
		Name:           slot.String(),
		Command:        c.command(slot),
		Resources:      resourcesOf(own[Limits]),
		TTY:            own[Stdio] == tty,
		Stdin:          own[Action] == attach,
		ReadinessProbe: probeOf(slot, own[Readiness]),
		LivenessProbe:  c.livenessProbe(slot),
		StartupProbe:   probeOf(slot, own[Startup]),
	}
	if slot == Sidecar {
		container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	if own[PostStart] != "" || own[PreStop] != "" {
		container.Lifecycle = &corev1.Lifecycle{
			PostStart: hookOf(slot, own[PostStart], startedFile),
			PreStop:   hookOf(slot, own[PreStop], stoppedFile),
		}
	}
	if own[Volume] != "" {
		container.VolumeMounts = append(container.VolumeMounts, mountOf(own[Volume]))
	}
	if c.run(slot) == badMount {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volumeName(emptyDir), MountPath: "/bin/sh/data"})
	}
	return container
}

func resourcesOf(limits Choice) corev1.ResourceRequirements {
	var cpu, memory string
	switch limits {
	case usual:
		cpu, memory = "500m", "256Mi"
	case small:
		cpu, memory = "250m", "64Mi"
	case cpuOnly:
		cpu = "500m"
	case memoryOnly:
		memory = "256Mi"
	default:
		return corev1.ResourceRequirements{}
	}
	// Its own requests keep those of --requests from exceeding the limits.
	return corev1.ResourceRequirements{Requests: resourceList("5m", "32Mi"), Limits: resourceList(cpu, memory)}
}

func resourceList(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	if cpu != "" {
		list[corev1.ResourceCPU] = resource.MustParse(cpu)
	}
	if memory != "" {
		list[corev1.ResourceMemory] = resource.MustParse(memory)
	}
	return list
}

func httpGet(slot Slot) *corev1.HTTPGetAction {
	return &corev1.HTTPGetAction{Path: "/up", Port: intstr.FromInt32(portOf(slot))}
}

// probeOf passes once the script has set itself up. Its threshold waits for that, however slow the VM.
// With a shorter period, the exec probes of the pods in flight would take most of a small node's CPU.
func probeOf(slot Slot, kind Choice) *corev1.Probe {
	probe := &corev1.Probe{PeriodSeconds: 4, TimeoutSeconds: 30, FailureThreshold: 300}
	switch kind {
	case tcp:
		probe.TCPSocket = &corev1.TCPSocketAction{Port: intstr.FromInt32(portOf(slot))}
	case http:
		probe.HTTPGet = httpGet(slot)
	case exec:
		probe.Exec = &corev1.ExecAction{Command: []string{"test", "-e", upFile}}
	case fails:
		probe.Exec = &corev1.ExecAction{Command: []string{"false"}}
	default:
		return nil
	}
	return probe
}

func (c *Case) livenessProbe(slot Slot) *corev1.Probe {
	kind := c.chosen[slot][Liveness]
	probe := probeOf(slot, kind)
	if c.checksLiveness(slot) {
		probe.FailureThreshold = 2
	}
	switch kind {
	case exec:
		// It needs nothing of the script.
		probe.Exec.Command = []string{"true"}
	case fails:
		probe.Exec.Command = shell(fmt.Sprintf("[ -e %[1]s ] || { touch %[1]s; exit 1; }", onceFile(slot)))
		probe.FailureThreshold = 1
		probe.TerminationGracePeriodSeconds = new(int64(1))
	default:
	}
	return probe
}

// hookOf touches the file, if it runs a command.
func hookOf(slot Slot, kind Choice, file string) *corev1.LifecycleHandler {
	var command []string
	switch kind {
	case "":
		return nil
	case http:
		return &corev1.LifecycleHandler{HTTPGet: httpGet(slot)}
	case sleeps:
		return &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 1}}
	case slow:
		command = shell("sleep 2; touch " + file)
	case fails:
		command = shell("touch " + file + "; exit 1")
	case hangs:
		command = strings.Fields(sleepForever)
	case missing:
		command = []string{missingCommand}
	default:
		command = []string{"touch", file}
	}
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
}

func actionOf(slot Slot, kind Choice) model.Action {
	// The script may not have come as far as its log or its server yet.
	const setUpTime = model.Duration(time.Minute)
	action := model.Action{Container: slot.String(), Exec: []string{"echo", "alive"}, Want: "alive"}
	switch kind {
	case execFails:
		action.Exec = shell("echo alive >&2; exit 43")
		action.Exit = 43
	case execStdin:
		action = model.Action{Container: action.Container, Exec: []string{"cat"}, WantLines: logLines}
		action.StdinLines = logLines
	case execTTY:
		action.Exec = shell("read -r line; [ -t 1 ] && echo \"got $line\"")
		action.TTY = true
		action.Stdin = "alive\n"
		action.Want = "got alive"
	case execMany:
		action.Exec = shell("sleep 1; echo alive")
		action.Copies = 5
	case execOpen:
		action.Exec = shell("echo alive; exec " + sleepForever)
		action.LeaveOpen = true
	case logs:
		action = model.Action{Container: action.Container, Logs: true, WantLines: logLines, Within: setUpTime}
	case attach:
		action = model.Action{Container: action.Container, Attach: "alive\n", Want: "got alive"}
	case get:
		action = model.Action{Get: fmt.Sprint(portOf(slot), "/up"), Want: "yes", Within: setUpTime}
	default:
	}
	return action
}
