package verify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(timeoutRules,
	Rule{
		Name:        "stuck-starting",
		Needs:       needsTimestamps,
		Reports:     []string{kata + "#1543"},
		Expected:    "A pod that is bound to a node with room starts.",
		Summary:     "A pod did not start in time, on a node that was not just working through a queue.",
		Cause:       "Its sandbox hangs or keeps failing. The pod's Events usually say which.",
		Signal:      SignalStartTimeout,
		causeEvents: []string{"FailedCreatePodSandBox"},
		Headline:    true,
		checks:      checks{check: stuckStarting, timed: true, exposed: startedOrTimedOut},
	},
	Rule{
		Name:        "stuck-terminating",
		Needs:       needsTimestamps,
		Reports:     []string{kata + "#4043", kata + "#10969"},
		Expected:    "A deleted pod is removed soon after its grace period.",
		Summary:     "A deleted pod was not removed in time, on a node that was not just working through a queue.",
		Cause:       "The runtime cannot stop its sandbox, often because the shim hangs.",
		Signal:      SignalDeleteTimeout,
		causeEvents: []string{"FailedKillPod"},
		Headline:    true,
		abandonsPod: true,
		start:       stuckTerminating,
	},
)

// hungBoot is well short of the kubelet's timeout of 4 minutes for RunPodSandbox.
const hungBoot = 3 * time.Minute

// bootHung reports whether RunPodSandbox timed out for a deleted pod. The kubelet then removes the pod before any
// of podchurn's timeouts expires, and if other pods start on that node, no stall is detected either.
func bootHung(p *facts.Pod) bool {
	isSandboxTimeout := func(e model.Event) bool {
		return e.Reason == "FailedCreatePodSandBox" && strings.Contains(e.Message, "DeadlineExceeded")
	}
	return p.IsDeleted() && !p.Ran && slices.ContainsFunc(p.Events, isSandboxTimeout) && p.Expired(p.BoundAt, hungBoot)
}

func startedOrTimedOut(p *facts.Pod) bool {
	return p.Run.IsOwnRun && p.Host != nil && (p.Overdue.Start || bootHung(p) || p.Any(hasLeftStart))
}

func hasLeftStart(c *facts.Container) bool { return c.HasStarted() || c.IsRefused() }

func stuckStarting(p *facts.Pod) []candidate {
	if !p.Overdue.Start && bootHung(p) {
		return []candidate{{detail: "its sandbox hung until the kubelet timed out", limit: hungBoot, since: p.TimeoutStart(p.BoundAt)}}
	}
	if !p.Overdue.Start || p.Has(model.Settled) {
		return nil
	}
	timeout := p.Run.Config.StartTimeout
	detail := fmt.Sprintf("not started %s after it was bound", timeout)
	if i := slices.IndexFunc(p.Containers, (*facts.Container).BlocksStartup); i >= 0 && p.Containers[i].IsRunning() {
		detail = fmt.Sprintf("its sandbox is up, and init container %s still runs after %s", p.Containers[i].Spec.Name, timeout)
	}
	return []candidate{{detail: detail + " (--start-timeout)", limit: time.Duration(timeout), since: p.TimeoutStart(p.LastStartProgress())}}
}

// stuckTerminating raises a candidate each time that the timeout expires again, since a queue explains only one expiry.
func stuckTerminating(run *facts.Run) checks {
	lastExpiredAt := map[*facts.Pod]time.Time{}
	return checks{
		timed:   true,
		exposed: func(p *facts.Pod) bool { return run.IsOwnRun && p.Host != nil && p.Deletion.Grace > 0 },
		isOpen:  func(p *facts.Pod) bool { return !p.Has(model.Gone) },
		forget:  func(p *facts.Pod) { delete(lastExpiredAt, p) },
		check: func(p *facts.Pod) []candidate {
			if !p.Overdue.Delete || p.Has(model.Abandoned) {
				return nil
			}
			timeout := run.Config.DeleteTimeout
			since := p.TimeoutStart(facts.Later(p.Deletion.SeenAt, lastExpiredAt[p]))
			graceAndTimeout := p.Deletion.Grace + time.Duration(timeout)
			if !p.Expired(since, graceAndTimeout) {
				return nil
			}
			return []candidate{{
				detail:  fmt.Sprintf("not gone %s after its grace period of %s", timeout, p.Deletion.Grace),
				limit:   time.Duration(timeout),
				since:   since,
				timeout: &expiredTimeout{from: since, limit: graceAndTimeout, onConfirmed: func() { lastExpiredAt[p] = run.Now }},
			}}
		},
	}
}
