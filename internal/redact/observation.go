package redact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// Withheld stands in the place of what a user's container said.
const Withheld = "[the container's words are withheld]"

// Observation redacts o before anything has seen it, so that a replay judges what the live run did.
// What o points to may be shared, and is copied first.
func (r *Redactor) Observation(o *model.Observation) {
	if r == nil {
		return
	}
	o.Message = r.Text(o.Message)
	if o.Pod != nil {
		o.Pod = r.pod(o.Pod)
	}
	if o.Event != nil {
		o.Event = new(*o.Event)
		o.Event.Message = r.eventMessage(o.Event)
	}
	if o.Failure != nil {
		o.Failure = new(*o.Failure)
		o.Failure.Message = r.Text(o.Failure.Message)
	}
	if o.Log != nil {
		o.Log = new(*o.Log)
		o.Log.Lines = r.Texts(o.Log.Lines)
	}
}

// eventMessage cuts off the output of a probe or a hook.
func (r *Redactor) eventMessage(e *model.Event) string {
	head, _, hasOutput := strings.Cut(e.Message, ": ")
	isOutput := e.Reason == "ProbeWarning" || strings.HasSuffix(e.Reason, "Hook") || e.Reason == "Unhealthy" && strings.HasSuffix(head, "failed")
	if hasOutput && isOutput && r.commanded[e.Container] {
		return r.Text(head) + ": " + Withheld
	}
	return r.Text(e.Message)
}

func (r *Redactor) pod(p *corev1.Pod) *corev1.Pod {
	if r == nil || !r.templates[p.Labels[model.ScenarioLabel]] {
		return p
	}
	p = p.DeepCopy()
	r.entries(p.Annotations)
	for _, c := range scenario.Containers(&p.Spec) {
		r.container(c)
	}
	status := &p.Status
	status.Message = r.Text(status.Message)
	for i := range status.Conditions {
		status.Conditions[i].Message = r.Text(status.Conditions[i].Message)
	}
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses} {
		for i := range statuses {
			r.state(&statuses[i].State)
			r.state(&statuses[i].LastTerminationState)
		}
	}
	return p
}

func (r *Redactor) container(c *corev1.Container) {
	c.Command, c.Args, c.Env = r.Texts(c.Command), r.Texts(c.Args), withoutValues(c.Env)
	for _, handler := range scenario.Handlers(c) {
		if exec := handler.Exec; exec != nil {
			exec.Command = r.Texts(exec.Command)
		}
		if get := handler.HTTPGet; get != nil {
			get.Path = r.Text(get.Path)
			for i := range get.HTTPHeaders {
				get.HTTPHeaders[i].Value = Mark
			}
		}
	}
}

func (r *Redactor) state(state *corev1.ContainerState) {
	if w := state.Waiting; w != nil && w.Reason == "PostStartHookError" {
		w.Message = Withheld
	} else if w != nil {
		w.Message = r.Text(w.Message)
	}
	if end := state.Terminated; facts.RanAndEnded(end) && end.Message != "" {
		end.Message = Withheld
	} else if end != nil {
		end.Message = r.Text(end.Message)
	}
}

func hasValue(variable corev1.EnvVar) bool { return variable.Value != "" && variable.Value != Mark }

func withoutValues(env []corev1.EnvVar) []corev1.EnvVar {
	env = slices.Clone(env)
	for i := range env {
		if hasValue(env[i]) {
			env[i].Value = Mark
		}
	}
	return env
}

// Environment returns any pod with no literal value in its environment. Webhooks put credentials there too.
func Environment(p *corev1.Pod) *corev1.Pod {
	hasValues := func(c *corev1.Container) bool { return slices.ContainsFunc(c.Env, hasValue) }
	if p == nil || len(p.Spec.EphemeralContainers) == 0 && !slices.ContainsFunc(scenario.Containers(&p.Spec), hasValues) {
		return p
	}
	p = p.DeepCopy()
	for _, c := range scenario.Containers(&p.Spec) {
		c.Env = withoutValues(c.Env)
	}
	for i := range p.Spec.EphemeralContainers {
		p.Spec.EphemeralContainers[i].Env = withoutValues(p.Spec.EphemeralContainers[i].Env)
	}
	return p
}
