package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

func TestPickClass(t *testing.T) {
	kataNode := corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kata": "true"}}}
	qemuNode := *kataNode.DeepCopy()
	qemuNode.Status.RuntimeHandlers = []corev1.NodeRuntimeHandler{{Name: "runc"}, {Name: "kata-qemu"}}
	for _, test := range []struct {
		classes, wanted, want string
		node                  corev1.Node
	}{
		{classes: "gvisor kata-vm-isolation", node: kataNode, want: "kata-vm-isolation"},
		{classes: "kata kata-remote kata-nvidia-gpu", node: kataNode, want: "kata"},
		{classes: "kata-clh kata-qemu", node: qemuNode, want: "kata-qemu"},
		{classes: "kata-remote", wanted: "kata-remote", want: "kata-remote"},
		{classes: "kata-clh kata-qemu", node: kataNode, want: "this cluster has several Kata RuntimeClasses: kata-clh, kata-qemu"},
		{classes: "gvisor", node: kataNode, want: "this cluster has no Kata RuntimeClass (it has: gvisor)"},
		{classes: "kata-remote", node: kataNode, want: "each Kata RuntimeClass here either has no node to run on, or starts cloud VMs (kata-remote)"},
		{classes: "kata-qemu", want: "each Kata RuntimeClass here either has no node to run on, or starts cloud VMs (kata-qemu)"},
	} {
		var classes []nodev1.RuntimeClass
		for name := range strings.FieldsSeq(test.classes) {
			classes = append(classes, nodev1.RuntimeClass{
				ObjectMeta: metav1.ObjectMeta{Name: name}, Handler: name, Scheduling: &nodev1.Scheduling{NodeSelector: kataNode.Labels},
			})
		}
		class, err := pickClass(classes, []corev1.Node{test.node}, test.wanted)
		if err != nil && err.Error() != test.want || err == nil && class.Name != test.want {
			t.Errorf("of %s: %v, %v; want %s", test.classes, class, err, test.want)
		}
	}
}

func TestSandboxOf(t *testing.T) {
	node := &corev1.NodeSystemInfo{KernelVersion: "5.14", BootID: "a"}
	for seen, want := range map[[2]string]model.Sandbox{
		{"5.14", "a"}: model.OnHost, {"5.14", ""}: model.OnHost, {"6.12", ""}: model.InVM, {"5.14", "b"}: model.InVM,
	} {
		if got := sandboxOf(seen[0], seen[1], node); got != want {
			t.Errorf("%v: %s, want %s", seen, got, want)
		}
	}
}

// serving returns a client of a server that has these JSON answers, and forbids all else. A key
// with no query matches any.
func serving(t *testing.T, answers map[string]string) *session {
	t.Helper()
	return handledBy(t, func(w http.ResponseWriter, r *http.Request) {
		answer, ok := answers[r.Method+" "+r.URL.RequestURI()]
		if !ok {
			answer, ok = answers[r.Method+" "+r.URL.Path]
		}
		if w.Header().Set("Content-Type", "application/json"); !ok {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, answer)
	})
}

func handledBy(t *testing.T, handler http.HandlerFunc) *session {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	config := fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Connect(Access{Kubeconfig: path})
	if err != nil {
		t.Fatal(err)
	}
	return &session{Client: c, namespace: "mine", result: NewPreflightResult(nil), missingRights: map[scenario.ObjectKind]string{}}
}

func TestChooseUser(t *testing.T) {
	const group, namespace = "GET /apis/security.openshift.io", "GET /api/v1/namespaces/mine"
	if user := serving(t, nil).chooseUser(t.Context()); *user != nobody {
		t.Errorf("plain Kubernetes: %d", *user)
	}
	if user := serving(t, map[string]string{group: "{}"}).chooseUser(t.Context()); user != nil {
		t.Errorf("OpenShift, with no right to read the namespace: %d", *user)
	}
	annotated := `{"kind":"Namespace","apiVersion":"v1","metadata":{"annotations":{"openshift.io/sa.scc.uid-range":"1000680000/10000"}}}`
	if user := serving(t, map[string]string{group: "{}", namespace: annotated}).chooseUser(t.Context()); *user != 1000680000 {
		t.Errorf("OpenShift: %d", *user)
	}
}

func TestInjectedContainerSkipsScenariosThatMustEnd(t *testing.T) {
	c := serving(t, map[string]string{
		"POST /api/v1/namespaces/mine/pods": `{"kind":"Pod","apiVersion":"v1","spec":{"containers":[{"name":"main"},{"name":"mesh-proxy"}]}}`,
	})
	preflight := c.result
	for _, s := range []*scenario.Scenario{scenario.Job(time.Second, time.Minute), scenario.Resident()} {
		if err := c.admit(t.Context(), scenario.Weighted{Scenario: s}, ""); err != nil {
			t.Fatal(err)
		}
	}
	if len(preflight.Scenarios) != 1 || !strings.Contains(preflight.Skipped["job"], "webhook") {
		t.Errorf("%d admitted; skipped: %v", len(preflight.Scenarios), preflight.Skipped)
	}
}

func TestCleanAllSparesOnlyActiveRuns(t *testing.T) {
	item := func(id string, alive time.Time) string {
		return fmt.Sprintf(`{"metadata":{"name":"podchurn-%[1]s","creationTimestamp":"2020-01-01T00:00:00Z","labels":{"podchurn/run":%[1]q},"annotations":{%q:%q}}}`,
			id, aliveAnnotation, alive.Format(time.RFC3339))
	}
	const noPods = `{"kind":"PodList","apiVersion":"v1"}`
	cleaned, err := serving(t, map[string]string{
		"GET /version": "{}", "GET /api/v1/pods": noPods, "GET /api/v1/namespaces/podchurn-dead/pods": noPods, "DELETE /api/v1/namespaces/podchurn-dead": "{}",
		"GET /api/v1/namespaces": `{"kind":"NamespaceList","apiVersion":"v1","items":[` + item("dead", time.Now().Add(-time.Hour)) + "," + item("live", time.Now()) + "]}",
	}).Clean(t.Context(), Cleanup{Timeout: time.Second})
	if err != nil || len(cleaned) != 2 || cleaned[0].Namespaces != 1 || !cleaned[1].Spared {
		t.Errorf("%+v, %v", cleaned, err)
	}
}

func TestSignsOfLife(t *testing.T) {
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	c, template := &session{plan: Plan{LongestWait: time.Hour}}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)}}
	if got := lastAlive(&template.ObjectMeta); !got.Equal(created) {
		t.Errorf("a plain pod counts until %s", got)
	}
	if c.markLongestWait(template); !lastAlive(&template.ObjectMeta).Equal(created.Add(time.Hour)) {
		t.Errorf("the pod of a run that may not patch counts until %s", lastAlive(&template.ObjectMeta))
	}
}

func TestExecTimeOutScenariosNeedTheirGate(t *testing.T) {
	const configz = "GET /api/v1/nodes/a/proxy/configz"
	for _, test := range []struct {
		kubelet string
		answers map[string]string
		skipped int
	}{
		{kubelet: "v1.34.3"},
		{kubelet: "v1.34.3", answers: map[string]string{configz: `{"kubeletconfig":{"featureGates":{"ExecProbeTimeout":false}}}`}, skipped: 4},
		{kubelet: "v1.34.1-gke.100", skipped: 4},
		{kubelet: "v1.35.0-gke.100"},
	} {
		c := serving(t, test.answers)
		c.result.Environment.Nodes = []room.Node{{Name: "a", KubeletVersion: test.kubelet}}
		for _, s := range scenario.Builtin() {
			c.result.Admit(workload.PreparedScenario{Weighted: scenario.Weighted{Scenario: s}}, &corev1.Pod{})
		}
		if c.skipForKubeletSettings(t.Context()); len(c.result.Skipped) != test.skipped {
			t.Errorf("%+v: skipped %v", test, c.result.Skipped)
		}
	}
}

func TestClassesShareTheirNodes(t *testing.T) {
	class := func(name, selector string) string {
		return fmt.Sprintf(`{"metadata":{"name":%q},"handler":%[1]q,"scheduling":{"nodeSelector":{%s},"tolerations":[{"key":%[1]q}]}}`, name, selector)
	}
	for versus, want := range map[string]string{"none": "kata=true", "clh": "clh=true,kata=true", "elsewhere": "needs nodes with kata=false"} {
		c := serving(t, map[string]string{"GET /apis/node.k8s.io/v1/runtimeclasses": `{"kind":"RuntimeClassList","apiVersion":"node.k8s.io/v1","items":[` +
			class("kata", `"kata":"true"`) + "," + class("clh", `"clh":"true"`) + "," + class("elsewhere", `"kata":"false"`) + "]}"})
		c.plan.Versus = []string{versus}
		err := c.chooseRuntimeClasses(t.Context())
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && (labels.Set(c.plan.Pods.NodeSelector).String() != want || c.plan.Pods.Tolerations[0].Key != "kata") {
			t.Errorf("%s: %+v, %v", versus, c.plan.Pods, err)
		}
	}
}

func TestVersusRefusesAWebhooksClass(t *testing.T) {
	c := serving(t, map[string]string{"POST /api/v1/namespaces/mine/pods": `{"kind":"Pod","apiVersion":"v1","spec":{"runtimeClassName":"kata"}}`})
	if err := c.admit(t.Context(), scenario.Weighted{Scenario: scenario.Resident()}, model.NoRuntimeClass); err == nil || !strings.Contains(err.Error(), "webhook gives its pods the RuntimeClass kata") {
		t.Error(err)
	}
}

func TestScenariosAreSkippedForWhatANodeLacks(t *testing.T) {
	c := serving(t, map[string]string{
		"GET /api/v1/nodes/a/proxy/configz": `{"kubeletconfig":{"containerLogMaxSize":"5Mi","featureGates":{"InPlacePodVerticalScaling":false}}}`,
	})
	c.nodes = []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: corev1.NodeStatus{Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}}
	c.result.Environment.Nodes = []room.Node{{Name: "a", KubeletVersion: "v1.34.3"}}
	for _, s := range scenario.Builtin() {
		c.result.Admit(workload.PreparedScenario{Weighted: scenario.Weighted{Scenario: s}}, &corev1.Pod{})
	}
	c.skipForSmallNodes()
	c.skipForKubeletSettings(t.Context())
	if skipped := slices.Sorted(maps.Keys(c.result.Skipped)); !slices.Equal(skipped, []string{"cpu-usable", "logs-large", "resize"}) {
		t.Errorf("skipped %v", c.result.Skipped)
	}
}
