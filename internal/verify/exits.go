package verify

import (
	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// exitKind is what an exit means for its container. Each exit has exactly
// one, so the rules that it feeds never overlap.
type exitKind int

const (
	legalExit exitKind = iota
	falseSuccessExit
	rawSignalExit
	unexpectedExit
)

const (
	sigkill = 9
	sigterm = 15
	// signalBase plus the signal's number is the exit code of a process that a signal killed.
	signalBase = 128
)

func isKillCode(code int32) bool { return code == signalBase+sigkill || code == signalBase+sigterm }

func isCode(expected *int32, code int32) bool { return expected != nil && *expected == code }

func isOwnCode(c *facts.Container, code int32) bool {
	e := &c.Expect
	if e.Exit.Has(code) || isCode(e.ExitOnFailedCheck, code) || e.Report != "" && model.IsReportCode(code) {
		return true
	}
	return (isCode(e.ExitOnTerm, code) || isCode(e.ExitOnFailedShutdown, code)) && c.MayBeSignalled()
}

// mayExitOnTermWith reports whether the program may end with this code when it gets SIGTERM.
func mayExitOnTermWith(c *facts.Container, code int32) bool {
	return !c.KnowsExitOnTerm() || isCode(c.Expect.ExitOnTerm, code)
}

func classify(c *facts.Container, end *facts.Termination) exitKind {
	kind := classifyCode(c, end)
	// Such a container can have finished its work a moment before its sandbox died.
	finished := end.ExitCode == 0 && (c.Role == facts.PlainInit || isOwnCode(c, 0))
	if kind == legalExit && facts.RanAndEnded(end) && c.DiedWithSandbox(end) && !finished {
		return unexpectedExit
	}
	return kind
}

// classifyCode judges an exit by what is known of the program, whatever became of its sandbox.
func classifyCode(c *facts.Container, end *facts.Termination) exitKind {
	code := end.ExitCode
	switch {
	case facts.IsStatusUnknown(end) || end.Reason == "RestartingAllContainers":
		// The kubelet synthesised it.
		return legalExit
	case facts.FailedToStart(end) && c.IsRefusal(end.Message):
		return legalExit
	case facts.FailedToStart(end) && c.Role == facts.Ephemeral && !c.Runtime().NamesBrokenLink(end.Message):
		// Whoever debugs a pod can name any command, and a target that has ended.
		return legalExit
	case facts.FailedToStart(end):
		return unexpectedExit
	case isOwnCode(c, code):
		return legalExit
	case facts.IsLostExit(end) && (c.KnowsExit() || c.Pod.Run.IsOwnRun || !facts.RanAndEnded(end)):
		// No program exits with that reason. In a saved stream, the cause may be a reboot of the node.
		return unexpectedExit
	case code == 0 && c.EndedByFault(end) && (c.KnowsExit() || !c.HasEndedByItselfWith(0)):
		return falseSuccessExit
	case code == 0 && c.Role == facts.PlainInit && end.StartedAt.IsZero() && !c.Pod.KubeletBefore(36):
		// From 1.36 the kubelet synthesises this for an init container that it cannot find.
		return legalExit
	case c.MayBeSignalled():
		return classifyStop(c, end)
	case c.KnowsExit():
		return classifyDeath(c, end)
	default:
		return legalExit
	}
}

// classifyStop judges the end of a container that the kubelet had a reason to stop.
func classifyStop(c *facts.Container, end *facts.Termination) exitKind {
	code := end.ExitCode
	switch {
	case isKillCode(code):
		return legalExit
	case !c.KnowsExitOnTerm() && code == sigkill && (c.KnowsExit() || endedAfterDelete(c, end)):
		// Few programs exit 9 on SIGTERM, and Kata reported it for years. Control pods tell which it is.
		return rawSignalExit
	case !c.KnowsExitOnTerm() && code == 0 && c.KnowsExit() && !facts.RanAndEnded(end):
		return falseSuccessExit
	case !c.KnowsExitOnTerm():
		return legalExit
	case !c.KnowsExit() && (c.HasEndedByItselfWith(code) || !endedJustNow(c, end)):
		return legalExit
	case code == 0:
		return falseSuccessExit
	case code == sigkill || code == sigterm:
		return rawSignalExit
	default:
		return unexpectedExit
	}
}

// classifyDeath judges an exit code that is not the program's own, where the kubelet had no visible reason to stop it.
func classifyDeath(c *facts.Container, end *facts.Termination) exitKind {
	code := end.ExitCode
	mayHaveBeenStopped := c.HasKillingProbe() || c.Pod.Disruption != ""
	switch {
	case mayHaveBeenStopped && mayExitOnTermWith(c, code) && code != sigkill && facts.RanAndEnded(end):
		// The code is correct if a probe or an eviction did stop it, which an explanation has to show.
		return unexpectedExit
	case code == 0:
		return falseSuccessExit
	case (code == sigkill || code == sigterm) && (mayHaveBeenStopped || c.Expect.Exit.Has(signalBase+code)):
		return rawSignalExit
	default:
		return unexpectedExit
	}
}

// endedJustNow reports whether this status is the first to show the end.
func endedJustNow(c *facts.Container, end *facts.Termination) bool {
	_, current := c.Terminations()
	wasRunning := c.Past.Exit == nil || c.OldStatus != nil && c.OldStatus.State.Running != nil
	return end == current && wasRunning && facts.RanAndEnded(end)
}

// endedAfterDelete reports whether a termination first showed after its pod's delete. The grace period need not
// have passed: kata-agent kills a process that has no SIGTERM handler at once.
func endedAfterDelete(c *facts.Container, end *facts.Termination) bool {
	return c.Pod.Deletion.Grace > 0 && endedJustNow(c, end)
}
