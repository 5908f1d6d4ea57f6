package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"podchurn/hack/fault"
	"podchurn/internal/model"
	"podchurn/internal/run"
)

func needCluster(t *testing.T) {
	t.Helper()
	if skipReason != "" {
		t.Skip(skipReason)
	}
}

// skipIfShort marks the tests that hold the whole node, and for which CI has no time.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("make test-all runs this")
	}
}

// needLocalCluster returns the folder of the local cluster, which tests may break.
func needLocalCluster(t *testing.T) string {
	t.Helper()
	needCluster(t)
	dir := os.Getenv("CLUSTER_DIR")
	if dir == "" {
		t.Skip("this test breaks the cluster, so it only runs on the local one")
	}
	return dir
}

func mustRun(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, stderr.String())
	}
	return strings.TrimSpace(string(output))
}

func kubectl(t *testing.T, line string, more ...string) string {
	t.Helper()
	return mustRun(t, "", "kubectl", append(strings.Fields(line), more...)...)
}

func apply(t *testing.T, namespace, manifest string) {
	t.Helper()
	mustRun(t, manifest, "kubectl", "apply", "-n", namespace, "-f", "-")
}

func wantNoLeftovers(t *testing.T, runID string) {
	t.Helper()
	if left := kubectl(t, "get pods,namespaces,configmaps,secrets,serviceaccounts -A -o name -l "+model.RunLabel+"="+runID); left != "" {
		t.Errorf("left on the cluster:\n%s", left)
	}
}

// newNamespace makes one that podchurn does not own.
func newNamespace(t *testing.T) string {
	t.Helper()
	needCluster(t)
	name := "e2e-" + run.Token()
	kubectl(t, "create namespace "+name)
	t.Cleanup(func() { kubectl(t, "delete namespace --wait=false "+name) })
	await(t, "the namespace has its ServiceAccount", func(context.Context) bool { return kubectl(t, "get serviceaccounts -o name -n "+name) != "" })
	return name
}

// inject makes the runtime lie about a namespace's pods, until the test ends or heal is called.
func inject(t *testing.T, namespace string, faults fault.Faults) (heal func()) {
	t.Helper()
	return injectOn(t, needLocalCluster(t), namespace, faults)
}

// injectOn does so on the node that has this folder.
func injectOn(t *testing.T, node, namespace string, faults fault.Faults) (heal func()) {
	t.Helper()
	data, err := json.Marshal(faults)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(node, "faults", namespace)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	heal = func() { _ = os.Remove(path) }
	t.Cleanup(heal)
	return heal
}

// kubeconfigWith writes the cluster's kubeconfig again, with a change.
func kubeconfigWith(t *testing.T, change func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	t.Helper()
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	if err != nil {
		t.Fatal(err)
	}
	current := config.Contexts[config.CurrentContext]
	change(config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo])
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		t.Fatal(err)
	}
	return path
}

// tokenOf makes a user who may only do these things to pods in one namespace.
func tokenOf(t *testing.T, namespace, verbs string) string {
	t.Helper()
	name := "user-" + run.Token()
	kubectl(t, "create serviceaccount "+name+" -n "+namespace)
	kubectl(t, "create role "+name+" --resource pods --verb "+verbs+" -n "+namespace)
	kubectl(t, "create rolebinding "+name+" --role "+name+" --serviceaccount "+namespace+":"+name+" -n "+namespace)
	return kubectl(t, "create token "+name+" -n "+namespace)
}

func kubeconfigOf(t *testing.T, token string) string {
	t.Helper()
	return kubeconfigWith(t, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Token: token}
	})
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
