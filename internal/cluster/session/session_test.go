package session

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/cluster/kubetest"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// apiServer has one node, on which every pod succeeds at once and reports a guest kernel.
type apiServer struct {
	t *testing.T
	// rejectsPods makes admission reject every pod.
	rejectsPods bool

	mu           sync.Mutex
	pods         map[string]corev1.Pod
	hasNamespace bool
	// calls has each request as "METHOD URI".
	calls []string
}

var fixedResponses = map[string]string{
	"/version": `{"gitVersion":"v1.34.0"}`,
	"/api/v1/nodes": `{"items":[{"metadata":{"name":"a"},"status":{"conditions":[{"type":"Ready","status":"True"}],` +
		`"allocatable":{"cpu":"4","memory":"8Gi","pods":"110"},"nodeInfo":{"kernelVersion":"6.1","kubeletVersion":"v1.34.0"}}}]}`,
	"/apis/node.k8s.io/v1/runtimeclasses":                    `{"items":[{"metadata":{"name":"kata"},"handler":"kata"}]}`,
	"/apis/authorization.k8s.io/v1/selfsubjectaccessreviews": `{"status":{"allowed":true}}`,
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, r.Method+" "+r.URL.RequestURI())
	path := r.URL.Path
	switch {
	case fixedResponses[path] != "":
		fmt.Fprint(w, fixedResponses[path])
	case path == "/api/v1/namespaces":
		s.hasNamespace = true
		fmt.Fprint(w, "{}")
	case path == "/api/v1/namespaces/podchurn-test" && r.Method == http.MethodDelete:
		s.hasNamespace = false
	case strings.Contains(path, "/pods/") && r.Method == http.MethodDelete:
		delete(s.pods, filepath.Base(path))
	case strings.HasSuffix(path, "/pods") && r.Method == http.MethodPost:
		s.createPod(w, r)
	case strings.HasSuffix(path, "/pods"):
		list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: slices.Collect(maps.Values(s.pods))}
		_ = json.NewEncoder(w).Encode(&list)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (s *apiServer) createPod(w http.ResponseWriter, r *http.Request) {
	if s.rejectsPods {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	var p corev1.Pod
	kubetest.DecodeBody(s.t, r, &p)
	if !r.URL.Query().Has("dryRun") {
		p.Name = cmp.Or(p.Name, p.GenerateName+"1")
		p.UID = types.UID("uid-" + p.Name)
		p.Spec.NodeName = "a"
		p.Status.Phase = corev1.PodSucceeded
		terminated := &corev1.ContainerStateTerminated{Message: "kernel=6.12 boot=guest"}
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: terminated}}}
		s.pods[p.Name] = p
	}
	_ = json.NewEncoder(w).Encode(&p)
}

func (s *apiServer) wantNothingLeft() {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasNamespace || len(s.pods) > 0 {
		s.t.Errorf("the namespace is left: %t; pods left: %d; calls:\n%s", s.hasNamespace, len(s.pods), strings.Join(s.calls, "\n"))
	}
}

func newAPIServer(t *testing.T) (*apiServer, Cluster) {
	t.Helper()
	server := &apiServer{t: t, pods: map[string]corev1.Pod{}}
	return server, Cluster{Client: kubetest.Handle(t, server.ServeHTTP).Client}
}

func testPlan(namespace string) cluster.Plan {
	return cluster.Plan{
		RunID:        "test",
		Namespace:    namespace,
		Mix:          []scenario.Weighted{{Scenario: scenario.Resident()}},
		Pods:         scenario.Options{Image: "busybox:1"},
		StartTimeout: time.Minute,
		Progress:     func(string) {},
	}
}

func TestRunFromPreflightToSweep(t *testing.T) {
	for given, want := range map[string]string{"": "podchurn-test", "shared": "shared"} {
		t.Run(want, func(t *testing.T) {
			server, target := newAPIServer(t)
			result, err := target.Preflight(t.Context(), testPlan(given))
			if err != nil {
				t.Fatal(err)
			}
			if env := result.Environment; env.Namespace != want || env.RuntimeClass != "kata" || len(env.Nodes) != 1 {
				t.Errorf("%+v", env)
			}
			if err := result.Session.Canary(t.Context()); err != nil || result.Sandbox != model.InVM {
				t.Errorf("sandbox %s: %v", result.Sandbox, err)
			}

			template := result.Scenarios[0].Template
			if uid, err := result.Session.Create(t.Context(), template, "web"); err != nil || uid != "uid-web" {
				t.Errorf("UID %q: %v", uid, err)
			}
			source, _ := result.Session.Sources().Pods.(*kube.Source)
			selector, err := labels.Parse(source.LabelSelector)
			if err != nil || source.Namespace.Name != want || !selector.Matches(labels.Set(template.Labels)) {
				t.Errorf("the watch %+v misses a pod with the labels %v: %v", source, template.Labels, err)
			}
			if selector.Matches(labels.Set{model.RunLabel: "other"}) {
				t.Errorf("the selector %s matches another run's pod", selector)
			}

			swept, err := result.Session.Sweep(t.Context(), time.Minute)
			if err != nil || !slices.Equal(swept.Found, []string{"web"}) {
				t.Errorf("%+v, %v", swept, err)
			}
			server.wantNothingLeft()
		})
	}
}

func TestFailedPreflightDeletesItsNamespace(t *testing.T) {
	server, target := newAPIServer(t)
	server.rejectsPods = true
	_, err := target.Preflight(t.Context(), testPlan(""))
	if !strings.Contains(fmt.Sprint(err), "refuses the pod of scenario") {
		t.Error(err)
	}
	server.wantNothingLeft()
}
