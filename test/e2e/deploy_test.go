package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"podchurn/internal/result"
	"podchurn/internal/scenario"
)

// overlay is what a user would write: their image, their arguments, and here a static volume.
const overlay = `
resources: [%s]
images: [{name: podchurn, newName: localhost/podchurn, newTag: local}]
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: podchurn, namespace: podchurn}
      data: {podchurn.yaml: "{qps: 1, duration: 12s, seed: 1, allow-host-kernel: true, image: 'localhost/busybox:local'}"}
  - target: {kind: PersistentVolumeClaim}
    patch: '[{"op": "add", "path": "/spec/storageClassName", "value": "static"}]'
`

const volume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  storageClassName: static
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce, ReadWriteMany]
  claimRef: {namespace: podchurn, name: %[1]s}
  hostPath: {path: %[2]s}
`

// deploy applies the manifests, and returns the folders of the nightly job's results and of the shards'.
func deploy(t *testing.T, resources string) (nightly, sharded string) {
	t.Helper()
	cluster, folder := needLocalCluster(t), t.TempDir()
	if err := os.CopyFS(filepath.Join(folder, "deploy"), os.DirFS(repoPath("deploy"))); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, "kustomization.yaml"), fmt.Appendf(nil, overlay, resources), 0o600); err != nil {
		t.Fatal(err)
	}
	nightly, sharded = filepath.Join(cluster, "podchurn-results"), filepath.Join(cluster, "podchurn-shards")
	for _, path := range []string{nightly, sharded} {
		// fsGroup does not apply to a hostPath.
		mustRun(t, "", "install", "-d", "-m", "777", path)
		apply(t, "default", fmt.Sprintf(volume, filepath.Base(path), path))
	}
	kubectl(t, "apply -k", folder)
	t.Cleanup(func() {
		kubectl(t, "delete --ignore-not-found -k", folder)
		kubectl(t, "delete persistentvolumes --all")
		mustRun(t, "", "rm", "-r", nightly, sharded)
	})
	return nightly, sharded
}

// runJobs starts tonight's job, and waits until it and these others have passed.
func runJobs(t *testing.T, others ...string) {
	t.Helper()
	kubectl(t, "create job tonight --from cronjob/podchurn-nightly -n podchurn")
	for _, job := range append(others, "tonight") {
		var ends string
		await(t, "the Job ends", func(context.Context) bool {
			ends = kubectl(t, "get job "+job+" -n podchurn -o jsonpath={.status.conditions[*].type}")
			return strings.Contains(ends, "Complete") || strings.Contains(ends, "Failed")
		})
		if strings.Contains(ends, "Failed") {
			t.Fatalf("%s failed:\n%s", job, kubectl(t, "logs --tail 100 -n podchurn -l job-name="+job))
		}
	}
	if left := kubectl(t, "get pods -o name -n podchurn-load"); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}

// fetchResults copies the nightly job's results out as the docs say, and returns their folder.
func fetchResults(t *testing.T) string {
	t.Helper()
	manifest, err := os.ReadFile(repoPath("deploy/fetch-results.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	apply(t, "podchurn", strings.Replace(string(manifest), scenario.DefaultImage, os.Getenv("E2E_IMAGE"), 1))
	folder := filepath.Join(t.TempDir(), "results")
	kubectl(t, "wait --for condition=Ready -n podchurn pod/podchurn-results")
	kubectl(t, "cp podchurn/podchurn-results:/results", folder)
	kubectl(t, "delete -n podchurn pod/podchurn-results")
	return folder
}

func TestOverlayRunsTheNodeAgent(t *testing.T) {
	skipIfShort(t)
	nightly, _ := deploy(t, "deploy/node-agent")
	runJobs(t)
	tool(t, "report", nightly).exits(0).says("Node agents", "A running sandbox took")
}

func TestManifestsRunUnderTheirOwnRights(t *testing.T) {
	skipIfShort(t)
	nightly, sharded := deploy(t, "deploy, deploy/sharded")
	runJobs(t, "podchurn-sharded")
	tool(t, "report", fetchResults(t)).exits(0).says("12 pods", "did NOT run in a VM")
	if trend, err := os.ReadFile(filepath.Join(nightly, "trend", result.MarkdownFile)); !strings.Contains(string(trend), "too few runs have the load of the latest: 1 of") {
		t.Errorf("the trend after the soak: %s, %v", trend, err)
	}

	runs, _ := filepath.Glob(sharded + "/*")
	merged := filepath.Join(t.TempDir(), "merged")
	tool(t, "report --out", merged, runs[0]).exits(0)
	load := func(dir string) *result.Summary {
		r, err := result.Load(dir)
		if err != nil {
			t.Fatal(err)
		}
		return &r.Summary
	}
	sum, a, b := load(merged), load(runs[0]+"/shard-0"), load(runs[0]+"/shard-1")
	if a.Pods.Created != 6 || sum.Pods.Created != a.Pods.Created+b.Pods.Created || sum.Pods.Ran != a.Pods.Ran+b.Pods.Ran || sum.Rate.Requested != 1 {
		t.Errorf("%+v and %+v merged to %+v", a.Pods, b.Pods, sum.Pods)
	}
	for name, latency := range sum.Latency {
		if latency.Count != a.Latency[name].Count+b.Latency[name].Count || latency.MaxMs != max(a.Latency[name].MaxMs, b.Latency[name].MaxMs) {
			t.Errorf("%s: %+v and %+v merged to %+v", name, a.Latency[name], b.Latency[name], latency)
		}
	}
	tool(t, "report", runs[0]+"/shard-1").exits(3).says("shard 0/2 is missing")
}
