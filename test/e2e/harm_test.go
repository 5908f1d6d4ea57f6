package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// These tests hold podchurn to leaving alone what users bring, and to telling none of it.

func TestClaimDoesNotTakeAnAnnotatedVolume(t *testing.T) {
	t.Parallel()
	namespace := sharedNamespace(t)
	class := "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NAME}, provisioner: example.com/csi}\n---\n" +
		"{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAME, annotations: {volume.beta.kubernetes.io/storage-class: NAME}}, " +
		"spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /tmp/NAME}}}"
	apply(t, namespace, strings.ReplaceAll(class, "NAME", namespace))
	t.Cleanup(func() { kubectl(t, "delete --wait=false storageclass,persistentvolume "+namespace) })
	for _, claim := range [][2]string{
		{"spec: {accessModes", "spec: {storageClassName: " + namespace + ", accessModes"},
		{"{name: data}", "{name: data, annotations: {volume.beta.kubernetes.io/storage-class: " + namespace + "}}"},
	} {
		manifest := strings.Replace(testdata(t, "claim-plain"), claim[0], claim[1], 1)
		newRun(t).start("--count 1 --create-claims -n "+namespace+" --pod-template", writeFile(t, manifest)).refuses("someone's data", namespace)
	}
	if claim := kubectl(t, "get -o jsonpath={.spec.claimRef} persistentvolume "+namespace); claim != "" {
		t.Errorf("the volume is bound to %s", claim)
	}
}

func TestObjectsThatTheUserAppliedStay(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"the run's sweep": syscall.SIGINT, "cleanup": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			namespace := sharedNamespace(t)
			p := newRun(t).start("--qps 0.5 --duration 10m -n "+namespace+" --pod-template", writeFile(t, testdata(t, "with-objects")))
			p.awaitPods(1)
			apply(t, namespace, testdata(t, "users-own-objects"))
			p.signal(signal)
			p.exits(130, -1)
			tool(t, "cleanup -n "+namespace+" --run-id "+p.id).exits(0)
			left := objectsIn(t, namespace)
			if !strings.Contains(left, "app-cfg") || !strings.Contains(left, "app-sec") || strings.Contains(left, "app-sa") {
				t.Errorf("the namespace has:\n%s", left)
			}
		})
	}
}

func TestTwoRunsOfOneTemplateShareItsObjects(t *testing.T) {
	t.Parallel()
	namespace := sharedNamespace(t)
	before := objectsIn(t, namespace)
	line := "--qps 0.5 --duration 10m -n " + namespace + " --pod-template " + writeFile(t, testdata(t, "with-objects"))
	first := newRun(t).start(line)
	first.awaitPods(1)
	second := newRun(t).start(line)
	second.awaitPods(1)
	first.signal(syscall.SIGINT)
	first.exits(130)
	for _, name := range []string{"app-cfg", "app-sec", "app-sa"} {
		if !strings.Contains(objectsIn(t, namespace), name) {
			t.Errorf("the first run took %s from the second", name)
		}
	}
	second.signal(syscall.SIGINT)
	second.exits(130).tripped()
	if after := objectsIn(t, namespace); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestNoSecretReachesAnOutput(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, file, flags string
		code              int
		// cause is what must stay readable.
		cause string
	}{
		{name: "volume fields", file: "known-secret-elsewhere", flags: "--dry-run --pod-template", cause: "mountOptions: '[redacted]'"},
		{name: "the canary's error", file: "secret-in-error", flags: "--count 1 --pod-template", code: 2, cause: "executable file not found"},
		{
			name: "a failed start", file: "secret-in-error", flags: "check --no-canary --start-timeout 20s --pod-template",
			code: 3, cause: "executable file not found",
		},
		{name: "a probe's body", file: "http-probe-body", flags: "--count 1 --delete-after 15s --pod-template", cause: "Readiness probe warning"},
		{name: "an action's output", file: "scenario-real-secret", flags: "check --scenario-file", code: 1, cause: "exec: expected [redacted], saw [redacted]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			namespace, recordings := sharedNamespace(t), t.TempDir()
			kubectl(t, "create secret generic prod-db --from-literal pw=Db-LEAKME-11w -n "+namespace)
			recording := filepath.Join(recordings, "run.jsonl")
			p := newRun(t).start(test.flags, writeFile(t, testdata(t, test.file)), "--verbose", "-n", namespace, "--record", recording).exits(test.code)
			folders := []string{recordings}
			if test.code != 2 && !strings.Contains(test.flags, "--dry-run") {
				folders = append(folders, p.out)
			}
			if outputs := p.outputs(folders...); !strings.Contains(outputs, test.cause) {
				t.Errorf("no output says %q", test.cause)
			}
			p.toldNoSecret(folders...)
		})
	}
}
