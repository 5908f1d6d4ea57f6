package verify

import (
	"fmt"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(expectationRules,
	Rule{
		Name: "restart-mismatch", Needs: "a container that must restart, or a scenario that expects this, and a pod that came far enough", Reports: []string{kata + "#2464"},
		Expected: "A container restarts as its probes and its restart policy say, and at no other time.",
		Summary:  "A container restarted when it should not, or did not when it should.",
		Cause:    "The runtime got a probe's result or time-out wrong, or could not replace the container.",
		start:    restartMismatch,
	},
	Rule{
		Name: "crash-loop", Severity: model.Warning, Reports: []string{kata + "#12957"},
		Expected: "The container keeps running.",
		Summary:  "A container keeps ending and being restarted.",
		Cause:    "The workload fails by itself, or the runtime keeps losing it or its sandbox.",
		checks:   checks{check: containerCheck(crashLoop), exposed: anyContainer(func(c *facts.Container) bool { return c.Expect.Restarts == nil && c.HasStarted() && c.MayRestart(1) })},
	},
)

func crashLoop(c *facts.Container) string {
	const exits = 3
	if c.SpecChanged {
		// Each resize, or new image, restarts it.
		return ""
	}
	restarts := c.Restarts()
	if previous, _ := c.Terminations(); c.Expect.Restarts == nil && facts.RanAndEnded(previous) && (restarts >= exits || restarts == exits-1 && !c.IsRunning()) {
		return "it has ended at least three times, last with " + facts.DescribeExit(previous)
	}
	return ""
}

// mustRestart reports whether the kubelet owes a restart to a container that has ended.
func mustRestart(c *facts.Container) bool {
	p := c.Pod
	return p.Run.IsOwnRun && !p.DeleteRequested() && !p.IsTerminal() && c.NeedsRestart()
}

// restartMismatch gives a container that is owed a restart the kubelet's back-off, and then the time of a start.
func restartMismatch(run *facts.Run) checks {
	const firstBackoff, maxBackoff = 10 * time.Second, 5 * time.Minute
	type wait struct {
		restarts int32
		since    time.Time
	}
	waits := map[*facts.Container]wait{}
	return checks{
		timed: true,
		exposed: anyContainer(func(c *facts.Container) bool {
			return c.Expect.Restarts != nil && c.HasStarted() || c.Past.Started && mustRestart(c)
		}),
		forget: func(p *facts.Pod) {
			for _, c := range p.Containers {
				delete(waits, c)
			}
		},
		check: eachContainer(func(c *facts.Container) candidate {
			if found := unexpectedRestarts(c); found.detail != "" || !mustRestart(c) {
				delete(waits, c)
				return found
			}
			if w, ok := waits[c]; !ok || w.restarts != c.Status.RestartCount {
				waits[c] = wait{c.Status.RestartCount, run.Now}
			}
			limit := min(firstBackoff<<min(max(c.Status.RestartCount, 0), 5), maxBackoff) + time.Duration(run.Config.StartTimeout)
			if !c.Pod.Expired(waits[c].since, limit) {
				return candidate{}
			}
			return candidate{
				detail:  fmt.Sprintf("its restart policy demands a restart, and %s after its end it has had none", model.Duration(limit)),
				limit:   limit,
				timeout: &expiredTimeout{from: waits[c].since, limit: limit},
			}
		}),
	}
}

func unexpectedRestarts(c *facts.Container) candidate {
	want := c.Expect.Restarts
	if want == nil || c.Status == nil {
		return candidate{}
	}
	if want.Max != nil && c.Restarts() > *want.Max {
		return candidate{detail: fmt.Sprintf("expected at most %d restarts, saw %d", *want.Max, c.Restarts())}
	}
	if end, _ := c.Terminations(); facts.RanAndEnded(end) && want.NotBefore > 0 && !c.Pod.IsDeleted() {
		if ran := end.FinishedAt.Sub(end.StartedAt.Time); ran+timestampSlack < time.Duration(want.NotBefore) {
			return candidate{detail: fmt.Sprintf("expected no restart for %s, saw one after %s", want.NotBefore, ran)}
		}
	}
	if c.AwaitsRestart() {
		return missedExpectation(c.Pod, fmt.Sprintf("expected at least %d restarts, saw %d", want.Min, c.Status.RestartCount))
	}
	return candidate{}
}
