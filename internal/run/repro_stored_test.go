package run

import (
	"slices"
	"strings"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/repro"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
)

func TestAResultNeitherSpendsMoneyNorFillsTheNodes(t *testing.T) {
	for _, test := range []struct {
		name    string
		change  func(*Config)
		stored  StoredChoices
		wantErr string
	}{
		{name: "stored remote class", change: useRemoteClass, stored: StoredChoices{RuntimeClass: true}, wantErr: "Add --runtime-class kata-remote"},
		{name: "the user's remote class", change: useRemoteClass, stored: StoredChoices{Versus: true}},
		{name: "stored remote versus", change: func(c *Config) { c.Plan.Versus = []string{"kata-remote"} }, stored: StoredChoices{Versus: true}, wantErr: "Add --versus kata-remote"},
		{name: "own pods on a stored runc", change: ownPodsOnRunc, stored: StoredChoices{RuntimeClass: true}, wantErr: "Add --runtime-class runc"},
		{name: "own pods on the user's runc", change: ownPodsOnRunc},
		{name: "stored high cap", change: withCap(89), stored: StoredChoices{MaxInFlight: true}, wantErr: "Add --max-in-flight 89"},
		{name: "stored low cap", change: withCap(88), stored: StoredChoices{MaxInFlight: true}},
		{name: "the user's high cap", change: withCap(89)},
	} {
		inVirtualTime(t, test.name, func(t *testing.T) {
			night := runRedNight(t, sim.Config{Fault: sim.ExitCode9}, testConfig(t, 4, 30*time.Second))
			config := night.config
			config.Dir = t.TempDir()
			config.Simulated = false
			test.change(&config)

			options := ReproOptions{Anomaly: night.fault, Budget: time.Second, FromResult: test.stored, Command: func(string) string { return "" }}
			_, err := Repro(neverStops, sim.New(sim.Config{}), &config, options)
			if (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got %v, want %q", err, test.wantErr)
			}
		})
	}
}

func useRemoteClass(c *Config) { c.Plan.RuntimeClass = "kata-remote" }

func ownPodsOnRunc(c *Config) {
	const pod = "{kind: Pod, spec: {containers: [{name: main, image: web}]}}"
	templates := must(scenario.ReadTemplates([]string{"-"}, scenario.TemplateOptions{Stdin: strings.NewReader(pod)}))
	c.Plan.Mix = append(slices.Clip(c.Plan.Mix), scenario.Weighted{Scenario: templates.Catalog[0], Weight: 1})
	c.Plan.RuntimeClass = "runc"
}

func withCap(pods int) func(*Config) {
	return func(c *Config) { c.Load.MaxInFlight = pods }
}

func TestTrialsInjectOnlyTheFaultsThatTheUserNamed(t *testing.T) {
	stored := []model.Plan{{Chaos: model.FaultPlan{Fault: model.FreezeVM}}, {Chaos: model.FaultPlan{Fault: model.KillVM}}}
	r := &reproducer{series: series{churn: churn{session: &session{config: &Config{}}}}}
	r.config.Plan.Chaos = map[model.Fault]float64{model.KillVM: 0.1}
	next := r.plannerOf(&repro.Trial{Plans: stored})
	for _, want := range []model.Fault{"", model.KillVM} {
		if plan, _ := next(); plan.Chaos.Fault != want {
			t.Errorf("the fault is %q, want %q", plan.Chaos.Fault, want)
		}
	}
}
