package facts

import (
	"fmt"
	"slices"
	"time"

	"podchurn/internal/model"
)

// A node that stops booting sandboxes trips no timeout if its pods are all deleted first. So the
// time in which it starts nothing is measured too, in multiples of its mean start time. Healthy Kata under
// emulation has paused for three of those.
const (
	// A pod counts as waiting after overdueStarts mean start times, and no sooner than minOverdueTime.
	overdueStarts  = 3
	minOverdueTime = 3 * time.Second
	// A node counts as stalled after stallStarts mean start times, and no sooner than minStallTime.
	stallStarts  = 8
	minStallTime = 15 * time.Second
	// minStalledPods make a stall. Fewer can be one slow boot, and only get the node a test pod.
	minStalledPods = 3
	// peerCount nodes show how the pool is doing. Among fewer, one slow node could hide another's stall.
	peerCount = 9
)

// peers are the nodes that most recently started a pod of one variant. In a large pool a node's own last start
// can be long ago, and only its peers show that the whole pool has slowed down since.
type peers struct {
	latest []peerStart
	// medianStart is the median of what their starts took, or zero with too few.
	medianStart time.Duration
}

type peerStart struct {
	stats *RuntimeStats
	took  time.Duration
}

func (s peers) with(start peerStart) peers {
	s.latest = append(slices.DeleteFunc(s.latest, func(old peerStart) bool { return old.stats == start.stats }), start)
	if len(s.latest) < peerCount {
		return s
	}
	s.latest = slices.Delete(s.latest, 0, len(s.latest)-peerCount)
	var took [peerCount]time.Duration
	for i := range took {
		took[i] = s.latest[i].took
	}
	slices.Sort(took[:])
	s.medianStart = took[peerCount/2]
	return s
}

// Stall is the period since a node last started a container.
type Stall struct {
	// WaitingPods counts the pods that have been overdue to start in this period.
	WaitingPods int
	// from is when the first of them began to wait, and until is when one was last seen waiting.
	from, until time.Time
	// sandboxFailures counts those whose sandbox failed, and inWaves the others that were created in a wave.
	sandboxFailures, inWaves int
	// unstarted counts the pods that were removed unstarted, after more time than the node's quickest start.
	unstarted int

	testPodRequested bool
	reported         bool
}

// IsStalled reports whether the node has started none of several pods, for many times its mean start time.
// The boots of a wave share the node's CPUs and then all finish together, so each adds to the time allowed.
func (s *RuntimeStats) IsStalled() bool {
	return s.Stall.WaitingPods >= minStalledPods && s.stallLasted(stallStarts+s.Stall.inWaves)
}

// stallLasted reports whether the stall has lasted that many mean start times.
func (s *RuntimeStats) stallLasted(starts int) bool {
	return s.Stall.until.Sub(s.Stall.from) >= max(minStallTime, time.Duration(starts)*s.Starts.MeanWait)
}

// DescribeStall is the evidence of IsStalled.
func (s *RuntimeStats) DescribeStall() string {
	lasted := s.Stall.until.Sub(s.Stall.from).Round(time.Second)
	text := fmt.Sprintf("node %s started none of %d pods in %s or more", s.title, s.Stall.WaitingPods, lasted)
	if s.Starts.MeanWait > 0 {
		text += fmt.Sprintf(", where a start had taken %.1fs", s.Starts.MeanWait.Seconds())
	}
	return text
}

func (p *Pod) noteRan() {
	p.Ran = true
	p.endStall()
	p.reach(model.Ran)
}

// endStall is for a pod that shows that its node boots sandboxes.
func (p *Pod) endStall() {
	if stats := p.Stats; stats != nil {
		stats.lastRanAt = p.Run.Now
		stats.generation++
		stats.Stall = Stall{}
	}
}

// isMeantToFail reports whether the pod has run no container for a cause of its own.
func (p *Pod) isMeantToFail() bool { return p.Expect.SandboxMayFail || p.failedAsExpected() }

// checkForStall counts a pod that is overdue to start in its node's Stall, and acts if that has lasted too long.
func (p *Pod) checkForStall() {
	if !p.isOverdueToStart() {
		return
	}
	p.joinStall()
	stats := p.Stats
	if stats.stallLasted(stallStarts) || stats.Stall.sandboxFailures >= minStalledPods {
		p.requestTestPod()
	}
	// A node that has never started a pod has no mean start time, so only the test pod can decide.
	if !stats.Stall.reported && stats.Starts.MeanWait > 0 && stats.IsStalled() && p.Problem == "" {
		stats.Stall.reported = true
		p.giveUp(model.NodeStalled, stats.DescribeStall(), model.ProblemFound)
	}
}

// isOverdueToStart reports whether the pod is waiting for nothing but its runtime, which is late or has failed.
func (p *Pod) isOverdueToStart() bool {
	if p.Stats == nil || p.Ran || p.isMeantToFail() || p.IsTerminal() || p.Has(model.Abandoned) {
		return false
	}
	if p.Host.Down || p.Host.IsRestarting() || p.Run.podWatch.isLost || p.Fault.MayHaveHit() {
		return false
	}
	usual := max(p.Stats.Starts.MeanWait, p.Run.peers[p.Plan.Variant].medianStart)
	if !p.sandboxFailed() && !p.Expired(p.waitingSince(), max(minOverdueTime, overdueStarts*usual)) {
		return false
	}
	return p.PendingPull == "" && model.ImageOrConfigError(p.Latest) == "" && p.Event("FailedMount", "FailedAttachVolume") == nil
}

// waitingSince is the latest of the pod's binding, its node's last start of a pod, and the end of a planned restart there.
func (p *Pod) waitingSince() time.Time {
	return p.TimeoutStart(Later(Later(p.BoundAt, p.Stats.lastRanAt), p.Host.restartedAt()))
}

func (p *Pod) sandboxFailed() bool { return p.Event("FailedCreatePodSandBox") != nil }

func (p *Pod) joinStall() {
	stall := &p.Stats.Stall
	if from := p.waitingSince(); stall.WaitingPods == 0 || from.Before(stall.from) {
		stall.from = from
	}
	stall.until = p.Run.Now
	if stall.WaitingPods > 0 && p.countedInStall == p.Stats.generation+1 {
		return
	}
	p.countedInStall = p.Stats.generation + 1
	stall.WaitingPods++
	if p.sandboxFailed() {
		stall.sandboxFailures++
	} else if p.Plan.Wave > 0 {
		stall.inWaves++
	}
}

// requestTestPod asks, once for each stall, that a pod be kept on the node until it starts or times out.
func (p *Pod) requestTestPod() {
	if stall := &p.Stats.Stall; !stall.testPodRequested {
		stall.testPodRequested = true
		p.Run.listener.Requested(model.KeepTestPod, p)
	}
}

// noteFailedStart counts a pod that was removed without starting. With short pod lifetimes that can be the only
// symptom of a node that has stopped booting sandboxes, so at the end of the load such a node gets a test pod.
func (p *Pod) noteFailedStart() {
	stats := p.Stats
	if stats == nil || !p.isRepresentative() || p.Host.Down {
		return
	}
	waited := p.Run.Now.Sub(p.waitingSince())
	hadTime := !stats.lastRanAt.IsZero() && waited > stats.Starts.minWait+time.Second
	isExplained := p.Problem != "" || p.Disruption != "" || p.PartlyObserved || p.PendingPull != "" || model.ImageOrConfigError(p.Latest) != ""
	if !p.Ran && !p.isMeantToFail() && p.Has(model.Accepted) && !isExplained && (hadTime || p.sandboxFailed()) {
		stats.Stall.unstarted++
	}
	if p.Run.loadEnded && stats.Stall.unstarted >= minStalledPods {
		p.requestTestPod()
	}
}
