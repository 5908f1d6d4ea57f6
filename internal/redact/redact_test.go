package redact

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

const manifest = `
kind: Secret
metadata: {name: keys}
stringData: {password: s3cret-one, longer: s3cret-one-s3, key: "first s3cret line\nsecond \"s3cret\" line\n", user: invoicer, database: postgres}
---
kind: Pod
metadata: {name: job, annotations: {copy: s3cret-one}}
spec:
  containers:
    - name: invoicer
      args: [--key=s3cret-two]
      env: [{name: KEY, value: s3cret-two}, {name: PIN, value: s3}, {name: ON_ERROR, value: failed}]
      livenessProbe: {exec: {command: [check, s3cret-one]}}
      readinessProbe: {httpGet: {port: 80, path: "/?key=s3cret-two", httpHeaders: [{name: Authorization, value: s3cret-unknown}]}}
    - name: postgres-exporter
`

var secrets = regexp.MustCompile(`s3|czNj`)

func ofManifest(t *testing.T) (*Redactor, *scenario.Templates) {
	t.Helper()
	templates, err := scenario.ReadTemplates([]string{"-"}, scenario.TemplateOptions{Stdin: strings.NewReader(manifest)})
	if err != nil {
		t.Fatal(err)
	}
	return New([]scenario.Weighted{{Scenario: templates.Catalog[0]}}, templates.Objects), templates
}

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestNoPartOfAnObservationKeepsASecret(t *testing.T) {
	r, templates := ofManifest(t)
	pod := templates.Catalog[0].Build(scenario.Options{})
	ran := &corev1.ContainerStateTerminated{StartedAt: metav1.NewTime(time.Unix(100, 0)), Message: "s3cret-fetched-elsewhere"}
	pod.Status = corev1.PodStatus{Message: "s3cret-one-s3", Conditions: []corev1.PodCondition{{Message: "s3cret-two"}}, ContainerStatuses: []corev1.ContainerStatus{
		{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PostStartHookError", Message: "s3"}}, LastTerminationState: corev1.ContainerState{Terminated: ran}},
		{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "StartError", Message: "ttrpc: closed, with KEY=s3cret-two"}}},
	}}
	original := model.Observation{
		Pod: pod, Message: "czNjcmV0LW9uZQ==", Failure: &model.Failure{Message: fmt.Sprintf("%q", "first s3cret line\nsecond \"s3cret\" line\n")},
		Event: &model.Event{Reason: "Unhealthy", Container: "invoicer", Message: "Liveness probe failed: s3"}, Log: &model.RuntimeLog{Lines: []string{"env: first s3cret line"}},
	}
	before, o := asJSON(t, original), original
	r.Observation(&o)
	if text := asJSON(t, o); secrets.MatchString(text) || !strings.Contains(text, "ttrpc: closed, with KEY=[redacted]") || !strings.Contains(text, "Liveness probe failed: [") {
		t.Error(text)
	}
	if asJSON(t, original) != before {
		t.Error("what the observation points to was changed, and others may hold it")
	}
}

func TestEvidenceIsKept(t *testing.T) {
	r, _ := ofManifest(t)
	for _, e := range []model.Event{
		{Reason: "Killing", Container: "invoicer", Message: "Container invoicer failed liveness probe, will be restarted"},
		{Reason: "Killing", Container: "postgres-exporter", Message: "Container postgres-exporter failed liveness probe"},
		{Reason: "Unhealthy", Container: "invoicer", Message: "Liveness probe errored: ttrpc: closed"},
		{Reason: "Unhealthy", Container: "other", Message: "Readiness probe failed: connection refused"},
	} {
		o := model.Observation{Event: &e}
		if r.Observation(&o); *o.Event != e {
			t.Errorf("%q became %q", e.Message, o.Event.Message)
		}
	}
}

func TestObjectsAndErrors(t *testing.T) {
	r, templates := ofManifest(t)
	if text := asJSON(t, r.Object(templates.Objects[0])); secrets.MatchString(text) || !strings.Contains(text, `"user":"[redacted]"`) {
		t.Error(text)
	}
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"a": "s3cret-one"}}, BinaryData: map[string][]byte{"b": []byte("s3cret-one")}}
	if text := asJSON(t, r.Object(settings)); secrets.MatchString(text) || settings.Annotations["a"] != "s3cret-one" {
		t.Errorf("%s, from %v", text, settings)
	}
	if err := r.Error(fmt.Errorf("s3cret-one: %w", io.EOF)); err.Error() != "[redacted]: EOF" || !errors.Is(err, io.EOF) {
		t.Error(err)
	}
	// With no template there is no Redactor, and a scenario's own Secret is still not shown.
	if text := asJSON(t, New(nil, nil).Object(templates.Objects[0])); secrets.MatchString(text) {
		t.Error(text)
	}
}

func TestEnvironmentOfAnyPod(t *testing.T) {
	env := []corev1.EnvVar{{Name: "A", Value: "s3"}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{{Env: env}}, EphemeralContainers: []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Env: env}}},
	}}
	if text := asJSON(t, Environment(pod)); secrets.MatchString(text) || env[0].Value != "s3" {
		t.Errorf("%s, from %v", text, env)
	}
}
