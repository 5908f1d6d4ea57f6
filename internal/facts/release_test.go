package facts

import (
	"slices"
	"testing"
	"time"

	"podchurn/internal/model"
)

func (h *history) census(c model.Census) {
	c.Node = nodeName
	h.observe(model.Observation{Kind: model.CensusTaken, Since: h.now, Census: &c})
}

func TestReleaseOfNodeResources(t *testing.T) {
	// A step is a census, that long after the one before or after the pod's removal.
	type step struct {
		after    time.Duration
		released bool
		restart  bool
		failure  string
	}
	for _, test := range []struct {
		name     string
		unlinked bool
		steps    []step

		want       model.RuleOutcome
		wantLeaked bool
		wantSlow   bool
		wantNamed  bool
	}{
		{
			name:  "clean",
			steps: []step{{after: model.ReleaseTime - time.Second}, {after: time.Minute, released: true}},
			want:  model.Clean,
		},
		{
			name:     "slow",
			steps:    []step{{after: model.ReleaseTime}, {after: time.Minute, released: true}},
			want:     model.Clean,
			wantSlow: true,
		},
		{
			name:       "leaked at the end of the run",
			steps:      []step{{after: model.ReleaseTime}},
			want:       model.Tripped,
			wantLeaked: true,
		},
		{
			name:       "leaked for good, though released later",
			steps:      []step{{after: model.MaxReleaseTime}, {after: time.Minute, released: true}},
			want:       model.Tripped,
			wantLeaked: true,
		},
		{
			name:      "the run ends before the deadline",
			steps:     []step{{after: model.ReleaseTime - time.Second}},
			want:      model.Unobserved,
			wantNamed: true,
		},
		{
			name:  "a restart of the runtime moves the deadline",
			steps: []step{{after: model.ReleaseTime, restart: true}, {after: time.Minute}, {after: time.Minute, released: true}},
			want:  model.Clean,
		},
		{
			name:  "the agent is lost for too long",
			steps: []step{{after: time.Hour, failure: "EOF"}},
			want:  model.Unobserved,
		},
		{
			name:     "never linked to a sandbox",
			unlinked: true,
			steps:    []step{{after: time.Second, released: true}, {after: model.ReleaseTime}},
			want:     model.Unobserved,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{Agents: []string{nodeName}})
			h.census(model.Census{Phase: model.BeforeLoad})
			h.runningPod()
			link := model.Link{Pod: h.object.UID, Sandbox: "sandbox"}
			shim := []model.Resource{{Kind: model.Shim, PID: 7, Link: link}}
			h.census(model.Census{Added: shim})
			if !test.unlinked {
				h.census(model.Census{Links: []model.Link{link}})
			}
			h.kill()

			for _, step := range test.steps {
				census := model.Census{Error: step.failure}
				if step.released {
					census.Removed = shim
				}
				if step.restart {
					census.Restarts = []model.Restart{{Daemon: model.RuntimeDaemon}}
				}
				h.wait(step.after)
				h.census(census)
			}
			h.census(model.Census{Phase: model.AfterLoad})
			h.signal(model.Ended)

			report := h.writer.Node(nodeName).Agent.Report()
			want := model.Coverage{}.With(test.want, 1)
			if got := report.Leaks[model.NoRuntimeClass]; got != want {
				t.Errorf("coverage: got %+v, want %+v", got, want)
			}
			if (report.NotChecked != "") != (test.want == model.Unobserved) {
				t.Errorf("not checked: %q", report.NotChecked)
			}
			if isNamed := slices.Equal(report.Undecided, shim); isNamed != test.wantNamed {
				t.Errorf("undecided: %v", report.Undecided)
			}
			leaked := slices.ContainsFunc(h.reported, func(p *PodResources) bool { return slices.Equal(p.Leaked, shim) })
			slow := slices.ContainsFunc(h.reported, func(p *PodResources) bool { return slices.Equal(p.ReleasedLate, shim) })
			if leaked != test.wantLeaked || slow != test.wantSlow {
				t.Errorf("leaked: %t, slow: %t", leaked, slow)
			}
		})
	}
}
