package leak

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/model"
)

// kubelet serves whatever state the time calls for.
type kubelet func() model.NodeReading

func (k kubelet) NodeProxy(_ context.Context, _, path string) ([]byte, error) {
	switch r := k(); {
	case r.Sandboxes < 0:
		return nil, errors.New("forbidden")
	case path == "metrics":
		return fmt.Appendf(nil, "# TYPE kubelet_running_pods gauge\nkubelet_running_pods %d\n", r.Sandboxes), nil
	case path == "pods":
		return []byte(`{"items":[` + strings.Repeat(`{"status":{"phase":"Running"}},`, r.Pods) + `{"status":{"phase":"Failed"}}]}`), nil
	default:
		return fmt.Appendf(nil, `{"node":{"memory":{"workingSetBytes":%d},"rlimit":{"curproc":%d}}}`, r.MemoryBytes, r.Processes), nil
	}
}

func TestLeaks(t *testing.T) {
	before := model.NodeReading{Sandboxes: 5, Pods: 5, Processes: 500, MemoryBytes: 1 << 30}
	for name, test := range map[string]struct {
		after model.NodeReading
		lasts time.Duration
		want  model.Severity
	}{
		"a sandbox stays":             {after: model.NodeReading{Sandboxes: 6, Pods: 5}, lasts: time.Hour, want: model.Violation},
		"a sandbox is slow to go":     {after: model.NodeReading{Sandboxes: 6, Pods: 5}, lasts: 30 * time.Second},
		"other people's pods came":    {after: model.NodeReading{Sandboxes: 9, Pods: 9, Processes: 2000, MemoryBytes: 9 << 30}, lasts: time.Hour},
		"processes stay":              {after: model.NodeReading{Sandboxes: 5, Pods: 5, Processes: 900}, lasts: time.Hour, want: model.Warning},
		"memory stays":                {after: model.NodeReading{Sandboxes: 5, Pods: 5, MemoryBytes: 2 << 30}, lasts: time.Hour, want: model.Warning},
		"the node can't be read then": {after: model.NodeReading{Sandboxes: -1}, lasts: time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			var drained time.Time
			checker := Baseline(t.Context(), kubelet(func() model.NodeReading {
				if !drained.IsZero() && time.Since(drained) < test.lasts {
					return test.after
				}
				return before
			}), []string{"node"})
			drained = time.Now()
			var after model.NodeSample
			checker.Finish(t.Context(), func(o model.Observation) { after = *o.Sample })
			check := model.NodeCheck{Before: checker.baselines[0].NodeReading, After: after.NodeReading, NotChecked: after.Error}
			if detail, got := check.Leak(); got != test.want || check.Before != before || (check.NotChecked != "") != (test.after.Sandboxes < 0) {
				t.Errorf("%s: %s %q, from %+v", name, got, detail, check)
			}
		})
	}
}
