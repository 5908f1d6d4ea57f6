package runtimes

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Isolation says where a RuntimeClass runs its pods.
type Isolation int

// The kinds of isolation.
const (
	UnknownIsolation Isolation = iota
	Host
	VM
)

// Stack is the profiles that may apply to a container. What is not known rules none out.
type Stack struct {
	containerID string
	isolation   Isolation
}

// Any is the stack of a container of which nothing is known.
var Any Stack

// Of returns the stack of a container, by its id and its class's isolation.
func Of(containerID string, isolation Isolation) Stack { return Stack{containerID, isolation} }

func (s Stack) includes(p *Profile) bool {
	if p.idScheme == "" {
		return s.isolation == UnknownIsolation || s.isolation == p.isolation
	}
	isOfOther := func(other *Profile) bool {
		return other != p && other.idScheme != "" && strings.HasPrefix(s.containerID, other.idScheme)
	}
	return !slices.ContainsFunc(profiles, isOfOther)
}

func (s Stack) hasExit(exit Exit, known func(*Profile) *Exit) bool {
	return slices.ContainsFunc(profiles, func(p *Profile) bool { return known(p) != nil && *known(p) == exit && s.includes(p) })
}

func (s Stack) matches(message string, known func(*Profile) *regexp.Regexp) bool {
	message = WithoutBacktrace(message)
	return slices.ContainsFunc(profiles, func(p *Profile) bool { return known(p) != nil && s.includes(p) && known(p).MatchString(message) })
}

// IsDeadSandbox reports whether the runtime gives this exit to the containers of a sandbox that has died.
func (s Stack) IsDeadSandbox(exit Exit) bool {
	return s.hasExit(exit, func(p *Profile) *Exit { return p.deadSandbox })
}

// IsLostExit reports whether the runtime makes this exit up, as it recovers from its own restart.
func (s Stack) IsLostExit(exit Exit) bool {
	return s.hasExit(exit, func(p *Profile) *Exit { return p.lostExit })
}

// IsSignalledInit reports whether the runtime's own init process ends so when it gets SIGTERM.
func (s Stack) IsSignalledInit(exit Exit) bool {
	return s.hasExit(exit, func(p *Profile) *Exit { return p.signalledInit })
}

// NamesDeadShim reports whether an error says that the shim or the agent has died.
func (s Stack) NamesDeadShim(message string) bool {
	return s.matches(message, func(p *Profile) *regexp.Regexp { return p.deadShim })
}

var (
	// These are the words of Go, gRPC and Linux, so any runtime can have them.
	cancelled  = regexp.MustCompile(`context cancell?ed`)
	brokenLink = regexp.MustCompile(`(?i)ttrpc|closed|connection re(set|fused)|broken pipe|\bEOF\b|dead agent`)
	timedOut   = regexp.MustCompile(`(?i)deadline ?exceeded|timed out|\btimeout\b`)
)

// NamesCancelledStart reports whether an error says that the kubelet cancelled the start, as it does when it
// stops or hears of a delete.
func (s Stack) NamesCancelledStart(message string) bool {
	return cancelled.MatchString(message) || s.matches(message, func(p *Profile) *regexp.Regexp { return p.cancelledStart })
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

// CauseOfStartError reads a runtime's message. A command comes first, since its name can hold any word.
func (s Stack) CauseOfStartError(message string) StartCause {
	message = WithoutBacktrace(message)
	switch {
	case s.matches(message, func(p *Profile) *regexp.Regexp { return p.badCommand }):
		return BadCommand
	case timedOut.MatchString(message):
		return TimedOut
	case brokenLink.MatchString(message):
		return BrokenLink
	default:
		return UnknownCause
	}
}

var badMount = regexp.MustCompile(`(?i)not a directory|ENOTDIR`)

// NamesBadSpec reports whether a failed start is about the container's own command, user or mount point.
func (s Stack) NamesBadSpec(message string) bool {
	cause := s.CauseOfStartError(message)
	return cause == BadCommand || cause == UnknownCause && badMount.MatchString(WithoutBacktrace(message))
}

// networkSetup is containerd's and CRI-O's error for a CNI plugin that failed.
var networkSetup = regexp.MustCompile(`failed to (setup network for sandbox|create pod network sandbox)`)

// NamesNetworkSetup reports whether a sandbox failed before its runtime was asked.
func NamesNetworkSetup(message string) bool { return networkSetup.MatchString(message) }

// NamesBrokenLink reports whether a failed start is about the way to the shim or the agent, and so not about the pod.
func (s Stack) NamesBrokenLink(message string) bool {
	cause := s.CauseOfStartError(message)
	return cause == BrokenLink || cause == TimedOut
}

// BrokenLinkKeyword returns the words by which a message names a timeout or a broken link, or "".
func BrokenLinkKeyword(message string) string {
	message = WithoutBacktrace(message)
	return cmp.Or(timedOut.FindString(message), brokenLink.FindString(message))
}

// WithoutBacktrace cuts a stack trace off an error.
func WithoutBacktrace(message string) string {
	for _, p := range profiles {
		if p.backtrace == "" {
			continue
		}
		if cause, _, found := strings.Cut(message, p.backtrace); found {
			return strings.TrimSpace(cause)
		}
	}
	return message
}
