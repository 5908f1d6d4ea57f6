package actions

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/cluster/kubetest"
	"podchurn/internal/model"
)

func newRunner(namespace *kube.Namespace) *Runner {
	return &Runner{Streams: Streams{Namespace: namespace}, Network: &Network{Helpers: &helperpod.Runner{Namespace: namespace}}}
}

func podList(pod string) string { return `{"kind":"PodList","apiVersion":"v1","items":[` + pod + "]}" }

// withPod serves the pod "web", which is being deleted once isDeleted says so. proxy answers for it.
func withPod(t *testing.T, isDeleted func() bool, proxy http.HandlerFunc) *Runner {
	t.Helper()
	namespace := kubetest.Handle(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/proxy") {
			proxy(w, r)
			return
		}
		deletion := "null"
		if isDeleted() {
			deletion = `"2026-01-01T00:00:00Z"`
		}
		const pod = `{"metadata":{"name":"web","deletionTimestamp":%s},"spec":{"nodeName":"b","containers":[{}]}}`
		fmt.Fprint(w, podList(fmt.Sprintf(pod, deletion)))
	})
	return newRunner(namespace)
}

func never() bool { return false }

func TestGetKeepsItsQuery(t *testing.T) {
	c := withPod(t, never, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.RequestURI()) })
	outcome, err := c.Act(t.Context(), "web", []model.Action{{Get: "8080/a%20b?full=1", Want: "/pods/$(name):8080/proxy/a%20b?full=1"}})
	if outcome != (model.ActionOutcome{}) || err != nil {
		t.Errorf("%+v, %v", outcome, err)
	}
}

func TestActionThatWorksOnALaterTryIsAFlake(t *testing.T) {
	var tries atomic.Int64
	c := withPod(t, never, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) < 3 {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, "up")
	})
	for _, wantFlake := range []bool{true, false} {
		outcome, err := c.Act(t.Context(), "web", []model.Action{{Get: "80", Want: "up"}})
		if outcome.Mismatch != "" || err != nil || strings.Contains(outcome.Flake, "try 3") != wantFlake {
			t.Errorf("%+v, %v", outcome, err)
		}
	}
}

func TestOnlyADeleteExcusesAWrongAnswer(t *testing.T) {
	for deletes, want := range map[bool]model.ActionOutcome{true: {CutShort: true}, false: {Mismatch: `get: expected "up", saw "down"`}} {
		var isDeleted atomic.Bool
		c := withPod(t, isDeleted.Load, func(w http.ResponseWriter, _ *http.Request) {
			isDeleted.Store(deletes)
			fmt.Fprint(w, "down")
		})
		if outcome, err := c.Act(t.Context(), "web", []model.Action{{Get: "80", Want: "up"}}); outcome != want || err != nil {
			t.Errorf("%+v, %v; want %+v", outcome, err, want)
		}
	}
}

func TestMTUIsThatOfThePodsOwnNode(t *testing.T) {
	for ofItsNode, mismatch := range map[string]string{"9001": "", "1450": `get: expected "1450", saw "9001"`} {
		c := withPod(t, never, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "9001") })
		c.Network.firstMTU = "1500"
		c.Network.mtuByNode = map[string]string{"a": "1500", "b": ofItsNode}
		outcome, err := c.Act(t.Context(), "web", []model.Action{{Get: "80", Want: model.MTU}})
		if outcome.Mismatch != mismatch || err != nil {
			t.Errorf("%+v, %v; want %s", outcome, err, mismatch)
		}
	}
}

func TestPeerThatIsNotReadyIsBlamedAndReplaced(t *testing.T) {
	for _, isReady := range []bool{true, false} {
		const pod = `{"metadata":{"name":"web"},"status":{"podIP":"10.0.0.1","containerStatuses":[{"name":"web","ready":%t}]}}`
		c := newRunner(kubetest.Serve(t, map[string]string{
			"GET /api/v1/namespaces/mine/pods":              podList(fmt.Sprintf(pod, isReady)),
			"GET /api/v1/namespaces/mine/pods/web:80/proxy": "nobody",
		}))
		c.Network.peer = &corev1.Pod{}
		c.Network.peer.Name = "peer"
		outcome, err := c.Act(t.Context(), "web", []model.Action{{Get: "80", Want: model.PeerName}})
		if (outcome.Mismatch != "") != isReady || (err == nil) != isReady || (c.Network.peer != nil) != isReady {
			t.Errorf("ready: %t; %+v, %v", isReady, outcome, err)
		}
	}
}

func TestOnlyAMismatchAcrossNodesNamesThePeersNode(t *testing.T) {
	const (
		pod = `{"metadata":{"name":"web"},"spec":{"nodeName":"a"},` +
			`"status":{"podIP":"10.0.0.1","containerStatuses":[{"name":"web","ready":true}]}}`
		hint = "; the peer pod is on b, so check the network between the two nodes too"
		// An action that names the MTU is retried with the MTU of the pod's own node.
		triedTwice = model.PeerName + " " + model.MTU
	)
	for _, test := range []struct{ peerNode, asked, answer, mismatch string }{
		{peerNode: "a", asked: model.PeerName, answer: "nobody", mismatch: `get: expected "peer", saw "nobody"`},
		{peerNode: "b", asked: model.PeerName, answer: "nobody", mismatch: `get: expected "peer", saw "nobody"` + hint},
		{peerNode: "b", asked: triedTwice, answer: "nobody", mismatch: `get: expected "peer 9001", saw "nobody"` + hint},
		{peerNode: "b", asked: triedTwice, answer: "peer 9001"},
	} {
		var c *Runner
		c = newRunner(kubetest.Handle(t, func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.URL.Path, "/proxy") {
				fmt.Fprint(w, podList(pod))
				return
			}
			// The node's MTU becomes known only after the first try, as if another pod had measured it.
			c.Network.mtuLock.Lock()
			defer c.Network.mtuLock.Unlock()
			c.Network.mtuByNode = map[string]string{"a": "9001"}
			fmt.Fprint(w, test.answer)
		}))
		c.Network.firstMTU = "1500"
		c.Network.peer = &corev1.Pod{Spec: corev1.PodSpec{NodeName: test.peerNode}}
		c.Network.peer.Name = "peer"
		outcome, err := c.Act(t.Context(), "web", []model.Action{{Get: "80", Want: test.asked}})
		if outcome.Mismatch != test.mismatch || err != nil {
			t.Errorf("%+v: %+v, %v", test, outcome, err)
		}
	}
}

func TestResizeIsNotBlamedOnTheRuntimeWhereTheNodeIsFull(t *testing.T) {
	limit := func(amount string) *corev1.ResourceRequirements {
		return &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}}
	}
	for _, test := range []struct {
		has       string
		condition corev1.PodConditionType
		mismatch  string
		isError   bool
	}{
		{has: "1024Mi"},
		{has: "256Mi", mismatch: "resize: expected a memory limit of 1Gi in the status, saw 256Mi"},
		{has: "1Gi", condition: corev1.PodResizeInProgress, mismatch: "resize: expected it to end, with the resize in progress (no error)"},
		{has: "256Mi", condition: corev1.PodResizePending, isError: true},
	} {
		p := &corev1.Pod{Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: test.condition}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "main", Resources: limit(test.has)}},
		}}
		outcome, err := resizeOutcome(p, model.Action{Container: "main", Resize: limit("1Gi")})
		if outcome.Mismatch != test.mismatch || (err != nil) != test.isError {
			t.Errorf("%+v: %+v, %v", test, outcome, err)
		}
	}
}
