package verify

import (
	"fmt"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// neverStartedContainer returns a container that the runtime failed to start, and the runtime's message, if no
// container of that spec has ever started.
func neverStartedContainer(s *symptom) (*facts.Container, string) {
	for _, c := range s.pod.Containers {
		message := model.CreateError(c.Status)
		if end := c.FindTermination(facts.FailedToStart); end != nil {
			message = end.Reason + withMessage(end)
		}
		isSuspect := s.container == nil || s.container == c && facts.FailedToStart(s.end)
		if isSuspect && message != "" && !c.History.Started && !c.IsRefused() && c.Role != facts.Ephemeral {
			return c, message
		}
	}
	return nil, ""
}

// describeBadCommand needs the runtime's message to say that the command cannot be run.
func describeBadCommand(s *symptom) string {
	c, message := neverStartedContainer(s)
	if c == nil || c.Runtime().CauseOfStartError(message) != runtimes.BadCommand {
		return ""
	}
	return fmt.Sprintf("the command of container %s does not start: %s", c.Spec.Name, message)
}

// describeUnknownCause skips a scenario's own container, which is known to work.
func describeUnknownCause(s *symptom) string {
	c, message := neverStartedContainer(s)
	if c == nil || c.Runtime().CauseOfStartError(message) != runtimes.UnknownCause || c.KnowsExit() && !c.Pod.FromTemplate {
		return ""
	}
	return fmt.Sprintf("container %s: %s", c.Spec.Name, message)
}

// awaitsStartOfSpec gives another pod of the same spec one start timeout to show that the spec can start.
func awaitsStartOfSpec(s *symptom) bool {
	run := s.pod.Run
	if s.container == nil || run.Over || run.Now.Sub(s.at) > time.Duration(run.Config.StartTimeout) {
		return false
	}
	return describeBadCommand(s) != "" || describeUnknownCause(s) != ""
}

func badCommand(s *symptom) string { return textIf(!awaitsStartOfSpec(s), describeBadCommand(s)) }

func neverStarted(s *symptom) string { return textIf(!awaitsStartOfSpec(s), describeUnknownCause(s)) }
