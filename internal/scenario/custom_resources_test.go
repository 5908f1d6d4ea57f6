package scenario

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

const router = `apiVersion: apps/v1
kind: Deployment
metadata: {name: router}
spec: {template: {spec: {containers: [{name: router, image: router}]}}}
---
`

const sandboxes = `apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: shell}
spec:
  operatingMode: Running
  podTemplate:
    metadata: {annotations: {io.katacontainers.config.hypervisor.default_memory: "1024"}}
    spec:
      runtimeClassName: kata-qemu
      containers: [{name: shell, image: shell, volumeMounts: [{name: home, mountPath: /home}]}]
  volumeClaimTemplates: [{metadata: {name: home}, spec: {accessModes: [ReadWriteOnce]}}]
---
apiVersion: extensions.agents.x-k8s.io/v1alpha1
kind: SandboxTemplate
metadata: {name: python}
spec:
  networkPolicyManagement: Unmanaged
  podTemplate: {spec: {containers: [{name: python, image: python}]}}
---
`

const warmPool = `apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: warm}
spec: {replicas: 2, sandboxTemplateRef: {name: python}}
`

func TestSandboxesAreChurnedBesideTheirRouter(t *testing.T) {
	templates := must(fromStdin(router + sandboxes + warmPool))
	const taken = "pods taken: router from the Deployment at standard input:1:1, shell from the Sandbox at standard input:6:1, " +
		"python from the SandboxTemplate at standard input:18:1"
	if templates.Notes[0] != taken {
		t.Fatalf("notes: %q", templates.Notes)
	}
	shell := templates.Catalog[1]
	if *shell.Pod.RuntimeClassName != "kata-qemu" || len(shell.Annotations) != 1 || shell.Pod.Volumes[0].EmptyDir == nil {
		t.Errorf("the Sandbox's pod: %+v", shell)
	}
	if token := templates.Catalog[2].Pod.AutomountServiceAccountToken; token == nil || *token {
		t.Error("the SandboxTemplate's pod has a token")
	}
}

func knativeService(spec string) string {
	return "{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: hello}, spec: {traffic: [], template: {spec: " + spec + "}}}"
}

func TestKnativeServiceGetsWhatItsControllerWouldAdd(t *testing.T) {
	pod := must(fromStdin(knativeService(`{containerConcurrency: 0, timeoutSeconds: 20, containers: [
		{image: hello, readinessProbe: {periodSeconds: 1}, livenessProbe: {httpGet: {path: /}}}]}`))).Catalog[0].Pod
	c := pod.Containers[0]
	want := []corev1.EnvVar{
		{Name: "PORT", Value: "8080"},
		{Name: "K_SERVICE", Value: "hello"},
		{Name: "K_CONFIGURATION", Value: "hello"},
		{Name: "K_REVISION", Value: "hello-00001"},
	}
	if diff := cmp.Diff(want, c.Env); diff != "" {
		t.Error(diff)
	}
	if c.Name != "user-container" || c.ReadinessProbe.TCPSocket.Port.IntVal != 8080 || c.LivenessProbe.HTTPGet.Port.IntVal != 8080 {
		t.Errorf("%+v", c)
	}
	if grace := *pod.TerminationGracePeriodSeconds; grace != 20 {
		t.Errorf("a grace period of %d s", grace)
	}
}

func TestOnlyKnativesServingContainerGetsThePort(t *testing.T) {
	s := must(fromStdin(knativeService(`{initContainers: [{image: init}], containers: [
		{image: proxy}, {image: hello, ports: [{containerPort: 9000}]}, {name: user-container-0, image: log}]}`))).Catalog[0]
	var got []string
	for _, c := range Containers(&s.Pod) {
		text := c.Name
		if len(c.Env) > 0 && c.Env[0].Name == "PORT" {
			text += ":" + c.Env[0].Value
		}
		got = append(got, text)
	}
	if diff := cmp.Diff([]string{"init-container", "user-container-1", "user-container-2:9000", "user-container-0"}, got); diff != "" {
		t.Error(diff)
	}
}

func rollout(podFields string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: app}, spec: {template: {spec: {" + podFields +
		"containers: [{name: app, image: app}]}}}}"
}

func TestPodThatCannotBeTakenIsNamedWithTheWayOut(t *testing.T) {
	const wayOut = "pass one of its pods, as kubectl get pod NAME -o yaml prints it"
	for text, want := range map[string]string{
		rollout(""):       "For the Rollout app, " + wayOut,
		warmPool:          "For the SandboxWarmPool warm, pass the SandboxTemplate",
		router + warmPool: "the SandboxWarmPool warm holds no pod",
		router + rollout("runtimeClassName: kata, "):                     "only the pod of the Rollout app names a RuntimeClass",
		router + strings.Replace(sandboxes, "image: shell", "img: a", 1): `spec.podTemplate.spec.containers[0]: unknown key "img"`,
		router + knativeService("{}"):                                    "the pod has no containers",
	} {
		if _, err := fromStdin(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
	notes := strings.Join(must(fromStdin(router+rollout(""))).Notes, "\n")
	if !strings.Contains(notes, "Rollout app: its pod is NOT churned") || !strings.Contains(notes, wayOut) {
		t.Errorf("notes:\n%s", notes)
	}
}
