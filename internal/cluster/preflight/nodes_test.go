package preflight

import (
	"encoding/json"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/kubetest"
)

func readyNode(name string, images ...string) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		Images:     []corev1.ContainerImage{{Names: images}},
	}}
}

func TestNodesAreReadByPagesAndKeepNoImages(t *testing.T) {
	pages := map[string]corev1.NodeList{
		"":     {ListMeta: metav1.ListMeta{Continue: "more"}, Items: []corev1.Node{readyNode("a", "busybox:1")}},
		"more": {Items: []corev1.Node{readyNode("b", "busybox:2")}},
	}
	namespace := kubetest.Handle(t, func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(pages[r.URL.Query().Get("continue")])
	})
	nodes, err := readNodes(t.Context(), namespace.Client, nil, cluster.NewPreflightResult(nil))
	if err != nil || len(nodes) != 2 || nodes[1].Name != "b" || len(nodes[0].Status.Images)+len(nodes[1].Status.Images) > 0 {
		t.Errorf("%v: %+v", err, nodes)
	}
}
