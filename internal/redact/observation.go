package redact

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// Observation redacts o before anything has seen it, so that a replay judges what the live run did.
// What o points to may be shared, and is copied first.
func (r *Redactor) Observation(o *model.Observation) {
	if r == nil {
		return
	}
	if o.Config != nil {
		o.Config = r.config(o.Config)
	}
	if o.Node != nil {
		r.Allow(o.Node.Name)
	}
	if o.Pod != nil {
		r.trackPod(o.Kind, o.Pod)
		o.Pod = r.Status(o.Pod)
	}
	if o.Event != nil && !r.trustsMessagesOf(o.Event.Pod) {
		o.Event = new(*o.Event)
		r.Allow(o.Event.Container)
		o.Event.Message = r.Event(o.Event.Reason, o.Event.Message)
	}
	if o.Log != nil && !r.trustsMessagesOf(o.Log.Pod) {
		o.Log = new(*o.Log)
		o.Log.Lines = slices.Clone(o.Log.Lines)
		for i, line := range o.Log.Lines {
			o.Log.Lines[i] = r.Text(line)
		}
	}
	if o.Request != nil && r.ownPods[o.Request.Name] {
		return
	}
	if o.Kind == model.ActionsDone {
		o.Request = new(*o.Request)
		o.Request.Mismatch = r.actionResult(o.Request.Mismatch)
		o.Request.Flake = r.actionResult(o.Request.Flake)
	}
	if o.Failure != nil {
		o.Failure = r.failure(o.Failure)
	}
}

// Covers reports whether the pod is a user's.
func (r *Redactor) Covers(p *corev1.Pod) bool {
	return r != nil && r.isUserScenario(p.Labels[model.ScenarioLabel])
}

// CoversMessages reports whether what the runtime and the kubelet say of the pod may hold a secret.
func (r *Redactor) CoversMessages(p *corev1.Pod) bool {
	return r.Covers(p) || r != nil && r.hasSecretAnnotation
}

func (r *Redactor) trustsMessagesOf(pod types.UID) bool {
	return r.ownPods[string(pod)] && !r.hasSecretAnnotation
}

// trackPod notes which pods are podchurn's own, and the names of what a webhook has added to the others.
func (r *Redactor) trackPod(kind model.ObservationKind, p *corev1.Pod) {
	switch {
	case r.Covers(p):
		r.Allow(p.Namespace, p.Spec.NodeName)
		for _, containers := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
			for i := range containers {
				r.Allow(containers[i].Name, validImage(containers[i].Image))
			}
		}
	case kind == model.Deleted:
		delete(r.ownPods, p.Name)
		delete(r.ownPods, string(p.UID))
	default:
		r.ownPods[p.Name] = true
		r.ownPods[string(p.UID)] = true
	}
}

func (r *Redactor) config(config *model.JudgeConfig) *model.JudgeConfig {
	r.expects = config.Scenarios
	redacted := *config
	redacted.Scenarios = maps.Clone(config.Scenarios)
	for name, expect := range config.Scenarios {
		redacted.Scenarios[name] = r.Expect(name, expect)
	}
	return &redacted
}

// Expect returns a scenario's expectations without the texts that its pod must give, or is given.
func (r *Redactor) Expect(scenario string, expect model.Expect) model.Expect {
	if r == nil || !r.isUserScenario(scenario) {
		return expect
	}
	expect.Containers = maps.Clone(expect.Containers)
	for name, container := range expect.Containers {
		if container.Report != "" {
			container.Report = Mark
			expect.Containers[name] = container
		}
	}
	expect.Actions = slices.Clone(expect.Actions)
	for i, action := range expect.Actions {
		action = action.Expanded(markIfSet)
		action.Attach = markIfSet(action.Attach)
		action.Get = markIfSet(action.Get)
		action.PortForward = markIfSet(action.PortForward)
		if action.Resize != nil {
			action.Resize = new(requestsAndLimits(action.Resize))
		}
		expect.Actions[i] = action
	}
	return expect
}

func markIfSet(text string) string {
	if text == "" {
		return ""
	}
	return Mark
}
