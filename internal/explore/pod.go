package explore

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/grammar"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
	"podchurn/internal/signature"
	"podchurn/internal/verify"
)

const (
	// maxPathLength cuts the path of a container that keeps restarting.
	maxPathLength = 8
	lingerTime    = 5 * time.Second
)

// Try is one pod to send.
type Try struct {
	Case grammar.Case
	// Moments is set where the delete is aimed at a transition.
	Moments []Moment
	// Variant is empty for the class under test.
	Variant string
}

// Pod is a try, and what became of it.
type Pod struct {
	Try
	Scenario *scenario.Scenario
	// State is final once the load has ended. It is zero for a pod that was not created.
	State    model.PodState
	Timeline Timeline
	Findings []model.Finding
	// DeleteSentAt is zero if it was never deleted, and MetAtDelete says that it had met its expectations by then.
	DeleteSentAt time.Time
	MetAtDelete  bool
	WasAlone     bool

	// paths has the states that each container went through, by name.
	paths map[string]*path
	// isAbandoned says that it is stuck in Terminating.
	isAbandoned bool
	// isCutShort says that the run deleted it before its time.
	isCutShort bool
	// outcomes has those of the coverage ledger, by rule.
	outcomes map[string]model.RuleOutcome
	other    []Sign
}

type path struct {
	role      string
	states    []string
	latest    corev1.ContainerStatus
	changedAt time.Time
}

func (p *Pod) wasCreated() bool { return p.State.UID != "" }

// wasJudged is false where something other than the runtime got in the way.
func (p *Pod) wasJudged() bool {
	isUndisturbed := p.State.Problem == "" && !p.State.Excused && !p.State.PartlyObserved && !p.isCutShort
	return p.wasCreated() && (p.violates() || isUndisturbed)
}

// wasCheckedFor takes a pod that reached a node as checked under a rule that judges nodes, since those have no outcome by pod.
func (p *Pod) wasCheckedFor(rule string) bool {
	if p.State.FaultedWhile != p.Case.Chaos().While {
		return false
	}
	if verify.UnitOf(rule) != verify.Pods {
		return !p.State.BoundAt.IsZero()
	}
	outcome, isExposed := p.outcomes[rule]
	return isExposed && outcome.IsChecked()
}

func (p *Pod) violates() bool {
	return slices.ContainsFunc(p.Findings, func(f model.Finding) bool { return f.Severity == model.Violation })
}

// FindingOf returns the pod's finding with that rule and message, at any stage, or nil.
func (p *Pod) FindingOf(wanted model.Signature) *model.Finding {
	isWanted := func(s model.Signature) bool { return withoutStage(s) == wanted }
	if i := slices.IndexFunc(p.Findings, func(f model.Finding) bool { return slices.ContainsFunc(f.Signatures, isWanted) }); i >= 0 {
		return &p.Findings[i]
	}
	return nil
}

// ShowedBeforeDelete reports whether the pod had its finding with that signature before its delete was sent.
func (p *Pod) ShowedBeforeDelete(signature model.Signature) bool {
	return p.DeleteSentAt.IsZero() || !p.FindingOf(signature).Time.After(p.DeleteSentAt)
}

// retimed returns the pod's case with its delete when it really came, timed from the last trigger before that.
func (p *Pod) retimed() (grammar.Case, bool) {
	if p.DeleteSentAt.IsZero() {
		return p.Case, false
	}
	return p.Timeline.deleteAt(p.Case, time.Duration(p.sinceBinding(p.DeleteSentAt)))
}

// sameMoments returns other ways to time the pod's delete that keep it where its finding needs it.
func (p *Pod) sameMoments(signature model.Signature) (plans []model.DeletePlan) {
	own := p.Case.Delete()
	foundAt := p.FindingOf(signature).Time
	if p.DeleteSentAt.IsZero() || p.Case.Chaos().Fault != "" {
		return nil
	}
	if own.IsKept() && own.Delay == 0 && !foundAt.After(p.DeleteSentAt) {
		// It may only need the pod to live a little longer.
		plans = append(plans, model.DeletePlan{After: model.AfterSettled, Delay: model.Duration(lingerTime)})
	}
	if foundAt.Before(p.DeleteSentAt) {
		return plans
	}
	if retimed, ok := p.retimed(); ok && retimed.Delete().After != own.After {
		plans = append(plans, retimed.Delete())
	}
	if ranAt, ran := p.Timeline.Triggers[model.AfterRun]; ran && !own.IsKept() && own.After != model.AfterRun {
		plans = append(plans, model.DeletePlan{After: model.AfterRun, Delay: p.sinceBinding(p.DeleteSentAt) - ranAt})
	}
	return plans
}

// withoutStage is the same for a pod whose delete comes at another moment.
func withoutStage(s model.Signature) model.Signature {
	s.Stage = ""
	return s
}

// addFinding replaces an earlier report of the same rule, which had less evidence.
func (p *Pod) addFinding(finding model.Finding) {
	p.Findings = slices.DeleteFunc(p.Findings, func(f model.Finding) bool { return f.Rule == finding.Rule })
	p.Findings = append(p.Findings, finding)
}

func (p *Pod) reached(milestone model.Milestone, state *model.PodState, now time.Time) {
	p.State = *state
	p.isAbandoned = p.isAbandoned || milestone == model.Abandoned
	if milestone == model.DeleteBegun {
		p.DeleteSentAt = now
		p.MetAtDelete = state.Met
		for _, path := range p.paths {
			path.add("delete")
		}
	}
	if trigger, ok := model.TriggerAt[milestone]; ok && p.isLeftAlone() {
		p.Timeline.Triggers[trigger] = p.sinceBinding(now)
	}
	if milestone == model.SandboxUp {
		p.addTransition("sandbox", now)
	}
}

func (p *Pod) isLeftAlone() bool { return !p.State.BoundAt.IsZero() && p.DeleteSentAt.IsZero() }

func (p *Pod) sinceBinding(now time.Time) model.Duration {
	return model.Duration(now.Sub(p.State.BoundAt).Round(time.Millisecond))
}

func (p *Pod) addTransition(what string, now time.Time) {
	transition := Transition{What: what, At: p.sinceBinding(now)}
	if p.isLeftAlone() && !slices.Contains(p.Timeline.Transitions, transition) {
		p.Timeline.Transitions = append(p.Timeline.Transitions, transition)
	}
}

func (p *Pod) statusSeen(object *corev1.Pod, now time.Time) {
	for _, status := range slices.Concat(object.Status.InitContainerStatuses, object.Status.ContainerStatuses) {
		if p.paths[status.Name] == nil {
			p.paths[status.Name] = &path{role: roleOf(object, status.Name), changedAt: now}
		}
		p.follow(p.paths[status.Name], &status, now)
		if waiting := status.State.Waiting; waiting != nil {
			p.addMessage(waiting.Reason, waiting.Message)
		}
		if end := status.State.Terminated; end != nil {
			p.addMessage(end.Reason, end.Message)
		}
	}
}

func roleOf(object *corev1.Pod, name string) string {
	i := slices.IndexFunc(object.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name })
	switch {
	case i < 0:
		return "regular"
	case model.IsSidecar(&object.Spec.InitContainers[i]):
		return "sidecar"
	default:
		return "init"
	}
}

func (p *Pod) follow(path *path, status *corev1.ContainerStatus, now time.Time) {
	state := facts.DescribeState(&corev1.ContainerStatus{State: status.State, Ready: status.Ready})
	if what := transitionOf(&path.latest, status); what != "" {
		p.addTransition(path.role+" "+what, now)
	}
	path.latest = *status
	if !path.add(state) {
		return
	}
	// A time is odd if none has been within a factor of four of it.
	if seconds := uint(now.Sub(path.changedAt).Seconds()); seconds > 0 {
		least := 1 << ((bits.Len(seconds) - 1) &^ 1)
		p.addSign(Sign{Kind: Time, Text: fmt.Sprintf("%s %s after %d s or more", path.role, state, least)})
	}
	path.changedAt = now
}

// transitionOf names the latest thing that has happened to a container between two statuses, or returns "".
func transitionOf(before, after *corev1.ContainerStatus) string {
	isRunning := after.State.Running != nil
	switch {
	case isRunning && after.RestartCount > before.RestartCount:
		return "restart"
	case isRunning && before.State.Running == nil:
		return "start"
	case isRunning && after.Ready && !before.Ready:
		return "ready"
	case after.State.Terminated != nil && before.State.Terminated == nil, !isRunning && before.State.Running != nil:
		return "exit"
	}
	return ""
}

// add reports whether the state is a step of the path.
func (p *path) add(state string) bool {
	last := len(p.states) - 1
	isSame := last >= 0 && p.states[last] == state || last > 0 && p.states[last] == "delete" && p.states[last-1] == state
	if isSame || len(p.states) == maxPathLength {
		return false
	}
	p.states = append(p.states, state)
	return true
}

func (p *Pod) addMessage(reason, message string) {
	if message != "" {
		p.addSign(Sign{Kind: Message, Text: reason + ": " + signature.OfFinding(message, p.State.Name, "", p.State.Node)})
	}
}

func (p *Pod) addSign(sign Sign) {
	if !slices.Contains(p.other, sign) {
		p.other = append(p.other, sign)
	}
}

func (p *Pod) signs() []Sign {
	signs := slices.Clone(p.other)
	for _, name := range slices.Sorted(maps.Keys(p.paths)) {
		path := p.paths[name]
		signs = append(signs, Sign{Kind: Path, Text: path.role + ": " + strings.Join(path.states, " > ")})
	}
	return signs
}
