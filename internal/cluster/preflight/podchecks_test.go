package preflight

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/actions"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kubetest"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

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

// onNodes returns PodChecks whose pods succeed at once on the first node that accepts them, unless
// that is called "offline", or their class is "broken". It records those nodes in ran.
func onNodes(t *testing.T, nodes []corev1.Node, ran *[]string) *PodChecks {
	t.Helper()
	var mu sync.Mutex
	pods := map[string][]corev1.Pod{}
	namespace := kubetest.Handle(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		p := corev1.Pod{}
		switch {
		case strings.HasSuffix(r.URL.Path, "/nodes"):
			_ = json.NewEncoder(w).Encode(&corev1.NodeList{Items: nodes})
		case r.Method == http.MethodPost:
			kubetest.DecodeBody(t, r, &p)
			p.Name = fmt.Sprint(len(*ran))
			p.Status.Phase = corev1.PodSucceeded
			p.Spec.NodeName = nodes[slices.IndexFunc(nodes, func(n corev1.Node) bool { return isSchedulable(&n, &p) })].Name
			if p.Spec.NodeName == "offline" || classOf(&p) == "broken" {
				waiting := &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}
				p.Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: waiting}}}}
			}
			*ran = append(*ran, p.Spec.NodeName)
			pods[p.Name] = []corev1.Pod{p}
			_ = json.NewEncoder(w).Encode(&p)
		case r.Method == http.MethodDelete:
			delete(pods, r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:])
		default:
			name := strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
			_ = json.NewEncoder(w).Encode(&corev1.PodList{Items: pods[name]})
		}
	})
	a := newAdmission(namespace)
	c := &PodChecks{helpers: a.helpers, actions: &actions.Runner{}, options: scenario.Options{Image: "busybox:1"}, nodes: nodes, result: a.result}
	resident := scenario.Resident()
	prepared := workload.PreparedScenario{Weighted: scenario.Weighted{Scenario: resident}, Template: resident.Build(c.options)}
	c.result.Admit(prepared, &corev1.Pod{})
	return c
}

func TestImagesArePulledOnEveryEligibleNode(t *testing.T) {
	nodes := []corev1.Node{
		readyNode("first"),
		readyNode("has-it", "docker.io/library/busybox:1"),
		readyNode("lacks-it", "docker.io/my-busybox:1"),
		readyNode("offline"),
		readyNode("tainted"),
	}
	nodes[4].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	for class, want := range map[string][]string{"kata": {"first", "lacks-it", "offline"}, "kata-remote": {"first"}} {
		var ran []string
		c := onNodes(t, nodes, &ran)
		c.result.Environment.RuntimeClass = class
		err := c.Run(t.Context())
		slices.Sort(ran)
		if err != nil || !slices.Equal(ran, want) || strings.Contains(fmt.Sprint(c.result.Notes), "node offline") != (class == "kata") {
			t.Errorf("%s: preflight pods ran on %v, with the notes %q and the error %v", class, ran, c.result.Notes, err)
		}
	}
}

func TestFailedCanaryOfAVersusClassIsAVersusError(t *testing.T) {
	for _, test := range []struct {
		class, versus string
		isVersusError bool
	}{
		{class: "kata", versus: "broken", isVersusError: true},
		{class: "broken", versus: model.NoRuntimeClass},
	} {
		c := onNodes(t, []corev1.Node{readyNode("a")}, new([]string))
		c.options.RuntimeClass = test.class
		c.result.Environment.RuntimeClass = test.class
		c.result.Environment.Versus = []model.Class{{Name: test.versus}}
		err := c.Run(t.Context())
		if !errors.Is(err, helperpod.ErrImage) || cluster.IsVersusError(err, test.versus) != test.isVersusError {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestManyFailedPullsMakeFewNotes(t *testing.T) {
	result := cluster.NewPreflightResult(nil)
	var failed []pull
	for i := range 200 {
		failed = append(failed, pull{helper: helperpod.Pod{Title: "a pod"}, node: fmt.Sprint("n", i), err: helperpod.ErrImage})
	}
	noteFailedPulls(failed, result)
	if len(result.Notes) != 4 || !strings.HasSuffix(result.Notes[3], "n3, n4, n5 and 194 more") {
		t.Errorf("%q", result.Notes)
	}
}
