package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// refuses checks that a run did not start, said why, and left nothing.
func (p *process) refuses(words ...string) {
	p.t.Helper()
	p.exits(2).says(words...)
	if _, err := os.Stat(p.out); err == nil {
		p.t.Error("a run that never started left a result folder")
	}
	wantNoLeftovers(p.t, p.id)
}

func runtimeClass() string { return cmp.Or(os.Getenv("E2E_RUNTIME_CLASS"), "kata-standin") }

func TestNamespaceOnlyUser(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	// The token comes from an exec plugin, as on most managed clusters.
	credential := fmt.Sprintf(`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, tokenOf(t, namespace, "create,delete,list,watch"))
	kubeconfig := kubeconfigWith(t, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: "echo", Args: []string{credential}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}}
	})
	as := "--kubeconfig " + kubeconfig + " --runtime-class " + runtimeClass()
	newRun(t).start(as).refuses("forbidden", "Pass --namespace")

	p := newRun(t).start(as + " --qps 1 --count 12 --scenario churn,attach -n " + namespace).exits(0).leftNothing()
	p.says("nodes are not checked", "Events are not checked", "may not create pods/attach")
	if s := p.summary(); s.Sandbox != model.UnknownSandbox || s.Settings.MaxInFlight != 100 || s.NotChecked["sandbox-trouble"] == "" {
		t.Errorf("sandbox %s, cap %d, not checked: %v", s.Sandbox, s.Settings.MaxInFlight, s.NotChecked)
	}
	if data, err := os.ReadFile(p.out + "/summary.json"); err != nil || strings.Contains(string(data)+p.text(), "eyJ") {
		t.Errorf("a token reached the results or the log (%v)", err)
	}
}

func TestMissingRight(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	kubeconfig := kubeconfigOf(t, tokenOf(t, namespace, "create,list,watch"))
	newRun(t).start("--runtime-class none -n "+namespace+" --kubeconfig", kubeconfig).refuses("may not delete pods")
}

func TestRestrictedNamespace(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	kubectl(t, "label namespace "+namespace+" pod-security.kubernetes.io/enforce=restricted")
	p := newRun(t).start("check --scenario churn,tmpfs-root-0644,live-grpc-passes --grpc-image localhost/missing:none -n " + namespace).exits(0).leftNothing()
	s := p.summary()
	if len(s.ScenariosThat(result.Pass)) != 6 || !strings.Contains(s.Scenarios["tmpfs-root-0644"].Reason, "root is forbidden") ||
		!strings.Contains(s.Scenarios["live-grpc-passes"].Reason, "no gRPC image") {
		t.Errorf("passed: %v; skipped: %v", s.ScenariosThat(result.Pass), s.SkippedScenarios)
	}
}

func withQuota(t *testing.T, hard string) string {
	t.Helper()
	namespace := newNamespace(t)
	kubectl(t, "create quota q --hard "+hard+" -n "+namespace)
	await(t, "the quota is counted", func(context.Context) bool {
		return kubectl(t, "get quota q -o jsonpath={.status.used} -n "+namespace) != ""
	})
	return namespace
}

func TestQuotas(t *testing.T) {
	t.Parallel()
	newRun(t).start("-n "+withQuota(t, "pods=0")).refuses("exceeded quota", "--namespace")

	namespace := withQuota(t, "pods=3,limits.memory=10Gi")
	newRun(t).start("-n "+namespace).refuses("must specify limits.memory", "--limits")
	p := newRun(t).start("--qps 3 --duration 6s --limits cpu=1,memory=128Mi -n " + namespace).exits(3).tripped().leftNothing()
	if p.says("quota was the limit"); p.summary().Settings.MaxInFlight != 2 {
		t.Errorf("the cap is %d, want 80%% of 3", p.summary().Settings.MaxInFlight)
	}
}

func TestPreflightNamesTheWayOut(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, flags string
		words       []string
	}{
		{name: "bad image", flags: "--image localhost/missing:none", words: []string{"localhost/missing:none", "Pass --image"}},
		{name: "no node matches", flags: "--node-selector e2e=nowhere", words: []string{"didn't match", "--node-selector"}},
		{name: "unknown class", flags: "--runtime-class nonesuch", words: []string{"it has: ", "--runtime-class"}},
		{name: "unknown node", flags: "--node nonesuch", words: []string{`no node "nonesuch"`}},
		{name: "missing namespace", flags: "-n nonesuch", words: []string{"not found", "Create the namespace"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			newRun(t).start(test.flags).refuses(test.words...)
		})
	}
}

func TestTaint(t *testing.T) {
	needLocalCluster(t)
	kubectl(t, "taint node local-node e2e=kata:NoSchedule")
	defer kubectl(t, "taint node local-node e2e-")
	namespace := newNamespace(t)
	newRun(t).start("-n "+namespace).refuses("untolerated taint", "--toleration")
	newRun(t).start("check --scenario succeed --node local-node --toleration e2e=kata:NoSchedule -n " + namespace).exits(0)
}

func TestDryRunCreatesNothing(t *testing.T) {
	t.Parallel()
	p := newRun(t).start("--dry-run").exits(0).says("runtimeClassName: " + runtimeClass())
	if pods := strings.Count(p.text(), "\nkind: Pod\n"); pods != 6 {
		t.Errorf("printed %d pods, want 6", pods)
	}
	wantNoLeftovers(t, p.id)
}

func TestMissingInjectedClassFails(t *testing.T) {
	t.Parallel()
	newRun(t).start("--count 3 --expect-runtime-class kata").exits(1).tripped("runtime-class-mismatch")
}
