package metrics

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// The names in this test are public: dashboards depend on them.
func TestTallyIsServed(t *testing.T) {
	server, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.Begin(5, false)
	tally := stats.NewTally(time.Time{}, nil, 0, 0)
	tally.MetricsSink = server
	state := &model.PodState{Name: "secret-pod", Node: "secret-node", Scenario: "kill"}
	for _, milestone := range []model.Milestone{model.Created, model.Created, model.Gone} {
		tally.Reached(milestone, state)
	}
	tally.Observe(&model.Observation{Kind: model.SlotMissed, Hold: model.HeldByInFlightLimit})
	tally.Measured(model.StartLatency, state, time.Second)
	tally.Tripped(&model.Finding{Rule: "false-success", Severity: model.Violation}, state)
	tally.Observe(&model.Observation{Kind: model.CallFailed, Failure: &model.Failure{Verb: "create", Cause: model.Throttled, Message: "secret"}})

	response, err := http.Get("http://" + server.Address() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	file, err := Text(&result.Summary{Counts: tally.Snapshot()(), Rate: stats.Throughput{Requested: 5}})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`podchurn_pods_created_total{scenario="kill"} 2`, `podchurn_pods_removed_total{scenario="kill"} 1`, "podchurn_pods_in_flight 1",
		`podchurn_slots_held_back_total{reason="cap"} 1`, `podchurn_latency_seconds_sum{latency="start"} 1`,
		`podchurn_anomalies_total{rule="false-success",severity="violation"} 1`, `podchurn_api_errors_total{cause="throttled",verb="create"} 1`,
		`podchurn_requested_pods_per_second{simulated="false"} 5`, `podchurn_anomalies_total{rule="node-leak",severity="warning"} 0`,
		`podchurn_latency_seconds_bucket{latency="start",le="0.512"} 0`, `podchurn_latency_seconds_bucket{latency="start",le="1.024"} 1`,
	} {
		if !strings.Contains(string(body), want+"\n") {
			t.Errorf("not served: %s", want)
		}
		// The file's sum comes from a histogram, which keeps three digits.
		if !strings.Contains(string(file), want) && !strings.Contains(want, "_sum") {
			t.Errorf("not in the file: %s", want)
		}
	}
	if served, saved := strings.Count(string(body), "podchurn_anomalies_total{"), strings.Count(string(file), "podchurn_anomalies_total{"); served != saved {
		t.Errorf("%d series of anomalies are served, and %d saved", served, saved)
	}
	if strings.Contains(string(body), "secret") {
		t.Error("a label is not bounded")
	}
}

func TestNativeHistogramTellsNearValuesApart(t *testing.T) {
	server, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.Sampled(model.SandboxLatency, 4200*time.Millisecond)
	server.Sampled(model.SandboxLatency, 4600*time.Millisecond)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+server.Address()+"/metrics", nil)
	request.Header.Set("Accept", string(expfmt.NewFormat(expfmt.TypeProtoDelim)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var family dto.MetricFamily
	for decoder := expfmt.NewDecoder(response.Body, expfmt.ResponseFormat(response.Header)); family.GetName() != latencyName; {
		if err := decoder.Decode(&family); err != nil {
			t.Fatal(err)
		}
	}
	if deltas := family.GetMetric()[0].GetHistogram().GetPositiveDelta(); len(deltas) < 2 || deltas[0] != 1 {
		t.Errorf("the buckets step by %v", deltas)
	}
}
