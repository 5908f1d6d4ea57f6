package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

func readyNode(name string, images ...string) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}, Images: []corev1.ContainerImage{{Names: images}},
	}}
}

// onNodes returns a session whose pods succeed at once on the first node that accepts them, unless
// that is called "offline". It notes those nodes in ran.
func onNodes(t *testing.T, nodes []corev1.Node, ran *[]string) *session {
	t.Helper()
	var mu sync.Mutex
	pods := map[string][]corev1.Pod{}
	c := handledBy(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		p := corev1.Pod{}
		switch {
		case strings.HasSuffix(r.URL.Path, "/nodes"):
			_ = json.NewEncoder(w).Encode(&corev1.NodeList{Items: nodes})
		case r.Method == http.MethodPost:
			body, _ := io.ReadAll(r.Body)
			var envelope runtime.Unknown
			if err := cmp.Or(envelope.Unmarshal(body[len("k8s\x00"):]), p.Unmarshal(envelope.Raw)); err != nil {
				t.Error(err)
			}
			p.Name, p.Status.Phase = fmt.Sprint(len(*ran)), corev1.PodSucceeded
			p.Spec.NodeName = nodes[slices.IndexFunc(nodes, func(n corev1.Node) bool { return accepts(&n, &p) })].Name
			if p.Spec.NodeName == "offline" {
				p.Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}}}}
			}
			*ran, pods[p.Name] = append(*ran, p.Spec.NodeName), []corev1.Pod{p}
			_ = json.NewEncoder(w).Encode(&p)
		case r.Method == http.MethodDelete:
			delete(pods, r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:])
		default:
			_ = json.NewEncoder(w).Encode(&corev1.PodList{Items: pods[strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")]})
		}
	})
	c.nodes, c.options, c.plan = nodes, scenario.Options{Image: "busybox:1"}, Plan{StartTimeout: time.Minute, Progress: func(string) {}}
	resident := scenario.Resident()
	c.result.Admit(workload.PreparedScenario{Weighted: scenario.Weighted{Scenario: resident}, Template: resident.Build(c.options)}, &corev1.Pod{})
	return c
}

func TestImagesArePulledOnEveryEligibleNode(t *testing.T) {
	nodes := []corev1.Node{readyNode("first"), readyNode("has-it", "docker.io/library/busybox:1"), readyNode("lacks-it", "docker.io/my-busybox:1"), readyNode("offline"), readyNode("tainted")}
	nodes[4].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	for class, want := range map[string][]string{"kata": {"first", "lacks-it", "offline"}, "kata-remote": {"first"}} {
		var ran []string
		c := onNodes(t, nodes, &ran)
		c.result.Environment.RuntimeClass = class
		err := c.Canary(t.Context())
		if slices.Sort(ran); err != nil || !slices.Equal(ran, want) || strings.Contains(fmt.Sprint(c.result.Notes), "node offline") != (class == "kata") {
			t.Errorf("%s: trial pods ran on %v, with the notes %q and the error %v", class, ran, c.result.Notes, err)
		}
	}
}

func TestCanaryNamesACommandThatCRIOCannotStart(t *testing.T) {
	p := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
		{Name: "app", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerError", Message: "/nope not found"}}},
	}}}
	if err := findObstacle(p, podEvents{}, time.Second, time.Hour); err != nil {
		t.Errorf("the kubelet had no time to try again: %v", err)
	}
	if err := findObstacle(p, podEvents{}, time.Minute, time.Hour); err == nil || !strings.Contains(err.Error(), "/nope not found") {
		t.Error(err)
	}
}

func TestManyFailedPullsMakeFewNotes(t *testing.T) {
	c := serving(t, nil)
	var failed []pull
	for i := range 200 {
		failed = append(failed, pull{of: &trial{title: "a pod", template: &corev1.Pod{}}, node: fmt.Sprint("n", i), err: errImage})
	}
	if c.noteFailedPulls(failed); len(c.result.Notes) != 4 || !strings.HasSuffix(c.result.Notes[3], "n3, n4, n5 and 194 more") {
		t.Errorf("%q", c.result.Notes)
	}
}

func TestNodesAreReadByPagesAndKeepNoImages(t *testing.T) {
	pages := map[string]corev1.NodeList{
		"":     {ListMeta: metav1.ListMeta{Continue: "more"}, Items: []corev1.Node{readyNode("a", "busybox:1")}},
		"more": {Items: []corev1.Node{readyNode("b", "busybox:2")}},
	}
	c := handledBy(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(pages[r.URL.Query().Get("continue")])
	})
	nodes, err := c.listNodes(t.Context())
	if err != nil || len(nodes) != 2 || nodes[1].Name != "b" || len(nodes[0].Status.Images)+len(nodes[1].Status.Images) > 0 {
		t.Errorf("%v: %+v", err, nodes)
	}
}
