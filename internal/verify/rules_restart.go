package verify

import (
	"fmt"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(expectationRules,
	Rule{
		Name:     "restart-mismatch",
		Needs:    "a container that must restart, or a scenario that expects this, and a pod that came far enough",
		Reports:  []string{kata + "#2464"},
		Expected: "A container restarts as its probes and its restart policy say, and at no other time.",
		Summary:  "A container restarted when it should not, or did not when it should.",
		Cause:    "The runtime got a probe's result or timeout wrong, or could not replace the container.",
		start:    restartMismatch,
	},
	Rule{
		Name:     "crash-loop",
		Severity: model.Warning,
		Reports:  []string{kata + "#12957"},
		Expected: "The container keeps running.",
		Summary:  "A container keeps ending and being restarted.",
		Cause:    "The workload fails by itself, or the runtime keeps losing it or its sandbox.",
		checks:   checks{check: containerCheck(crashLoop), exposed: anyContainer(mayCrashLoop)},
	},
)

func crashLoop(c *facts.Container) string {
	if c.SpecChanged {
		// Each resize, or new image, restarts it.
		return ""
	}
	exits := c.Restarts()
	if !c.IsRunning() {
		exits++
	}
	previous, _ := c.Terminations()
	if c.Expect.Restarts == nil && facts.RanAndEnded(previous) && exits >= 3 {
		return "it has ended at least three times, last with " + facts.DescribeExit(previous)
	}
	return ""
}

func mayCrashLoop(c *facts.Container) bool {
	return c.Expect.Restarts == nil && c.HasStarted() && c.MayRestart(1)
}

// mustRestart reports whether the kubelet has yet to restart a container that has terminated.
func mustRestart(c *facts.Container) bool {
	p := c.Pod
	return p.Run.IsOwnRun && !p.DeleteRequested() && !p.IsTerminal() && c.NeedsRestart()
}

// restartMismatch allows a container that must restart the kubelet's back-off, and then the start timeout.
func restartMismatch(run *facts.Run) checks {
	const firstBackoff = 10 * time.Second
	const maxBackoff = 5 * time.Minute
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
			doublings := min(max(c.Status.RestartCount, 0), 5)
			limit := min(firstBackoff<<doublings, maxBackoff) + time.Duration(run.Config.StartTimeout)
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
