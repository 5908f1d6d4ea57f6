package verify

import (
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// exitClass is what an exit means for a container whose behaviour is known. Each exit has
// exactly one, so the rules in this file never overlap.
type exitClass int

const (
	legalExit exitClass = iota
	falseSuccessExit
	rawSignalExit
	unexpectedExit
	interruptedStart
)

const (
	sigkill, sigterm = 9, 15
	signalBase       = 128
)

var cancelledCall = regexp.MustCompile(`(?i)cancell?ed|closed|closing|connection re(set|fused)|broken pipe|\bEOF\b`)

func isKillCode(code int32) bool { return code == signalBase+sigkill || code == signalBase+sigterm }

func (c *container) knowsExit() bool { return c.expect.Exit != nil || c.expect.Report != "" }

func (c *container) isOwnCode(t *tracked, code int32) bool {
	e := &c.expect
	return e.Exit.Has(code) ||
		e.Report != "" && model.IsReportCode(code) ||
		e.ExitOnFailedCheck != nil && *e.ExitOnFailedCheck == code ||
		e.ExitOnTerm != nil && *e.ExitOnTerm == code && c.mayBeSignalled(t)
}

// mayBeSignalled reports whether the kubelet has a reason to stop the container.
func (c *container) mayBeSignalled(t *tracked) bool {
	othersAreDone := c.role == sidecar && !t.anyContainer(func(other *container) bool {
		return other.role == regular && other.isRunning()
	})
	return t.isDeleted() || c.spec.LivenessProbe != nil || c.spec.StartupProbe != nil || othersAreDone ||
		t.last.Status.Reason == "DeadlineExceeded"
}

func (c *container) classify(t *tracked, end *corev1.ContainerStateTerminated) exitClass {
	switch code := end.ExitCode; {
	case isUnknown(end):
		return legalExit
	case failedToStart(end):
		if t.isDeleted() && code == signalBase || end.Reason == "StartError" && cancelledCall.MatchString(end.Message) {
			return interruptedStart
		}
		return unexpectedExit
	case isForgotten(end) && !ranAndEnded(end), c.isOwnCode(t, code) && t.startWasForgotten(end):
		return interruptedStart
	case c.isOwnCode(t, code):
		return legalExit
	case code == 0:
		// From 1.36 the kubelet makes this up for an init container that it cannot find.
		if c.role == plainInit && end.StartedAt.IsZero() && !t.kubeletBefore(36) {
			return legalExit
		}
		return falseSuccessExit
	case (code == sigkill || code == sigterm) && (c.mayBeSignalled(t) || c.expect.Exit.Has(signalBase+code)):
		return rawSignalExit
	case isKillCode(code) && c.mayBeSignalled(t):
		return legalExit
	case code == 2 && t.isDeleted() && end.Reason == "Error" && end.Message == "":
		// The signal reached runc's own init, a Go program, before it became the workload.
		return interruptedStart
	default:
		return unexpectedExit
	}
}

// exitOfClass returns the container's exit of that class, if it shows one.
func (c *container) exitOfClass(t *tracked, class exitClass) *corev1.ContainerStateTerminated {
	for _, end := range c.ends() {
		if end != nil && c.knowsExit() && c.classify(t, end) == class {
			return end
		}
	}
	return nil
}

func (c *container) cannotSucceed(t *tracked) bool { return c.knowsExit() && !c.isOwnCode(t, 0) }

func falseSuccess(t *tracked, c *container) string {
	if c.exitOfClass(t, falseSuccessExit) != nil {
		return "it reported exit code 0, which it cannot give"
	}
	if t.last.Status.Phase == corev1.PodSucceeded && c.role != sidecar && c.cannotSucceed(t) {
		return "the pod Succeeded, though the container cannot exit 0"
	}
	return ""
}

func rawSignal(t *tracked, c *container) string {
	if end := c.exitOfClass(t, rawSignalExit); end != nil {
		return fmt.Sprintf("it reported exit code %d where %d is due", end.ExitCode, signalBase+end.ExitCode)
	}
	return ""
}

func unexpected(t *tracked, c *container) string {
	end := c.exitOfClass(t, unexpectedExit)
	if end == nil {
		return ""
	}
	detail := "it ended with " + describeExit(end) + withMessage(end)
	if end.ExitCode == 255 {
		detail += ". On Kata, 255 points to a dead VM"
	}
	return detail
}

func startInterrupted(t *tracked, c *container) string {
	if end := c.exitOfClass(t, interruptedStart); end != nil {
		return "its start was cut short: " + describeExit(end) + withMessage(end)
	}
	return ""
}

func withMessage(end *corev1.ContainerStateTerminated) string {
	if end.Message == "" {
		return ""
	}
	return fmt.Sprintf(": %.300s", end.Message)
}

func graceIgnored(t *tracked, c *container) string {
	if !t.isDeleted() || !c.hasHandler(t) || c.now == nil {
		return ""
	}
	if end := c.now.State.Terminated; ranAndEnded(end) && isKillCode(end.ExitCode) && end.ExitCode != *c.expect.ExitOnTerm {
		return fmt.Sprintf("it was killed with %s, though its SIGTERM handler exits %d within the grace period of %s",
			describeExit(end), *c.expect.ExitOnTerm, t.grace())
	}
	return ""
}

func runtimeClassMismatch(t *tracked) string {
	want, got := t.judge.terms.RuntimeClass, "none"
	if name := t.last.Spec.RuntimeClassName; name != nil && *name != "" {
		got = *name
	}
	if got != want {
		return fmt.Sprintf("its RuntimeClass is %s, not %s", got, want)
	}
	return ""
}
