package preflight

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/cluster/kubetest"
	"podchurn/internal/model"
	"podchurn/internal/room"
)

func newAgents(namespace *kube.Namespace) *Agents {
	a := newAdmission(namespace)
	return &Agents{helpers: a.helpers, owned: a.owned, result: a.result, nodes: []corev1.Node{}, idleTimeout: time.Minute}
}

func admitAgents(t *testing.T, a *Agents) error {
	t.Helper()
	return a.admit(t.Context(), &admission{helpers: a.helpers, owned: a.owned, result: a.result})
}

// admittingAgents returns Agents with that many nodes, whose server stores any pod with this spec.
func admittingAgents(t *testing.T, nodes int, mayExec bool, spec string) *Agents {
	t.Helper()
	const review = `{"kind":"SelfSubjectAccessReview","apiVersion":"authorization.k8s.io/v1","status":{"allowed":%t}}`
	c := newAgents(kubetest.Serve(t, map[string]string{
		"POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews": fmt.Sprintf(review, mayExec),
		"POST /api/v1/namespaces/mine/pods":                           `{"kind":"Pod","apiVersion":"v1","spec":` + spec + "}",
	}))
	for i := range nodes {
		c.result.Environment.Nodes = append(c.result.Environment.Nodes, room.Node{Name: fmt.Sprintf("n%02d", i)})
	}
	return c
}

func TestLargePoolsAreSampled(t *testing.T) {
	c := admittingAgents(t, 3*maxAgents, true, "{}")
	if err := admitAgents(t, c); err != nil || len(c.chosen) != maxAgents {
		t.Fatalf("%v: agents on %v", err, c.chosen)
	}
	if !strings.Contains(c.result.Notes[0], "only 20 of the 60 nodes") || !strings.Contains(c.result.Notes[0], "n00, n03, n06") {
		t.Errorf("notes: %q", c.result.Notes)
	}
}

func TestAgentsThatCannotWorkAreRefused(t *testing.T) {
	for want, c := range map[string]*Agents{
		"may not create pods/exec": admittingAgents(t, 1, false, "{}"),
		"no ready node":            admittingAgents(t, 0, true, "{}"),
		"cannot see its node":      admittingAgents(t, 1, true, `{"runtimeClassName":"kata"}`),
	} {
		if err := admitAgents(t, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestDragonballHasOnlyItsShimToKill(t *testing.T) {
	kinds := []model.ResourceKind{model.Shim}
	if err := checkFaultTargets([]model.Fault{model.KillShim}, kinds, "a"); err != nil {
		t.Error(err)
	}
	err := checkFaultTargets([]model.Fault{model.KillShim, model.KillVM}, kinds, "a")
	if err == nil || !strings.Contains(err.Error(), "--chaos kill-vm") || !strings.Contains(err.Error(), "[kill-shim]") {
		t.Error(err)
	}
}

func TestAgentsGoOnlyToRealNodes(t *testing.T) {
	c := admittingAgents(t, 2, true, "{}")
	c.result.Environment.Nodes[0].RuntimeVersion = "kwok-v0.8.0"
	noteFakeNodes(c.result)
	if err := admitAgents(t, c); err != nil || fmt.Sprint(c.chosen) != "[n01]" {
		t.Fatalf("%v: agents on %v", err, c.chosen)
	}
	if c.result.Sandbox == model.NoSandbox || !strings.Contains(c.result.Notes[0], "kwok simulates 1 of the 2") {
		t.Errorf("sandbox %s, with the notes %q", c.result.Sandbox, c.result.Notes)
	}
}
