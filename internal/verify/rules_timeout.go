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
		Name: "stuck-starting", Needs: needsTimestamps, Reports: []string{kata + "#1543"},
		Expected: "A pod that is bound to a node with room starts.",
		Summary:  "A pod did not start in time, on a node that was not just working through a queue.",
		Cause:    "Its sandbox hangs or keeps failing. The pod's Events usually say which.",
		Signal:   SignalStartTimeout,
		Headline: true,
		checks: checks{check: stuckStarting, timed: true, exposed: func(p *facts.Pod) bool {
			return p.Run.IsOwnRun && p.Host != nil && (p.Overdue.Start || bootHung(p) || p.Any((*facts.Container).HasStarted))
		}},
	},
	Rule{
		Name: "stuck-terminating", Needs: needsTimestamps, Reports: []string{kata + "#4043", kata + "#10969"},
		Expected: "A deleted pod goes soon after its grace period.",
		Summary:  "A deleted pod did not go in time, on a node that was not just working through a queue.",
		Cause:    "The runtime cannot stop its sandbox, often because the shim hangs.",
		Signal:   SignalDeleteTimeout,
		Headline: true, abandonsPod: true, start: stuckTerminating,
	},
)

// hungBoot is well short of the 4 minutes after which the kubelet gives a sandbox up.
const hungBoot = 3 * time.Minute

// bootHung reports whether the kubelet gave up the sandbox of a deleted pod. It then removes the pod, before
// any time-out of ours, and a node on which other boots work is in no doubt.
func bootHung(p *facts.Pod) bool {
	return p.IsDeleted() && !p.Ran && slices.ContainsFunc(p.Events, func(e model.Event) bool {
		return e.Reason == "FailedCreatePodSandBox" && strings.Contains(e.Message, "DeadlineExceeded")
	}) && p.Expired(p.BoundAt, hungBoot)
}

func stuckStarting(p *facts.Pod) []candidate {
	if !p.Overdue.Start && bootHung(p) {
		return []candidate{{detail: "its sandbox hung until the kubelet gave it up", limit: hungBoot, since: p.TimeoutStart(p.BoundAt)}}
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

// stuckTerminating raises a candidate at the end of each term, since a queue explains only one.
func stuckTerminating(run *facts.Run) checks {
	termBegan := map[*facts.Pod]time.Time{}
	return checks{
		timed:   true,
		exposed: func(p *facts.Pod) bool { return run.IsOwnRun && p.Host != nil && p.Deletion.Grace > 0 },
		forget:  func(p *facts.Pod) { delete(termBegan, p) },
		check: func(p *facts.Pod) []candidate {
			if !p.Overdue.Delete || p.Has(model.Abandoned) {
				return nil
			}
			timeout, since := run.Config.DeleteTimeout, p.TimeoutStart(facts.Later(p.Deletion.SeenAt, termBegan[p]))
			term := p.Deletion.Grace + time.Duration(timeout)
			if !p.Expired(since, term) {
				return nil
			}
			return []candidate{{
				detail:  fmt.Sprintf("not gone %s after its grace period of %s", timeout, p.Deletion.Grace),
				limit:   time.Duration(timeout),
				since:   since,
				timeout: &expiredTimeout{from: since, limit: term, onConfirmed: func() { termBegan[p] = run.Now }},
			}}
		},
	}
}
