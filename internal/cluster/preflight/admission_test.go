package preflight

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/cleanup"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/cluster/kubetest"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

func newAdmission(namespace *kube.Namespace) *admission {
	return &admission{
		helpers: &helperpod.Runner{Namespace: namespace, StartTimeout: time.Minute, Progress: func(string) {}},
		owned:   &cleanup.Owned{Namespace: namespace},
		result:  cluster.NewPreflightResult(nil),
	}
}

// admitting returns an admission whose server gives every pod this spec.
func admitting(t *testing.T, spec string) *admission {
	t.Helper()
	return newAdmission(kubetest.Serve(t, map[string]string{
		"POST /api/v1/namespaces/mine/pods": `{"kind":"Pod","apiVersion":"v1","spec":` + spec + "}",
	}))
}

func TestInjectedContainerSkipsScenariosThatMustEnd(t *testing.T) {
	a := admitting(t, `{"containers":[{"name":"main"},{"name":"mesh-proxy"}]}`)
	for _, s := range []*scenario.Scenario{scenario.Job(time.Second, time.Minute), scenario.Resident()} {
		if err := a.admit(t.Context(), scenario.Weighted{Scenario: s}, ""); err != nil {
			t.Fatal(err)
		}
	}
	if len(a.result.Scenarios) != 1 || !strings.Contains(a.result.Skipped["job"], "webhook") {
		t.Errorf("%d admitted; skipped: %v", len(a.result.Scenarios), a.result.Skipped)
	}
}

func TestVersusRefusesAWebhooksClass(t *testing.T) {
	a := admitting(t, `{"runtimeClassName":"kata"}`)
	err := a.admit(t.Context(), scenario.Weighted{Scenario: scenario.Resident()}, model.NoRuntimeClass)
	if !strings.Contains(fmt.Sprint(err), "webhook gives its pods the RuntimeClass kata") {
		t.Error(err)
	}
}
