package metrics

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// The names in this test are public: dashboards depend on them.
func TestTallyIsServed(t *testing.T) {
	server, err := Listen("127.0.0.1:0", 5, false)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	tally := stats.NewTally(time.Time{}, nil, 0, 0)
	tally.MetricsSink = server
	state := &model.PodState{Name: "secret-pod", Node: "secret-node", Scenario: "kill"}
	for _, milestone := range []model.Milestone{model.Created, model.Created, model.Gone} {
		tally.Reached(milestone, state)
	}
	tally.Observe(&model.Observation{Kind: model.SlotMissed, Hold: model.HeldByCap})
	tally.Measured(model.StartLatency, state, time.Second)
	tally.Tripped(&model.Finding{Rule: "false-success", Severity: model.Violation}, state)
	tally.Observe(&model.Observation{Kind: model.CallFailed, Failure: &model.Failure{Verb: "create", Cause: model.Throttled, Message: "secret"}})

	response, err := http.Get("http://" + server.Address() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	for _, want := range []string{
		`podchurn_pods_created_total{scenario="kill"} 2`, `podchurn_pods_removed_total{scenario="kill"} 1`, "podchurn_pods_in_flight 1",
		`podchurn_slots_held_back_total{reason="cap"} 1`, `podchurn_latency_seconds_sum{latency="start"} 1`,
		`podchurn_anomalies_total{rule="false-success",severity="violation"} 1`, `podchurn_api_errors_total{cause="throttled",verb="create"} 1`,
		`podchurn_requested_pods_per_second{simulated="false"} 5`,
	} {
		if !strings.Contains(string(body), want+"\n") {
			t.Errorf("missing: %s", want)
		}
	}
	if strings.Contains(string(body), "secret") {
		t.Error("a label is not bounded")
	}
}
