package cli

import (
	"encoding/base64"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

const (
	memoryAnnotation  = "io.katacontainers.config.hypervisor.default_memory=1024"
	handlerAnnotation = "io.containerd.cri.runtime-handler=kata-qemu"
	secretAnnotation  = "io.katacontainers.config.hypervisor.kernel_params=agent.token=s3cret,again=s3cret"
)

func TestAnnotationsGoToKatasPodsAlone(t *testing.T) {
	sandbox(t)
	write(t, "pod.yaml", `{kind: Pod, metadata: {name: own, annotations: {io.katacontainers.config.hypervisor.default_memory: "512", team: a}},
		spec: {containers: [{name: main, image: app}]}}`)
	write(t, "config.yaml", "annotation:\n  "+strings.ReplaceAll(memoryAnnotation+"\n  "+handlerAnnotation, "=", ": "))
	pods := podchurn(t, exitPass, "--simulate --dry-run --pod-template pod.yaml --expect-exit-on-term main=0 --versus none --config config.yaml").stdout
	for text, want := range map[string]int{`default_memory: "1024"`: 1, `default_memory: "512"`: 1, "runtime-handler: kata-qemu": 1, "team:": 2} {
		if got := strings.Count(pods, text); got != want {
			t.Errorf("%d pods have %s, want %d:\n%s", got, text, want, pods)
		}
	}
}

func TestOnlyAnnotationsThatAreKnownToBeSafeAreWritten(t *testing.T) {
	sandbox(t)
	const flags = " --annotation " + memoryAnnotation + " --annotation " + secretAnnotation
	const faulty = " --simulate-fault exit-code-9"
	var outputs []ran
	outputs = append(outputs, podchurn(t, exitPass, "--simulate --dry-run"+flags))
	outputs = append(outputs, podchurn(t, exitPass, "check --simulate --scenario churn"+flags))
	outputs = append(outputs, podchurn(t, exitFail, "--qps 10 --count 200 --out run --record run.jsonl --json"+faulty+flags))
	settings := outputs[2].summary(t).Settings
	outputs = append(outputs, podchurn(t, exitFail, "repro run"+flags))
	outputs = append(outputs, podchurn(t, exitFail, "explore --count 50 --fail-fast"+faulty+flags))

	const withheld = "io.katacontainers.config.hypervisor.kernel_params=[redacted]"
	if got := strings.Join(settings.Annotations, " "); got != memoryAnnotation+" "+withheld || !strings.Contains(settings.Command, withheld) {
		t.Errorf("%+v", settings)
	}
	for _, r := range outputs {
		if strings.Contains(r.stdout+r.stderr, "s3cret") {
			t.Errorf("%+v", r)
		}
	}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(read(t, path), "s3cret") {
			t.Errorf("%s has the value", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadAnnotationsQuoteNoValue(t *testing.T) {
	sandbox(t)
	for value, want := range map[string]string{
		"s3cret":             "expected KEY=VALUE",
		"a:s3cret=":          "expected KEY=VALUE",
		"podchurn/a=s3cret":  "podchurn/a is podchurn's own",
		"a.b/key=[redacted]": "the value of a.b/key was withheld",
	} {
		if r := podchurn(t, exitCannotStart, "--simulate --annotation "+value); !strings.Contains(r.stderr, want) || strings.Contains(r.stderr, "s3cret") {
			t.Errorf("%s: %s", value, r.stderr)
		}
	}
}

func TestPolicyThatNamesAPodIsRefusedAsAFlagToo(t *testing.T) {
	sandbox(t)
	flags := func(namePattern string) string {
		policy := `policy_data := {"io.kubernetes.cri.sandbox-name": "` + namePattern + `"}`
		return "--simulate --dry-run --annotation io.katacontainers.config.agent.policy=" + base64.StdEncoding.EncodeToString([]byte(policy))
	}
	podchurn(t, exitPass, flags("^.*$"))
	if r := podchurn(t, exitCannotStart, flags("^web$")); !strings.Contains(r.stderr, "names the pod") {
		t.Error(r.stderr)
	}
}
