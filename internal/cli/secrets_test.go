package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
	"podchurn/internal/planted"
	"podchurn/internal/scenario"
)

// newSecrets spares the fields that only name something, which docs/reference/templates.md lists.
func newSecrets() *planted.Secrets {
	return &planted.Secrets{Spared: []string{
		"name", "generateName", "namespace", "key", "image", "kind", "apiVersion", "nodeName", "containerName", "secretName",
		"claimName", "serviceAccountName", "runtimeClassName", "priorityClassName", "storageClassName",
	}}
}

func plantedSpec(secrets *planted.Secrets) corev1.PodSpec {
	spec := planted.Fill(secrets, &corev1.PodSpec{})
	spec.Containers[0].Name = "main"
	// The API server refuses any other value of these, and the simulation does not.
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.TerminationGracePeriodSeconds, spec.ActiveDeadlineSeconds = new(int64(1)), nil
	for _, c := range scenario.Containers(spec) {
		c.RestartPolicy, c.RestartPolicyRules, c.ResizePolicy = nil, nil, nil
	}
	spec.EphemeralContainers[0].RestartPolicy, spec.EphemeralContainers[0].RestartPolicyRules, spec.EphemeralContainers[0].ResizePolicy = nil, nil, nil
	return *spec
}

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data) + "\n"
}

func readUnzipped(t *testing.T, path string) string {
	t.Helper()
	text := read(t, path)
	if !strings.HasSuffix(path, ".gz") {
		return text
	}
	reader, err := gzip.NewReader(bytes.NewBufferString(text))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// wantNoSecret looks at what the commands printed, and at every file under out.
func wantNoSecret(t *testing.T, secrets *planted.Secrets, wantFiles int, commands ...ran) {
	t.Helper()
	outputs := map[string]string{}
	for _, command := range commands {
		outputs["the terminal"] += command.stdout + command.stderr
	}
	err := filepath.WalkDir("out", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			outputs[path] = readUnzipped(t, path)
		}
		return err
	})
	if err != nil || len(outputs) <= wantFiles {
		t.Errorf("only %d outputs: %v", len(outputs), err)
	}
	for name, text := range outputs {
		if secret := secrets.In(text); secret != "" {
			at := strings.Index(text, secret)
			t.Errorf("%s has a secret: %q", name, text[max(at-80, 0):min(at+80, len(text))])
		}
	}
}

// runEverything sends the pods to a runtime that lies, so that there are findings and a bug report.
func runEverything(t *testing.T, secrets *planted.Secrets, pods string) {
	t.Helper()
	const simulate = "--simulate --seed 1 --verbose --runtime-class kata "
	dry := podchurn(t, exitPass, simulate+"--dry-run "+pods)
	if !strings.Contains(dry.stdout, "name: main") {
		t.Errorf("the dry run shows no pod:\n%s", dry.stdout)
	}
	wantNoSecret(t, secrets, 20,
		dry,
		podchurn(t, exitFail, simulate+"--simulate-fault exit-code-9 --count 60 --keep 100% --background 2 --json --out out/run --record out/run.jsonl "+pods),
		podchurn(t, exitFail, "verify out/run.jsonl --verbose --json --out out/verify"),
		podchurn(t, exitFail, "repro out/run --verbose --json --out out/repro "+pods),
		podchurn(t, exitFail, "report out/run"),
	)
	if report := read(t, "out/repro/issue.md"); !strings.Contains(report, "name: main") {
		t.Errorf("the bug report shows no pod:\n%s", report)
	}
}

func TestNoSecretOfATemplateReachesAnOutput(t *testing.T) {
	sandbox(t)
	secrets := newSecrets()
	meta := func() metav1.ObjectMeta { return *planted.Fill(secrets, &metav1.ObjectMeta{}) }
	pod := corev1.Pod{TypeMeta: metav1.TypeMeta{Kind: "Pod"}, ObjectMeta: meta(), Spec: plantedSpec(secrets)}
	binary := map[string][]byte{"binary": []byte(secrets.Next())}
	text := map[string]string{"some-name": secrets.Next(), "other": secrets.Next()}
	write(t, "app.yaml", strings.Join([]string{
		asJSON(t, pod),
		asJSON(t, corev1.ConfigMap{TypeMeta: metav1.TypeMeta{Kind: "ConfigMap"}, ObjectMeta: meta(), Data: text, BinaryData: binary}),
		asJSON(t, corev1.Secret{TypeMeta: metav1.TypeMeta{Kind: "Secret"}, ObjectMeta: meta(), StringData: text, Data: binary}),
		asJSON(t, corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{Kind: "ServiceAccount"}, ObjectMeta: meta()}),
		asJSON(t, corev1.PersistentVolumeClaim{
			TypeMeta: metav1.TypeMeta{Kind: "PersistentVolumeClaim"}, ObjectMeta: meta(), Spec: *planted.Fill(secrets, &corev1.PersistentVolumeClaimSpec{}),
		}),
	}, "---\n"))
	runEverything(t, secrets, "--pod-template app.yaml --namespace own --create-claims --expect-exit-on-term main=137")
}

func TestNoSecretOfAScenarioReachesAnOutput(t *testing.T) {
	sandbox(t)
	secrets := newSecrets()
	mine := scenario.Scenario{
		Version: scenario.FormatVersion, Name: "mine", Description: secrets.Next(), Upstream: secrets.Next(),
		ConfigMaps:  map[string]scenario.Data{"some-name": {"key": secrets.Next()}},
		Secrets:     map[string]scenario.Data{"some-name": {"key": secrets.Next()}},
		Annotations: map[string]string{"key": secrets.Next()},
		Pod:         plantedSpec(secrets),
		Expect:      model.Expect{Containers: map[string]model.ContainerExpect{"main": {Exit: &model.Exit{}}}},
	}
	// The simulation runs no hooks and no ephemeral containers.
	mine.Pod.EphemeralContainers, mine.Pod.NodeName = nil, ""
	for _, c := range scenario.Containers(&mine.Pod) {
		c.Lifecycle = nil
	}
	write(t, "mine.yaml", asJSON(t, &mine))
	runEverything(t, secrets, "--scenario-file mine.yaml")
}

func TestNoSecretOfASavedStreamReachesAnOutput(t *testing.T) {
	sandbox(t)
	secrets := newSecrets()
	// The kubelet and the runtime choose these.
	secrets.Spared = append(secrets.Spared, "phase", "reason", "type", "status", "containerID", "imageID", "qosClass", "hostIP", "podIP", "ip")
	var stream strings.Builder
	for i, reason := range []string{"StartError", "Error", "Error"} {
		pod := corev1.Pod{TypeMeta: metav1.TypeMeta{Kind: "Pod"}, Spec: plantedSpec(secrets), Status: *planted.Fill(secrets, &corev1.PodStatus{})}
		pod.Name = "pod-" + string(rune('a'+i))
		pod.Annotations = map[string]string{"key": secrets.Next()}
		pod.Status.ContainerStatuses[0].Name = "main"
		end := pod.Status.ContainerStatuses[0].State.Terminated
		end.ExitCode, end.Reason, end.StartedAt = 255, reason, metav1.Unix(1767225600, 0)
		stream.WriteString(asJSON(t, pod))
	}
	write(t, "pods.json", stream.String())
	wantNoSecret(t, secrets, 5,
		podchurn(t, exitFail, "verify pods.json --expect-exit main=never --verbose --json --out out"),
		podchurn(t, exitPass, "verify pods.json --expect-exit main=never --pod pod-a"),
	)
}
