package engine

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
	"podchurn/internal/workload"
)

// quotingAPI refuses each pod, and quotes its command as a webhook can.
type quotingAPI struct{ workload.API }

func (quotingAPI) Create(_ context.Context, template *corev1.Pod, _ string) (types.UID, error) {
	return "", errors.New("denied the request: " + template.Spec.Containers[0].Command[0])
}

func TestObserversSeeOnlyWhatIsRedacted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const manifest = "{kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: web, command: [xyzzy]}]}}"
		templates, err := scenario.ReadTemplates([]string{"-"}, scenario.TemplateOptions{Stdin: strings.NewReader(manifest)})
		if err != nil {
			t.Fatal(err)
		}
		mix := []scenario.Weighted{{Scenario: templates.Catalog[0], Weight: 1}}
		target := sim.New(sim.Config{})
		found, err := target.Preflight(t.Context(), cluster.Plan{Mix: mix})
		if err != nil {
			t.Fatal(err)
		}
		plans := workload.Each(found.Scenarios, model.DeletePlan{After: model.AfterCreate})
		expect := model.Expect{Actions: []model.Action{{Logs: true, Want: "xyzzy"}}}
		load := Load{
			Load: workload.Load{
				Scenarios: found.Scenarios, Pacer: workload.Even(1, time.Second), Planner: workload.Repeat(plans, 1), Workers: 1, MaxInFlight: 1,
			},
			API: quotingAPI{target}, Watches: target.Sources(), OutageLimit: time.Minute,
			Judge:    model.JudgeConfig{Scenarios: map[string]model.Expect{"web": expect}},
			Redactor: redact.New(mix, scenario.Options{}, nil),
			After: []Source{func(_ context.Context, emit func(model.Observation)) {
				emit(model.Observation{Kind: model.LogRead, Log: &model.RuntimeLog{Lines: []string{"cannot run xyzzy"}}})
			}},
		}
		var observed strings.Builder
		_, err = Run(t.Context(), load, Observer{Observed: func(o *model.Observation) { _ = json.NewEncoder(&observed).Encode(o) }})
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{`"want":"[redacted]"`, "denied the request: [redacted]", "cannot run [redacted]"} {
			if text := observed.String(); !strings.Contains(text, want) || strings.Contains(text, "xyzzy") {
				t.Errorf("want %s and no secret in:\n%s", want, text)
			}
		}
	})
}
