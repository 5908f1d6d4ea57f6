package watch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// A webhook can put a credential into any pod, podchurn's own too.
func TestRecordingHasNoEnvironmentOrCommand(t *testing.T) {
	container := corev1.Container{Name: "main", Command: []string{"xyzzy"}, Env: []corev1.EnvVar{{Name: "TOKEN", Value: "xyzzy"}}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers:      []corev1.Container{container},
		Containers:          []corev1.Container{container},
		EphemeralContainers: []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon(container)}},
	}}
	pod.Annotations = map[string]string{"token": "xyzzy"}
	path := filepath.Join(t.TempDir(), "run.jsonl")
	recorder, err := NewRecorder(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := recorder.Record(model.Observation{Kind: model.Added, Pod: pod}); err != nil {
		t.Fatal(err)
	}
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if text := string(data); err != nil || strings.Contains(text, "xyzzy") || strings.Count(text, `"name":"main"`) != 3 {
		t.Errorf("%v: %s", err, text)
	}
}
