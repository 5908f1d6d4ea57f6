package redact

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
	"podchurn/internal/planted"
	"podchurn/internal/runtimes"
	"podchurn/internal/scenario"
)

const mine = `
name: mine
pod:
  containers:
  - name: web-7
    image: registry.example:5000/shop/web:1.2
    envFrom: [{secretRef: {name: db-creds}}]
expect:
  containers: {web-7: {report: "xyzzy $(name)"}}
  actions:
  - {container: web-7, exec: [echo, xyzzy], stdin: xyzzy, want: xyzzy}
  - {container: web-7, attach: xyzzy, want: xyzzy}
  - {get: 80/xyzzy, want: xyzzy}
  - {portForward: 80/xyzzy, want: xyzzy}
`

func ofMine(t *testing.T) (*Redactor, *scenario.Scenario) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mine.yaml")
	if err := os.WriteFile(path, []byte(mine), 0o600); err != nil {
		t.Fatal(err)
	}
	catalog, err := scenario.ReadFiles([]string{path})
	if err != nil {
		t.Fatal(err)
	}
	return New([]scenario.Weighted{{Scenario: catalog[0]}}, scenario.Options{}, nil), catalog[0]
}

func asJSON[T any](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func TestCauseStaysReadable(t *testing.T) {
	r, _ := ofMine(t)
	for _, message := range []string{
		"failed to create containerd task: failed to create shim task: ttrpc: closed",
		"failed to create shim task: rpc error: code = DeadlineExceeded desc = CreateContainerRequest timed out",
		`Failed to create pod sandbox: rpc error: code = Unknown desc = failed to get sandbox runtime: no runtime for "io.containerd.kata-qemu.v2" is configured`,
		`error killing pod: failed to "KillContainer" for "web-7" with KillContainerError: "rpc error: code = Unavailable desc = error reading from server: EOF"`,
		"failed to start shim: start failed: : signal: killed",
		"Could not run qemu: open /dev/kvm: no such file or directory (os error 2)",
		`Error: secret "db-creds" not found`,
		`Back-off pulling image "registry.example:5000/shop/web:1.2"`,
		"failed to resolve reference: unexpected status from HEAD request: 401 Unauthorized",
		"Container web-7 failed liveness probe, will be restarted",
		"0/3 nodes are available: 1 Insufficient memory, 2 node(s) didn't match Pod's node affinity/selector.",
		"The node was low on resource: memory. Threshold quantity: 100Mi, available: 93452Ki.",
		"exceeded quota: team-7, requested: limits.cpu=1,pods=1, used: limits.cpu=3500m,pods=7, limited: limits.cpu=4,pods=20",
		"maximum cpu usage per Container is 2, but limit is 4",
		`runtime "io.containerd.kata.v2" binary not installed "containerd-shim-kata-v2": qemu-system-x86_64: file does not exist`,
		`plugin type="bridge" failed (add): no IP addresses available in range set`,
		"Pod was active on the node longer than the specified deadline",
		"back-off 2m40s restarting failed container=web-7",
		`violates PodSecurity "restricted:latest": allowPrivilegeEscalation must set securityContext.runAsNonRoot=true`,
		"exceeded quota, must specify limits.cpu; maximum memory usage per Container is 1Gi; ratio per fsGroup sysctl",
		`spec.containers[0].resources.requests: Forbidden: serviceaccount "default" not found`,
		`admission webhook denied the request: "ExecProcessRequest is blocked by policy"`,
		`time="2026-01-01T10:00:00.5Z" level=error msg="failed to stop the VM" error="dead agent"`,
	} {
		if got := r.Text(message); got != message {
			t.Errorf("%s\nbecame %s", message, got)
		}
	}
}

func TestWhatIsNotKnownToBeSafeIsWithheld(t *testing.T) {
	r, _ := ofMine(t)
	for message, want := range map[string]string{
		`unable to start container process: exec: "open --pin=48151 the gate": stat open --pin=48151 the gate: permission denied: unknown`: `unable to start container process: exec: "[redacted]": permission denied`,
		`RunContainerError: "failed: exec: \"open the gate\": executable file not found in $PATH"`:                                         `RunContainerError: "failed: exec: "[redacted]": executable file not found in PATH`,
		"failed to create shim task: the file open the gate was not found":                                                                 "failed to create shim task: the file [redacted] was not found",
		"executable file `open the gate` not found in PATH":                                                                                "executable file [redacted] not found in PATH",
		`spec.hostname: Invalid value: "open the gate": must be lower case`:                                                                "spec.hostname: Invalid value: [redacted]: must be lower case",
		"mount failed: exit status 32, with options user=root,key=open and 48151 hunter2":                                                  "mount failed: exit status 32, with options [redacted] and [redacted]",
		`invalid user "guest", expected 482913 !!!???`:                                                                                     "invalid user [redacted], expected [redacted]",
		"probe errored: command error: EOF, stdout: open the gate, stderr: , exit code -1":                                                 "probe errored: command error: EOF, stdout: [redacted]",
		`Others("failed to start sandbox\n\nCaused by:\n    Broken pipe (os error 32)\n\nStack")`:                                          `Others("failed to start sandbox  Caused by:     Broken pipe (os error 32)  Stack")`,
		"task 4f0a24e6:timeout": "task [redacted] (timeout)",
		"open /run/vc/sbs/4f0a24e6/persist.json: permission denied": "open /run/vc/sbs/[redacted]: permission denied",
	} {
		got := r.Text(message)
		if got != want {
			t.Errorf("%s\nbecame %s\nnot    %s", message, got, want)
		}
		if runtimes.Any.CauseOfStartError(got) != runtimes.Any.CauseOfStartError(message) {
			t.Errorf("%s\nnames another cause as %s", message, got)
		}
	}
}

func TestOutputOfProbesAndHooksIsWithheld(t *testing.T) {
	r, _ := ofMine(t)
	for _, test := range []struct{ reason, message, want string }{
		{"Unhealthy", "Liveness probe failed: open the gate", "Liveness probe failed: " + Withheld},
		{"Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503", "Readiness probe failed: HTTP probe failed with statuscode: 503 " + Withheld},
		{"Unhealthy", `Startup probe failed: Get "http://10.0.0.1/open": connection refused`, "Startup probe failed: connection refused " + Withheld},
		{"Unhealthy", "Liveness probe errored: rpc error: code = NotFound", "Liveness probe errored: rpc error: code = NotFound"},
		{"ProbeWarning", "Readiness probe warning: Probe terminated redirects, Response body: open the gate", "Readiness probe warning: " + Withheld},
		{"FailedPostStartHook", `Exec lifecycle hook ([open]) failed, message: "the gate"`, Withheld},
		{"FailedPreStopHook", "PreStopHook failed", "PreStopHook failed"},
	} {
		if got := r.Event(test.reason, test.message); got != test.want {
			t.Errorf("%s\nbecame %s\nnot    %s", test.message, got, test.want)
		}
	}
}

func TestNoTextOfAnObservationKeepsASecret(t *testing.T) {
	r, s := ofMine(t)
	secrets := &planted.Secrets{}
	for range 50 {
		secret := secrets.Next()
		for _, text := range []string{secret, "error: " + secret + " failed", fmt.Sprintf("expected %q", secret), "key=" + secret, "/run/" + secret} {
			pod := s.Build(scenario.Options{})
			state := corev1.ContainerState{
				Waiting:    &corev1.ContainerStateWaiting{Message: text},
				Terminated: &corev1.ContainerStateTerminated{Reason: "StartError", Message: text},
			}
			pod.Status = corev1.PodStatus{
				Message: text, Conditions: []corev1.PodCondition{{Message: text}},
				InitContainerStatuses:      []corev1.ContainerStatus{{State: state}},
				ContainerStatuses:          []corev1.ContainerStatus{{LastTerminationState: state}},
				EphemeralContainerStatuses: []corev1.ContainerStatus{{State: state}},
			}
			for _, o := range []model.Observation{
				{Kind: model.Modified, Pod: pod},
				{Kind: model.EventSeen, Event: &model.Event{Message: text}},
				{Kind: model.LogRead, Log: &model.RuntimeLog{Lines: []string{text}}},
				{Kind: model.CreateAnswered, Request: &model.Request{}, Failure: &model.Failure{Verb: "create", Message: text}},
				{Kind: model.ActionsDone, Request: &model.Request{Mismatch: text, Flake: text}, Failure: &model.Failure{Verb: "connect", Message: text}},
				{Kind: model.Began, Config: &model.JudgeConfig{Scenarios: map[string]model.Expect{s.Name: s.Expect}}},
			} {
				shared := o
				before := asJSON(shared)
				r.Observation(&o)
				if found := secrets.In(asJSON(o)); found != "" {
					t.Fatalf("%.40q is in %.600s", found, asJSON(o))
				}
				if asJSON(shared) != before {
					t.Fatalf("what the %s pointed to was changed", o.Kind)
				}
			}
		}
	}
}

func TestActionsFindingStaysReadable(t *testing.T) {
	r, _ := ofMine(t)
	for mismatch, want := range map[string]string{
		`exec: expected "open", saw "the gate"`: "exec: expected [redacted], saw [redacted]",
		`exec: expected exit code 0, saw 127 and the output "not found" (2 of 5 concurrent streams failed)`: "exec: expected exit code 0, saw 127 and the output [redacted] (2 of 5 concurrent streams failed)",
		"logs: expected 100000 numbered lines, saw 99999, still after 30s":                                  "logs: expected 100000 numbered lines, saw 99999, still after 30s",
		"attach: timed out after 20s; until then, the output was correct":                                   "attach: timed out after 20s; until then, the output was correct",
	} {
		if got := r.actionResult(mismatch); got != want {
			t.Errorf("%s\nbecame %s", mismatch, got)
		}
	}
}

func TestActionsOwnWordsAreKept(t *testing.T) {
	r, _ := ofMine(t)
	for _, message := range []string{
		"the peer pod is gone or not ready",
		"cannot determine the expected MTU: a pod of the default runtime returned",
		"the kubelet did not accept the resize",
	} {
		if got := r.actionResult(message); got != message {
			t.Errorf("%s\nbecame %s", message, got)
		}
	}
}

func TestWithheldReportIsStillJudged(t *testing.T) {
	r, s := ofMine(t)
	began := model.Observation{Kind: model.Began, Config: &model.JudgeConfig{Scenarios: map[string]model.Expect{s.Name: s.Expect}}}
	r.Observation(&began)
	right := model.ReportCode("xyzzy pod-1")
	for _, test := range []struct {
		message string
		code    int32
		isWrong bool
	}{
		{"xyzzy pod-1\n", right, false},
		{"", right, false},
		{"xyzzy pod-2", right, true},
		{"", 20 + (right+1)%100, true},
		{"killed", 137, false},
	} {
		o := model.Observation{Kind: model.Modified, Pod: s.Build(scenario.Options{})}
		o.Pod.Name = "pod-1"
		end := &facts.Termination{ExitCode: test.code, Message: test.message, StartedAt: metav1.NewTime(time.Unix(1, 0))}
		o.Pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "web-7", State: corev1.ContainerState{Terminated: end}}}
		r.Observation(&o)
		report := began.Config.Scenarios[s.Name].Containers["web-7"].Report
		difference := model.CompareReport(report, o.Pod, &o.Pod.Spec.Containers[0], o.Pod.Status.ContainerStatuses[0].State.Terminated)
		if (difference != "") != test.isWrong || strings.Contains(difference+asJSON(o.Pod.Status), "xyzzy") {
			t.Errorf("%+v gives %q", test, difference)
		}
	}
}

func TestOwnPodsKeepTheirMessages(t *testing.T) {
	r, _ := ofMine(t)
	const message = "sandbox 4f0a24e6 is gone"
	own := scenario.Resident().Build(scenario.Options{})
	own.UID, own.Status.Message = "own", message
	status := model.Observation{Kind: model.Added, Pod: own}
	event := model.Observation{Kind: model.EventSeen, Event: &model.Event{Pod: own.UID, Message: message}}
	r.Observation(&status)
	r.Observation(&event)
	if status.Pod.Status.Message != message || event.Event.Message != message {
		t.Errorf("%q and %q", status.Pod.Status.Message, event.Event.Message)
	}
}

func TestRefusalKeepsItsKind(t *testing.T) {
	r, _ := ofMine(t)
	err := r.Refusal(apierrors.NewBadRequest("xyzzy is not allowed"))
	if err.Error() != "[redacted] is not allowed" || !apierrors.IsBadRequest(err) {
		t.Error(err)
	}
	if own := errors.New("pass --image"); r.Refusal(own).Error() != own.Error() {
		t.Error("podchurn's own error was redacted")
	}
}

func TestImageWithAPasswordIsWithheld(t *testing.T) {
	for image, isShown := range map[string]bool{
		"busybox": true, "localhost:5000/a/b:1.0": true, "quay.io/a/b@sha256:0a1b": true, "sha256:0a1b": true,
		"bob:xyzzy@registry.example/a": false, "https://registry.example/a": false,
	} {
		if got := validImage(image); (got == image) != isShown {
			t.Errorf("%s is shown as %s", image, got)
		}
	}
}

func TestValueThatATypoJoinedToItsKeyIsWithheld(t *testing.T) {
	r, s := ofMine(t)
	pod := s.Build(scenario.Options{})
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PW=xyzzy"}}
	secret := &corev1.Secret{Data: map[string][]byte{"pw:xyzzy": nil}}
	r.AllowNamesIn(pod)
	r.AllowNamesIn(secret)
	if shown := asJSON(r.Object(pod)) + asJSON(r.Object(secret)) + r.Text("data[pw:xyzzy]: Invalid"); strings.Contains(shown, "xyzzy") {
		t.Error(shown)
	}
}
