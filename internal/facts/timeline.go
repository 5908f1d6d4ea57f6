package facts

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

const maxSteps = 200

// Timeline is a pod's history in words. A long one loses steps from its middle.
type Timeline struct {
	Steps []model.Step
	// Total counts the steps that were left out too.
	Total int
	// isCurrent is true if the last step describes the observation that is being judged.
	isCurrent bool
}

// mark returns the steps so far, with the last one marked as the offending one. It adds what as
// a step, unless the last one already describes the current observation.
func (p *Pod) mark(what string) Timeline {
	if !p.Timeline.isCurrent {
		p.addStep(what)
	}
	marked := Timeline{Steps: slices.Clone(p.Timeline.Steps), Total: p.Timeline.Total}
	marked.Steps[len(marked.Steps)-1].Offending = true
	return marked
}

func (p *Pod) addStep(what string) {
	t := &p.Timeline
	step := model.Step{What: what}
	if p.Run.Now.IsZero() {
		step.Record = p.Run.records
	} else {
		step.Seconds = p.Run.Now.Sub(p.firstSeen).Round(time.Millisecond).Seconds()
	}
	if len(t.Steps) == maxSteps {
		t.Steps = slices.Delete(t.Steps, maxSteps/4, maxSteps/2)
		t.Steps[maxSteps/4].What = "(steps left out)"
	} else if t.Steps == nil {
		t.Steps = make([]model.Step, 0, 10)
	}
	t.Steps = append(t.Steps, step)
	t.Total++
}

// noteTransition adds what changed between the last two statuses to the timeline.
func (p *Pod) noteTransition() {
	changes := make([]string, 0, 8)
	before := p.Previous
	if before == nil {
		before = &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}}
		changes = append(changes, "created")
		if p.Stage != model.Unscheduled && !p.CreatedBound {
			changes[0] = "first seen"
		}
	}
	if before.Spec.NodeName != p.Latest.Spec.NodeName {
		changes = append(changes, "bound to "+p.Latest.Spec.NodeName)
	}
	if before.DeletionTimestamp == nil && p.Latest.DeletionTimestamp != nil {
		changes = append(changes, "terminating, grace "+strconv.Itoa(int(p.Deletion.Grace.Seconds()))+"s")
	}
	for _, c := range p.Containers {
		if !sameState(c.OldStatus, c.Status) {
			changes = append(changes, c.Spec.Name+" "+DescribeState(c.Status))
		}
	}
	if status := &p.Latest.Status; before.Status.Phase != status.Phase {
		changes = append(changes, "phase "+string(status.Phase)+InBrackets(status.Reason))
	}
	if p.Deletion.Removed {
		changes = append(changes, "gone")
	}
	if len(changes) > 0 {
		p.addStep(strings.Join(changes, "; "))
	}
	p.Timeline.isCurrent = len(changes) > 0
}

func sameState(a, b *corev1.ContainerStatus) bool {
	if a == nil || b == nil {
		return a == b
	}
	if a.Ready != b.Ready || a.RestartCount != b.RestartCount {
		return false
	}
	x := &a.State
	y := &b.State
	switch {
	case x.Terminated != nil && y.Terminated != nil:
		return x.Terminated.ExitCode == y.Terminated.ExitCode && x.Terminated.Reason == y.Terminated.Reason
	case x.Waiting != nil && y.Waiting != nil:
		return x.Waiting.Reason == y.Waiting.Reason
	default:
		return x.Running != nil && y.Running != nil
	}
}

// DescribeState is a status in a few words.
func DescribeState(status *corev1.ContainerStatus) string {
	if status == nil {
		return "has no status"
	}
	text := "waiting"
	switch state := &status.State; {
	case state.Terminated != nil:
		text = "terminated, " + DescribeExit(state.Terminated)
	case state.Running != nil && status.Ready:
		text = "running, ready"
	case state.Running != nil:
		text = "running"
	case state.Waiting != nil:
		text += InBrackets(state.Waiting.Reason)
	}
	if status.RestartCount > 0 {
		text += ", restart " + strconv.Itoa(int(status.RestartCount))
	}
	if end := status.LastTerminationState.Terminated; end != nil {
		text += ", after " + DescribeExit(end)
	}
	return text
}

// DescribeExit is a termination in a few words.
func DescribeExit(end *corev1.ContainerStateTerminated) string {
	return "exit " + strconv.Itoa(int(end.ExitCode)) + InBrackets(end.Reason)
}

// InBrackets returns " (text)", or "" for no text.
func InBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
