package helperpod

import (
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// How long to keep waiting for a pod once the scheduler or the kubelet has reported a problem.
const (
	unschedulableTimeout = 5 * time.Second
	sandboxTimeout       = 20 * time.Second
)

// Hints for StartError.
const (
	UseBusybox = "Pass --image with a busybox"
	FixCommand = "Correct its command or its image"
)

const missingObjectHint = "Pass a --namespace that has what the pod refers to"

// ErrImage is wrapped by the error of a pod whose image cannot be pulled or used.
var ErrImage = errors.New("cannot use its image")

// diagnose returns an error if there is no point in waiting longer. events is nil until they have been read.
func diagnose(p *corev1.Pod, events Events, waited, timeout time.Duration) error {
	blocker := model.ImageOrConfigError(p)
	if strings.HasPrefix(blocker, "CreateContainerConfigError") {
		return hint.Add(errors.New("cannot start: "+blocker), missingObjectHint)
	}
	if blocker != "" {
		return hint.Add(fmt.Errorf("%w: %s", ErrImage, blocker),
			"Pass --image with one that the nodes can pull, or --image-pull-secret. A pod of your own keeps the image that its file names")
	}
	if events == nil {
		return nil
	}
	_, isScalingUp := events["TriggeredScaleUp"]
	for _, condition := range p.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable && !isScalingUp {
			return hint.Add(errors.New("cannot be scheduled: "+condition.Message),
				"Pass --toleration for a taint, or another --node-selector, --node or --runtime-class")
		}
	}
	hasTimedOut := waited > timeout
	if hasTimedOut || waited > sandboxTimeout {
		if err := diagnoseRetries(p, events, hasTimedOut); err != nil {
			return err
		}
	}
	if hasTimedOut {
		return hint.Add(fmt.Errorf("did not run within %s (%s)", timeout, events.describe(p)),
			"Raise --start-timeout if the node is slow. Otherwise see the node's log, or pass --no-canary to have the run judge this")
	}
	return nil
}

// diagnoseRetries looks for the failures that the kubelet retries, which may therefore be transient.
func diagnoseRetries(p *corev1.Pod, events Events, hasTimedOut bool) error {
	event, failed := events["FailedCreatePodSandBox"]
	if failed && (event.Count > 1 || hasTimedOut) {
		return hint.Add(errors.New("gets no sandbox: "+event.Message),
			"Pass a --runtime-class that the nodes can run, or choose the nodes with --node-selector")
	}
	if event := events["FailedMount"]; event.Count > 3 {
		return hint.Add(errors.New("cannot mount a volume: "+event.Message), missingObjectHint)
	}
	for _, status := range allStatuses(p) {
		if message := model.CreateError(&status); message != "" {
			return containerError(status.Name, message, FixCommand)
		}
	}
	return nil
}

// StartError returns an error if a container ended with that reason. commandHint is its hint if the command is to blame.
func StartError(p *corev1.Pod, commandHint string) error {
	for _, status := range allStatuses(p) {
		terminated := status.State.Terminated
		if terminated == nil {
			terminated = status.LastTerminationState.Terminated
		}
		if terminated != nil && terminated.Reason == "StartError" {
			return containerError(status.Name, terminated.Message, commandHint)
		}
	}
	return nil
}

// containerError blames the pod only if the runtime's message does.
func containerError(container, message, commandHint string) error {
	const investigate = "see the node's log, or pass --no-canary to have the run judge this"
	err := fmt.Errorf("could not start its container %s: %s", container, message)
	switch runtimes.Any.CauseOfStartError(message) {
	case runtimes.BadCommand:
		return hint.Add(err, commandHint)
	case runtimes.BrokenLink:
		return hint.Add(err, "The connection to the shim or kata-agent failed: "+investigate)
	case runtimes.TimedOut:
		return hint.Add(err, "The runtime timed out, as it does when a pull in the guest takes too long: "+investigate)
	default:
		return hint.Add(err, "The cause is either the pod or the runtime: try --runtime-class none, "+investigate)
	}
}
