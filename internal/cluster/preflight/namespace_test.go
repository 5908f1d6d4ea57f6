package preflight

import (
	"testing"

	"podchurn/internal/cluster/kubetest"
)

func TestChooseUser(t *testing.T) {
	const group, namespace = "GET /apis/security.openshift.io", "GET /api/v1/namespaces/mine"
	if user := chooseUser(t.Context(), kubetest.Serve(t, nil)); *user != nobody {
		t.Errorf("plain Kubernetes: %d", *user)
	}
	if user := chooseUser(t.Context(), kubetest.Serve(t, map[string]string{group: "{}"})); user != nil {
		t.Errorf("OpenShift, with no right to read the namespace: %d", *user)
	}
	annotated := `{"kind":"Namespace","apiVersion":"v1","metadata":{"annotations":{"openshift.io/sa.scc.uid-range":"1000680000/10000"}}}`
	if user := chooseUser(t.Context(), kubetest.Serve(t, map[string]string{group: "{}", namespace: annotated})); *user != 1000680000 {
		t.Errorf("OpenShift: %d", *user)
	}
}
