package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podchurn/internal/model"
)

// supervisedNode has a containerd that is down for a while after each kill. No call gets through meanwhile.
type supervisedNode struct {
	downtime  time.Duration
	kills     int
	downUntil time.Time
}

func (n *supervisedNode) exec(_ context.Context, command []string) (string, error) {
	switch {
	case time.Now().Before(n.downUntil):
		return "", errors.New("connection refused")
	case command[4] == "restart":
		n.kills++
		n.downUntil = time.Now().Add(n.downtime)
	}
	const format = "== processes\nproc/2/cmdline:containerd\nproc/2/stat:2 (a)%s\n== status 0\n== daemons\n2\n== status 0\n" +
		"== supervisor\nParent=runsv\n== status 0\n== end\n"
	return fmt.Sprintf(format, strings.Repeat(fmt.Sprint(" ", n.kills+1), 20)), nil
}

// restartFor returns each restart's node and outcome, as it began and as it ended.
func restartFor(t *testing.T, length time.Duration, a, b *supervisedNode) (steps []string, halt error) {
	t.Helper()
	const every = 10 * time.Minute
	fleet := Fleet{"a": NewNode("a", a.exec), "b": NewNode("b", b.exec)}
	for _, n := range fleet {
		if err := n.CheckRestart(t.Context(), model.RuntimeDaemon, every); err != nil {
			t.Fatal(err)
		}
	}
	r := fleet.NewRestarter(RestartPlan{
		Every:   map[string]model.Duration{model.RuntimeDaemon: model.Duration(every)},
		Abort:   t.Context(),
		Timeout: 3 * time.Minute,
		Halt:    func(err error) { halt = err },
	})
	close(r.loading)
	load, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	r.During(load, func(o model.Observation) {
		step := fmt.Sprint(o.Restart.Node, " ", o.Restart.Outcome, " ", time.Duration(o.Restart.Recovery).Round(time.Second))
		if o.Kind == model.RestartBegan {
			step = "kill " + o.Restart.Node
		}
		steps = append(steps, step)
	})
	return steps, halt
}

func TestNodesAreRestartedOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		steps, halt := restartFor(t, time.Hour, &supervisedNode{downtime: 2 * time.Second}, &supervisedNode{downtime: time.Minute})
		recovered := string(model.Recovered)
		want := []string{"kill a", "a " + recovered + " 2s", "kill b", "b " + recovered + " 1m0s", "kill a", "a " + recovered + " 2s"}
		if !slices.Equal(steps, want) || halt != nil {
			t.Errorf("%q, and the error %v", steps, halt)
		}
	})
}

// The shorter load ends while the daemon is down.
func TestRestartsStopForGoodWhenADaemonStaysDown(t *testing.T) {
	for _, length := range []time.Duration{time.Hour, 16 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			healthy := &supervisedNode{}
			steps, halt := restartFor(t, length, &supervisedNode{downtime: 4 * time.Minute}, healthy)
			if len(steps) != 2 || healthy.kills > 0 || !strings.Contains(fmt.Sprint(halt), "containerd did not come back on node a") {
				t.Errorf("in %s: %q, and the error %v", length, steps, halt)
			}
		})
	}
}
