package run

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/verify"
	"podchurn/internal/watch"
)

// delayWatches holds each delivery of the three watches back by up to limit. Each keeps its own order.
func delayWatches(stream []model.Observation, random *rand.Rand, limit time.Duration) []model.Observation {
	const pods, events, nodes = 0, 1, 2
	var latest [3]time.Time
	// One watch is at its worst throughout, and the others jitter.
	worst, delayed := random.IntN(4), slices.Clone(stream)
	for i := range delayed {
		o, source := &delayed[i], pods
		switch o.Kind {
		case model.Added, model.Modified, model.Deleted, model.WatchAlive, model.WatchLost, model.Gap, model.Relisted:
		case model.EventSeen, model.EventsGap:
			source = events
		case model.NodeSeen:
			source = nodes
		case model.CensusTaken:
			// The run would have waited that much longer for its last pod's release.
			if o.Census.Phase == model.AfterLoad {
				o.At, o.Since = o.At.Add(limit), o.Since.Add(limit)
			}
			continue
		case model.Drained, model.SweepDone, model.Ended:
			o.At = o.At.Add(limit)
			continue
		default:
			continue
		}
		delay := time.Duration(random.Int64N(int64(limit)) >> random.IntN(8))
		if source == worst {
			delay = limit
		}
		o.At = slices.MaxFunc([]time.Time{o.At.Add(delay), latest[source]}, time.Time.Compare)
		latest[source] = o.At
	}
	slices.SortStableFunc(delayed, func(a, b model.Observation) int { return a.At.Compare(b.At) })
	return delayed
}

func judged(stream []model.Observation) *result.Result {
	config := &Replay{}
	return must(engine.Replay(config.applyFlags(model.Observation{Config: &model.JudgeConfig{}}), func(observe func(model.Observation)) error {
		for _, o := range stream {
			if o.Kind == model.Began {
				o = config.applyFlags(o)
			}
			observe(o)
		}
		return nil
	}))
}

// findingsOf names the findings, and counts those beyond the ones that keep their evidence.
func findingsOf(stream []model.Observation) (found []string) {
	r := judged(stream)
	for _, f := range r.Findings {
		if r.Summary.Anomalies[f.Rule].Pods <= verify.EvidencePerRule {
			found = append(found, fmt.Sprint(f.Rule, " ", f.Severity, " ", f.Pod, " ", f.Node))
		}
	}
	for rule, anomaly := range r.Summary.Anomalies {
		found = append(found, fmt.Sprint(rule, " ", anomaly.Pods))
	}
	slices.Sort(found)
	return found
}

// recordings returns podchurn's own recordings, by name.
func recordings() map[string][]model.Observation {
	streams := map[string][]model.Observation{}
	add := func(name string, in io.Reader) {
		var stream []model.Observation
		must(watch.Read(in, func(o model.Observation) { stream = append(stream, o) }))
		if stream[0].Kind == model.Began {
			// The run read and deleted a pod as soon as it timed out, which a late watch would have put off.
			stream[0].Config.StartTimeout -= stream[0].Config.StartTimeout / 10
			stream[0].Config.DeleteTimeout -= stream[0].Config.DeleteTimeout / 10
			// Only a shorter --delete-timeout shortens the 90 s that a frozen VM gets.
			if strings.HasSuffix(name, "-frozen") && len(stream[0].Config.Agents) > 0 {
				stream[0].Config.DeleteTimeout = model.Duration(70 * time.Second)
			}
			streams[name] = stream
		}
	}
	for _, test := range cases {
		add(test.name, readCase(test.name))
	}
	return streams
}

func TestOrderOfTheWatchesChangesNoFinding(t *testing.T) {
	for name, stream := range recordings() {
		t.Run(name, func(t *testing.T) {
			want := findingsOf(stream)
			for seed := range uint64(25) {
				if diff := cmp.Diff(want, findingsOf(delayWatches(stream, rand.New(rand.NewPCG(seed, 0)), 2*time.Second))); diff != "" {
					t.Fatalf("seed %d (-in order +shuffled):\n%s", seed, diff)
				}
			}
		})
	}
}

func TestAllowChangesOnlyTheVerdict(t *testing.T) {
	withoutVerdicts := func(r *result.Result) string {
		s := &r.Summary
		s.Verdict, s.Reasons, s.Settings.Allow = "", nil, nil
		for _, anomaly := range s.Anomalies {
			anomaly.Allowed = false
		}
		for i := range s.Signatures {
			signature := &s.Signatures[i]
			signature.Status, signature.Note, signature.Link = "", "", ""
			for k := range signature.Groups {
				signature.Groups[k].AcceptedBy = ""
			}
		}
		for _, scenario := range s.Scenarios {
			scenario.Verdict, scenario.Reason = "", ""
		}
		return string(must(json.Marshal(s))) + string(must(json.Marshal(r.Findings)))
	}
	random, changed := rand.New(rand.NewPCG(1, 0)), 0
	for _, test := range cases {
		want := withoutVerdicts(must(Verify(readCase(test.name), &Replay{Exits: ownExits(test.exits)})))
		for range 4 {
			allow := map[string]float64{}
			for _, rule := range verify.RuleNames() {
				if random.IntN(2) == 0 {
					allow[rule] = min(2*random.Float64(), 1)
				}
			}
			r := must(Verify(readCase(test.name), &Replay{Exits: ownExits(test.exits), Allow: allow}))
			if r.Summary.Verdict != test.verdict {
				changed++
			}
			if diff := cmp.Diff(want, withoutVerdicts(r)); diff != "" {
				t.Fatalf("%s, with %v:\n%s", test.name, allow, diff)
			}
		}
	}
	if changed == 0 {
		t.Error("no allowance had any effect")
	}
}
