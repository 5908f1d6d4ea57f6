package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

// admittingAgents returns a session with that many nodes, whose server stores any pod with this spec.
func admittingAgents(t *testing.T, nodes int, mayExec bool, spec string) *session {
	t.Helper()
	c := serving(t, map[string]string{
		"POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews": fmt.Sprintf(`{"kind":"SelfSubjectAccessReview","apiVersion":"authorization.k8s.io/v1","status":{"allowed":%t}}`, mayExec),
		"POST /api/v1/namespaces/mine/pods":                           `{"kind":"Pod","apiVersion":"v1","spec":` + spec + "}",
	})
	c.plan.AgentIdle, c.nodes = time.Minute, []corev1.Node{}
	for i := range nodes {
		c.result.Environment.Nodes = append(c.result.Environment.Nodes, room.Node{Name: fmt.Sprintf("n%02d", i)})
	}
	return c
}

func TestLargePoolsAreSampled(t *testing.T) {
	c := admittingAgents(t, 3*MaxAgents, true, "{}")
	if err := c.admitAgents(t.Context()); err != nil || len(c.agentNodes) != MaxAgents || !strings.Contains(c.result.Notes[0], "only 20 of the 60 nodes") || !strings.Contains(c.result.Notes[0], "n00, n03, n06") {
		t.Errorf("%v, with the notes %q", err, c.result.Notes)
	}
}

func TestAgentsThatCannotWorkAreRefused(t *testing.T) {
	for want, c := range map[string]*session{
		"may not create pods/exec": admittingAgents(t, 1, false, "{}"),
		"no ready node":            admittingAgents(t, 0, true, "{}"),
		"cannot see its node":      admittingAgents(t, 1, true, `{"runtimeClassName":"kata"}`),
	} {
		if err := c.admitAgents(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestDragonballHasOnlyItsShimToKill(t *testing.T) {
	kinds := []model.ResourceKind{model.Shim}
	if err := refuseFaults([]model.Fault{model.KillShim}, kinds, "a"); err != nil {
		t.Error(err)
	}
	if err := refuseFaults([]model.Fault{model.KillShim, model.KillVM}, kinds, "a"); err == nil || !strings.Contains(err.Error(), "--chaos kill-vm") || !strings.Contains(err.Error(), "[kill-shim]") {
		t.Error(err)
	}
}

func TestAgentsGoOnlyToRealNodes(t *testing.T) {
	c := admittingAgents(t, 2, true, "{}")
	c.result.Environment.Nodes[0].RuntimeVersion = "kwok-v0.8.0"
	c.findFakeNodes()
	if err := c.admitAgents(t.Context()); err != nil || fmt.Sprint(c.agentNodes) != "[n01]" || c.result.Sandbox == model.NoSandbox || !strings.Contains(c.result.Notes[0], "kwok plays 1 of the 2") {
		t.Errorf("%v: agents on %v, with the notes %q", err, c.agentNodes, c.result.Notes)
	}
}
