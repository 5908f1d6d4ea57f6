package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"podchurn/internal/input"
	"podchurn/internal/model"
)

// testSecrets matches the secrets in testdata: forwards, backwards, in base64, and what a program makes of them.
var testSecrets = regexp.MustCompile(`s3cr|terc3s|zM2NyZXQ|czNjcmV0|MzY3Jld|LEAK|KAEL|pin=|"48151|Ym9iOlpx|BODYWORDS`)

// outputs is what the process printed, and the files under these folders.
func (p *process) outputs(folders ...string) string {
	p.t.Helper()
	all := []string{p.text()}
	for _, folder := range folders {
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := input.ReadText(path, 1<<30)
			all = append(all, string(text))
			return err
		})
		if err != nil {
			p.t.Error(err)
		}
	}
	return strings.Join(all, "\n")
}

func (p *process) toldNoSecret(folders ...string) *process {
	p.t.Helper()
	outputs := p.outputs(folders...)
	if at := testSecrets.FindStringIndex(outputs); at != nil {
		p.t.Errorf("an output has %q", outputs[max(at[0]-100, 0):at[1]])
	}
	return p
}

func objectsIn(t *testing.T, namespace string) string {
	t.Helper()
	return kubectl(t, "get configmaps,secrets,serviceaccounts,persistentvolumeclaims --no-headers -n "+namespace+" -o custom-columns=:.metadata.name,:.metadata.resourceVersion")
}

// sharedNamespace returns one in which Kubernetes has made all that it will.
func sharedNamespace(t *testing.T) string {
	t.Helper()
	namespace := newNamespace(t)
	await(t, "the namespace has its root certificate", func(context.Context) bool { return strings.Contains(objectsIn(t, namespace), "kube-root-ca.crt") })
	return namespace
}

func TestJobRunsAsItIsWritten(t *testing.T) {
	t.Parallel()
	job, recordings := writeFile(t, testdata(t, "job")), t.TempDir()
	p := newRun(t).start("--qps 1 --count 6 --keep 50% --expect-exit main=3 --verbose --pod-template", job, "--record", filepath.Join(recordings, "pass.jsonl")).exits(0).leftNothing()
	p.says("ServiceAccount invoicer, ConfigMap invoice-settings, Secret invoice-keys: created for the run", "ClusterRoleBinding invoicer-admin: skipped", "Namespace billing: skipped")
	p.toldNoSecret(p.out, recordings)
	if made := kubectl(t, "get namespace/billing clusterrolebinding/invoicer-admin --ignore-not-found -o name"); made != "" {
		t.Errorf("it made %s", made)
	}

	// A finding quotes the pod's status and Events.
	p = newRun(t).start("check --expect-exit main=4 --verbose --pod-template", job, "--record", filepath.Join(recordings, "fail.jsonl.gz")).exits(1).tripped("unexpected-exit", "check-failed")
	p.says("withheld").toldNoSecret(p.out, recordings)

	p = newRun(t).start("--dry-run --pod-template", job).exits(0).toldNoSecret()
	p.says("kind: ServiceAccount", "currency: '[redacted]'", "password: '[redacted]'", "serviceAccountName: invoicer")
	wantNoLeftovers(t, p.id)
}

func TestShardsShareObjectsAndLeaveOthersAlone(t *testing.T) {
	t.Parallel()
	job, namespace := writeFile(t, testdata(t, "job")), sharedNamespace(t)
	kubectl(t, "create configmap invoice-settings --from-literal currency=EUR --from-literal theirs=1 -n "+namespace)
	// A full quota refuses a create before it looks at the name.
	kubectl(t, "create quota full --hard configmaps=2 -n "+namespace)
	before := objectsIn(t, namespace)

	long, short := newRun(t), newRun(t)
	short.id = long.id
	line := "--qps 1 --keep 50% --expect-exit main=3 -n " + namespace + " --pod-template " + job
	long.start(line + " --shard 0/2 --duration 10m").awaitPods(1)
	short.start(line+" --shard 1/2 --count 4").exits(0).says("ConfigMap invoice-settings: exists already", "Secret invoice-keys: shared with another process")
	if shared := kubectl(t, "get secrets,serviceaccounts -o name -n "+namespace+" -l "+model.RunLabel+"="+long.id); len(strings.Fields(shared)) != 2 {
		t.Errorf("while a shard runs, the run has: %s", shared)
	}
	long.signal(syscall.SIGINT)
	long.exits(130).tripped()
	if after := objectsIn(t, namespace); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestCleanupRemovesAKilledRunsObjects(t *testing.T) {
	t.Parallel()
	namespace := sharedNamespace(t)
	before := objectsIn(t, namespace)
	const claim = "\n---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ledger}, spec: {volumeName: theirs, storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
	line := "--qps 0.5 --duration 10m --create-claims -n " + namespace + " --pod-template " + writeFile(t, testdata(t, "job")+fmt.Sprintf(claim, namespace))
	newRun(t).start(line).refuses("could take a volume that holds someone's data", "no StorageClass "+namespace)
	apply(t, namespace, "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: "+namespace+"}, provisioner: example.com/none}")
	t.Cleanup(func() { kubectl(t, "delete storageclass "+namespace) })
	p := newRun(t).start(line)
	p.awaitPods(1)
	p.signal(syscall.SIGKILL)
	p.exits(-1)
	if volume := kubectl(t, "get persistentvolumeclaim ledger -o jsonpath={.spec.volumeName} -n "+namespace); volume != "" {
		t.Errorf("the claim asks for the volume %s", volume)
	}
	tool(t, "cleanup --all -n "+namespace).exits(0).says("spared")
	tool(t, "cleanup --run-id "+p.id).exits(0).says("and 4 other objects")
	await(t, "the namespace is as it was", func(context.Context) bool { return objectsIn(t, namespace) == before })
}

func TestUnmetReferencesAreAllNamed(t *testing.T) {
	t.Parallel()
	namespace := sharedNamespace(t)
	before := objectsIn(t, namespace)
	job := strings.NewReplacer("key: password", "key: pasword", "{secretName: invoice-keys}}", "{secretName: other-keys}}\n        - {name: data, persistentVolumeClaim: {claimName: ledger}}").Replace(testdata(t, "job"))
	newRun(t).start("-n "+namespace+" --pod-template", writeFile(t, job)).refuses(
		"invoices: the Secret other-keys, for the volume keys", "the key pasword of the Secret invoice-keys, for the environment of container main",
		"the PersistentVolumeClaim ledger, for the volume data", "--create-claims")
	if after := objectsIn(t, namespace); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestUserWhoMayOnlyMakePodsRunsAPreparedJob(t *testing.T) {
	t.Parallel()
	namespace, job := sharedNamespace(t), testdata(t, "job")
	kubectl(t, "create serviceaccount invoicer -n "+namespace)
	kubectl(t, "create configmap invoice-settings --from-literal currency=EUR -n "+namespace)
	kubectl(t, "create secret generic invoice-keys --from-literal password=plain-s3cret-value --from-literal token=t -n "+namespace)
	as := "--runtime-class " + runtimeClass() + " -n " + namespace + " --kubeconfig " + kubeconfigOf(t, tokenOf(t, namespace, "create,delete,list,watch"))
	p := newRun(t).start("check --expect-exit main=3 --scenario invoices,secret-volume,cpu-usable,pod-mtu "+as+" --pod-template", writeFile(t, job)).exits(0).leftNothing()
	p.says("Secret invoice-keys: not created, since this user may not create").toldNoSecret(p.out)
	if skipped := p.summary().SkippedScenarios; len(skipped) != 3 || !strings.Contains(skipped["secret-volume"], "secrets") {
		t.Errorf("skipped: %v", skipped)
	}
}

func TestScenariosRemoveTheirObjectsAndTheirPeer(t *testing.T) {
	t.Parallel()
	namespace := sharedNamespace(t)
	before := objectsIn(t, namespace)
	apply(t, namespace, "{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {memory: 384Mi}}]}}")
	p := newRun(t).start("check --scenario secret-volume,configmap-update,pod-to-pod,memory-usable,resize -n " + namespace).exits(0).leftNothing()
	if skipped := p.summary().SkippedScenarios; len(skipped) != 2 || !strings.Contains(skipped["memory-usable"], "maximum memory usage") || !strings.Contains(skipped["resize"], "maximum memory usage") {
		t.Errorf("skipped: %v", skipped)
	}
	if after := objectsIn(t, namespace); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestKeptTemplateIsLeftUntilItIsReady(t *testing.T) {
	t.Parallel()
	needCluster(t)
	pod := "{kind: Pod, spec: {terminationGracePeriodSeconds: 1, containers: [{name: slow, image: " + os.Getenv("E2E_IMAGE") +
		", command: [sleep, '3600'], readinessProbe: {exec: {command: ['true']}, initialDelaySeconds: 40, periodSeconds: 1}}]}}"
	s := newRun(t).start("check --pod-template", writeFile(t, pod)).exits(0).summary()
	if ready := s.Latency[model.ReadyLatency]; ready.Count != 1 || s.Stages.NeverReady != 0 || ready.MaxMs < 35_000 {
		t.Errorf("ready: %+v", ready)
	}
}

func TestTemplateThatItsOwnProbeKillsPasses(t *testing.T) {
	t.Parallel()
	needCluster(t)
	// The kubelet's Event is found by the container's name, which must outlive redaction.
	const manifest = "{kind: Secret, metadata: {name: login}, stringData: {username: postgres}}\n---\n{kind: Pod, spec: {restartPolicy: %s, terminationGracePeriodSeconds: 1, containers: [" +
		"{name: postgres-exporter, image: %s, command: [sleep, '3600'], livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 1}}]}}"
	for _, policy := range []string{"Never", "Always"} {
		file := writeFile(t, fmt.Sprintf(manifest, policy, os.Getenv("E2E_IMAGE")))
		s := newRun(t).start("--count 1 --delete-after 15s --expect-exit postgres-exporter=never --pod-template", file).exits(0, 3).tripped().summary()
		if s.Excuses["failed-probe"].Pods != 1 {
			t.Errorf("%s: %+v", policy, s.Excuses)
		}
	}
}
