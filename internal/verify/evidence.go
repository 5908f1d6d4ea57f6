package verify

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// EvidencePerRule is how many findings of a rule keep their evidence. The rest are only
// counted, so that a runtime that fails every pod fills neither memory nor disk.
const EvidencePerRule = 20

const (
	maxSteps  = 200
	maxEvents = 20
	// documentAfter bounds what a killed run loses by waiting for a timeline to end.
	documentAfter = 10 * time.Second
)

// evidence is what a finding would show of a pod.
type evidence struct {
	timeline []model.Step
	// noted says that the last step tells of the observation that is being judged.
	noted      bool
	events     []model.Event
	eventsLost bool
	drafts     []draft
}

// draft is a finding that waits for the rest of its pod's timeline.
type draft struct {
	finding model.Finding
	step    int
	at      time.Time
}

func (t *tracked) note(what string) {
	step := model.Step{What: what}
	if t.judge.now.IsZero() {
		step.Record = t.judge.records
	} else {
		step.Seconds = t.judge.now.Sub(t.firstSeen).Round(time.Millisecond).Seconds()
	}
	if len(t.timeline) == maxSteps {
		t.judge.document(t)
		t.timeline = slices.Delete(t.timeline, maxSteps/4, maxSteps/2)
		t.timeline[maxSteps/4].What = "(steps left out)"
	}
	if t.timeline == nil {
		t.timeline = make([]model.Step, 0, 10)
	}
	t.timeline = append(t.timeline, step)
}

// addEvent keeps the latest Events, and with them at least one of each reason.
func (t *tracked) addEvent(e model.Event) {
	e.Pod = ""
	repeats := func(old model.Event) bool {
		return old.Reason == e.Reason && (old.Message == e.Message || len(t.events) >= maxEvents)
	}
	if i := slices.IndexFunc(t.events, repeats); i >= 0 {
		t.events[i] = e
	} else if len(t.events) < 2*maxEvents {
		t.events = append(t.events, e)
	}
}

func (t *tracked) event(reasons ...string) *model.Event {
	for i := range t.events {
		if slices.Contains(reasons, t.events[i].Reason) {
			return &t.events[i]
		}
	}
	return nil
}

// noteTransition adds what changed between the last two statuses to the timeline.
func (t *tracked) noteTransition() {
	changes := make([]string, 0, 8)
	before := t.before
	if before == nil {
		before = &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}}
		changes = append(changes, "created")
		if t.Stage != model.Unscheduled && !t.bornBound {
			changes[0] = "first seen"
		}
	}
	if before.Spec.NodeName != t.last.Spec.NodeName {
		changes = append(changes, "bound to "+t.last.Spec.NodeName)
	}
	if before.DeletionTimestamp == nil && t.last.DeletionTimestamp != nil {
		changes = append(changes, "terminating, grace "+strconv.FormatInt(*t.firstGrace, 10)+"s")
	}
	for i := range t.containers {
		if c := &t.containers[i]; !sameState(c.was, c.now) {
			changes = append(changes, c.name+" "+describeState(c.now))
		}
	}
	if status := &t.last.Status; before.Status.Phase != status.Phase {
		changes = append(changes, "phase "+string(status.Phase)+inBrackets(status.Reason))
	}
	if t.removed {
		changes = append(changes, "gone")
	}
	if len(changes) > 0 {
		t.note(strings.Join(changes, "; "))
	}
	t.noted = len(changes) > 0
}

func sameState(a, b *corev1.ContainerStatus) bool {
	if a == nil || b == nil {
		return a == b
	}
	if a.Ready != b.Ready || a.RestartCount != b.RestartCount {
		return false
	}
	switch x, y := &a.State, &b.State; {
	case x.Terminated != nil && y.Terminated != nil:
		return x.Terminated.ExitCode == y.Terminated.ExitCode && x.Terminated.Reason == y.Terminated.Reason
	case x.Waiting != nil && y.Waiting != nil:
		return x.Waiting.Reason == y.Waiting.Reason
	default:
		return x.Running != nil && y.Running != nil
	}
}

func describeState(status *corev1.ContainerStatus) string {
	if status == nil {
		return "has no status"
	}
	text := "waiting"
	switch state := &status.State; {
	case state.Terminated != nil:
		text = "terminated, " + describeExit(state.Terminated)
	case state.Running != nil && status.Ready:
		text = "running, ready"
	case state.Running != nil:
		text = "running"
	case state.Waiting != nil:
		text += inBrackets(state.Waiting.Reason)
	}
	if status.RestartCount > 0 {
		text += ", restart " + strconv.Itoa(int(status.RestartCount))
	}
	if end := lastEnd(status); end != nil {
		text += ", after " + describeExit(end)
	}
	return text
}

func describeExit(end *corev1.ContainerStateTerminated) string {
	return "exit " + strconv.Itoa(int(end.ExitCode)) + inBrackets(end.Reason)
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// draft starts a finding that marks the latest step.
func (j *Judge) draft(t *tracked, finding model.Finding) {
	if j.documented[finding.Rule] >= EvidencePerRule {
		return
	}
	j.documented[finding.Rule]++
	if !t.noted {
		t.note(finding.Detail)
	}
	finding.Pod, finding.UID, finding.Node, finding.Scenario = t.Name, t.UID, t.Node, t.Scenario
	finding.Status, finding.Simulated = &t.last.Status, j.terms.Simulated
	finding.Time = j.now.UTC()
	if j.now.IsZero() {
		finding.Time = latestTimestamp(t.last).UTC()
	}
	t.drafts = append(t.drafts, draft{finding: finding, step: len(t.timeline) - 1, at: j.now})
}

func (j *Judge) document(t *tracked) {
	for _, d := range t.drafts {
		d.finding.Timeline, d.finding.Events = slices.Clone(t.timeline), slices.Clone(t.events)
		d.finding.Timeline[d.step].Offending = true
		j.listener.Documented(d.finding)
	}
	t.drafts = nil
}

// latestTimestamp dates a status from a stream that has no times of its own.
func latestTimestamp(p *corev1.Pod) time.Time {
	latest := p.CreationTimestamp.Time
	for _, c := range p.Status.Conditions {
		if c.LastTransitionTime.After(latest) {
			latest = c.LastTransitionTime.Time
		}
	}
	return latest
}
