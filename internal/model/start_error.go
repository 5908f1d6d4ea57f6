package model

import (
	"cmp"
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

// CreateError returns the runtime's words for a container that it could not create or start, and
// that the kubelet leaves waiting. That is how CRI-O shows what containerd calls a StartError.
func CreateError(status *corev1.ContainerStatus) string {
	if status == nil || status.State.Waiting == nil {
		return ""
	}
	waiting := status.State.Waiting
	if waiting.Reason != "CreateContainerError" && waiting.Reason != "RunContainerError" {
		return ""
	}
	return waiting.Reason + ": " + waiting.Message
}

// StartCause is what a runtime's message blames for a container that did not start.
type StartCause int

// The causes.
const (
	UnknownCause StartCause = iota
	// BadCommand means that the image lacks the command or the user, or that the command cannot be executed.
	BadCommand
	// BrokenLink means that the connection to the shim or kata-agent failed.
	BrokenLink
	// TimedOut means that a call to the runtime did, such as for a pull in the guest.
	TimedOut
)

var (
	// These are the words of runc, crun, kata-agent and containerd.
	badCommand = regexp.MustCompile(`(?i)\bexec: \\*"|executable file .*not found|exec format error|exec container process|` +
		`the file .* was not found|no command specified|unable to find user|no users found`)
	brokenLink = regexp.MustCompile(`(?i)ttrpc|closed|connection re(set|fused)|broken pipe|\bEOF\b|dead agent`)
	timedOut   = regexp.MustCompile(`(?i)deadline ?exceeded|timed out|\btimeout\b`)
)

// CauseOfStartError reads a runtime's message. A command comes first, since its name can hold any word.
func CauseOfStartError(message string) StartCause {
	switch {
	case badCommand.MatchString(message):
		return BadCommand
	case timedOut.MatchString(message):
		return TimedOut
	case brokenLink.MatchString(message):
		return BrokenLink
	default:
		return UnknownCause
	}
}

// NamesBrokenLink reports whether a failed start is about the way to the shim or the agent, and so not about the pod.
func NamesBrokenLink(message string) bool {
	cause := CauseOfStartError(message)
	return cause == BrokenLink || cause == TimedOut
}

// BrokenLinkKeyword returns the words by which a message names a time-out or a broken link, or "".
func BrokenLinkKeyword(message string) string {
	return cmp.Or(timedOut.FindString(message), brokenLink.FindString(message))
}
