package verify

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

var _ = register(exitRules,
	Rule{
		// An explanation raises this one.
		Name:     "start-interrupted",
		Severity: model.Warning,
		Reports:  []string{k8s + "#131605"},
		Expected: "A container either starts, or is never created.",
		Summary:  "A container's start was cut short.",
		Cause:    "A delete, or a restart of the kubelet or the runtime, raced the start. Healthy runtimes do this now and then.",
		checks:   checks{exposed: anyContainer((*facts.Container).HasExited)},
	},
	Rule{
		Name:     "false-success",
		Needs:    needsExit,
		Reports:  []string{kata + "#4419"},
		Expected: "A container reports the code that its process really ended with. This one cannot exit 0.",
		Summary:  "A container that cannot exit 0 was reported as a success.",
		Cause:    "The shim lost the real exit and reported 0. Kata once did this when the VM had died.",
		Signal:   SignalExitCode,
		Headline: true,
		checks: checks{
			check:   eachContainer(falseSuccess),
			timed:   true,
			exposed: anyContainer(mustReportFailure),
		},
	},
	Rule{
		Name:     "raw-signal-exit",
		Needs:    "a container that was killed after it had started",
		Reports:  []string{kata + "#9776", kata + "#13251"},
		Expected: "A container that is killed by a signal reports 128 plus the signal's number: 137 for SIGKILL, 143 for SIGTERM.",
		Summary:  "A killed container reported the bare signal number, 9 or 15, where 137 or 143 is due.",
		Cause:    "Kata's agent did this up to 3.31.",
		Signal:   SignalExitCode,
		Headline: true,
		checks:   checks{check: exitCheck(rawSignalExit, describeRawSignal), exposed: anyContainer(wasKilled)},
	},
	Rule{
		Name:     "unexpected-exit",
		Needs:    needsExit,
		Reports:  []string{"cri-o/cri-o#9840"},
		Expected: "A container ends with its own exit code, or with 137 or 143 if it is killed after a delete.",
		Summary:  "A container ended with a code that is neither its own nor that of a kill, or died with its sandbox.",
		Cause:    "The runtime failed while the container was starting or running. On Kata, 255 points to a dead VM.",
		Signal:   SignalExitCode,
		Headline: true,
		mayWarn:  true,
		checks:   checks{check: unexpectedExitCandidates, exposed: anyContainer(hasCheckableExit)},
	},
	Rule{
		Name:     "ambiguous-exit",
		Severity: model.Warning,
		Needs:    "a container with no known exit that ended for good",
		Expected: "A container's exit code tells its own end from the death of its VM.",
		Summary:  "A container with no known exit ended with 255, and its pod gets no new sandbox that would show why.",
		Cause:    "Its VM died, or the program gave that code. --expect-exit says which codes are the program's.",
		checks:   checks{check: containerCheck(ambiguousExit), exposed: anyContainer(endedWithUnknownExit)},
	},
	Rule{
		Name:     "grace-ignored",
		Needs:    needsScenario,
		Reports:  []string{kata + "#4250"},
		Expected: "A deleted pod's container gets SIGTERM, and its grace period to handle it, and so ends with its handler's code.",
		Summary:  "A container was killed though its SIGTERM handler was in place.",
		Cause:    "The runtime turned SIGTERM into SIGKILL, or never delivered it.",
		Signal:   SignalCurrentExit,
		checks: checks{
			check:   containerCheck(graceIgnored),
			exposed: anyContainer(func(c *facts.Container) bool { return c.Pod.IsDeleted() && c.HadTermHandler() }),
		},
	},
)

// deadShimOnCreate converts CRI-O's CreateContainerError for a dead shim into the StartError that containerd
// reports. The kubelet retries, so this status may be the only trace of it.
func deadShimOnCreate(c *facts.Container) *facts.Termination {
	if c.Runtime().NamesDeadShim(model.CreateError(c.Status)) {
		return &facts.Termination{ExitCode: signalBase, Reason: "StartError", Message: c.Status.State.Waiting.Message}
	}
	return nil
}

func unexpectedExitCandidates(p *facts.Pod) []candidate {
	found := exitCheck(unexpectedExit, describeUnexpectedExit)(p)
	for i, exit := range found {
		if classifyCode(exit.container, exit.end) == legalExit {
			found[i].diedWithSandbox = true
			found[i].detail = "its sandbox died, and " + exit.detail
		}
	}
	for _, c := range p.Containers {
		// containerd shows both forms of one failure.
		if end := deadShimOnCreate(c); end != nil && c.FindTermination(facts.FailedToStart) == nil {
			detail := "it could not be started: " + runtimeError(model.CreateError(c.Status))
			found = append(found, candidate{detail: detail, container: c, end: end})
		}
		if end := c.FindTermination(facts.IsStatusUnknown); end != nil && isLostInRestart(c) {
			detail := "it should have kept running through a restart, and is " + facts.DescribeState(c.Status)
			found = append(found, candidate{detail: detail, container: c, end: end, mustSurvive: true})
		}
	}
	return found
}

// isLostInRestart reports whether a container that nobody stopped went missing right after podchurn restarted a daemon.
func isLostInRestart(c *facts.Container) bool {
	p := c.Pod
	if !c.IsLost() || !c.Expect.Exit.IsNever() || c.MayBeSignalled() || p.Host == nil {
		return false
	}
	return p.Host.PlannedRestart(p.Run.Now.Add(-recoveryTime), p.Run.Now, model.Daemons...).Text != ""
}

// exitCheck makes a check that raises each exit of one kind.
func exitCheck(kind exitKind, describe func(*facts.Termination) string) func(*facts.Pod) []candidate {
	return func(p *facts.Pod) (found []candidate) {
		for _, c := range p.Containers {
			previous, current := c.Terminations()
			for _, end := range [...]*facts.Termination{previous, current} {
				if end != nil && classify(c, end) == kind {
					found = append(found, candidate{detail: describe(end), container: c, end: end})
				}
			}
		}
		return found
	}
}

func cannotSucceed(c *facts.Container) bool {
	if c.MayBeSignalled() {
		return c.KnowsExitOnTerm() && !isOwnCode(c, 0)
	}
	return c.KnowsExit() && !isOwnCode(c, 0)
}

// mustReportFailure reports whether the container has ended, and exit 0 would be wrong for it.
func mustReportFailure(c *facts.Container) bool {
	if cannotSucceed(c) && (c.HasExited() || endedOnNode(c.Pod)) {
		return true
	}
	return c.FindTermination(c.EndedByFault) != nil && !isOwnCode(c, 0)
}

// hasCheckableExit reports whether the container's exit can be compared with a known one, or is wrong for any program.
func hasCheckableExit(c *facts.Container) bool {
	isKnown := c.KnowsExit() || c.KnowsExitOnTerm()
	return isKnown && c.HasExited() || deadShimOnCreate(c) != nil || findExit(c, unexpectedExit) != nil || isLostInRestart(c)
}

// findExit returns the container's first termination of that kind, or nil.
func findExit(c *facts.Container, kind exitKind) *facts.Termination {
	return c.FindTermination(func(end *facts.Termination) bool { return classify(c, end) == kind })
}

func wasKilled(c *facts.Container) bool {
	return (c.KnowsExit() || c.Pod.IsDeleted()) && c.FindTermination(func(end *facts.Termination) bool {
		return facts.RanAndEnded(end) && (isKillCode(end.ExitCode) || classify(c, end) == rawSignalExit)
	}) != nil
}

func falseSuccess(c *facts.Container) candidate {
	if end := findExit(c, falseSuccessExit); end != nil {
		return candidate{detail: "it reported exit code 0, which it cannot give", end: end}
	}
	// An exit 0 that the status shows has been judged as an exit.
	showsZero := c.FindTermination(func(end *facts.Termination) bool { return end.ExitCode == 0 && facts.RanAndEnded(end) }) != nil
	decidesPhase := c.Role == facts.Regular || c.Role == facts.PlainInit
	if c.Pod.Latest.Status.Phase == corev1.PodSucceeded && decidesPhase && c.KnowsExit() && cannotSucceed(c) && !showsZero {
		return candidate{detail: "the pod Succeeded, though the container cannot exit 0"}
	}
	return candidate{}
}

func describeRawSignal(end *facts.Termination) string {
	return fmt.Sprintf("it reported exit code %d where %d is due", end.ExitCode, signalBase+end.ExitCode)
}

func describeUnexpectedExit(end *facts.Termination) string {
	detail := "it ended with " + facts.DescribeExit(end) + withMessage(end)
	if end.ExitCode == runtimes.DeadVMCode {
		detail += ". On Kata, 255 points to a dead VM"
	}
	return detail
}

func withMessage(end *facts.Termination) string {
	if end.Message == "" {
		return ""
	}
	return ": " + runtimeError(end.Message)
}

func endedWithUnknownExit(c *facts.Container) bool {
	_, end := c.Terminations()
	return facts.RanAndEnded(end) && !c.KnowsExit() && !c.MayRestart(end.ExitCode) && !c.MayBeSignalled() && !c.Pod.Fault.MayHaveHit()
}

func ambiguousExit(c *facts.Container) string {
	_, end := c.Terminations()
	if !endedWithUnknownExit(c) || !c.MayBeDeadSandbox(end) || classify(c, end) != legalExit {
		return ""
	}
	return "it ended with " + facts.DescribeExit(end) + ", which on Kata can be a dead VM"
}

func graceIgnored(c *facts.Container) string {
	_, end := c.Terminations()
	if !c.HadTermHandler() || !facts.RanAndEnded(end) || !isKillCode(end.ExitCode) || end.ExitCode == *c.Expect.ExitOnTerm {
		return ""
	}
	return fmt.Sprintf("it was killed with %s, though its SIGTERM handler exits %d within the grace period of %s",
		facts.DescribeExit(end), *c.Expect.ExitOnTerm, c.Pod.Deletion.Grace)
}
