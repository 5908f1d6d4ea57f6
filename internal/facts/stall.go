package facts

import (
	"fmt"
	"slices"
	"time"

	"podchurn/internal/model"
)

// A node that stops booting sandboxes trips no time-out if its pods are all deleted first. So the
// time in which it starts nothing is measured too, against its own usual start. Healthy Kata under
// emulation has paused for three of those.
const (
	// A pod has had its chance after overdueStarts usual starts, and a node has had ample time after stallStarts.
	overdueStarts, stallStarts   = 3, 8
	minOverdueTime, minStallTime = 3 * time.Second, 15 * time.Second
	// minStalledPods pods make a stall. Fewer can be one slow boot, and only put the node in doubt.
	minStalledPods = 3
	// peerCount nodes show how the pool is doing. Among fewer, one slow node could hide another's stall.
	peerCount = 9
)

// peers are the nodes that started a pod of one variant last. In a large pool a node's own last start
// is long ago, and only they show that all have slowed down since.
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

// Stall is the stretch since a node last started a container.
type Stall struct {
	// WaitingPods counts the pods that had their chance in it, from the first one's binding until the last was seen waiting.
	WaitingPods int
	from, until time.Time
	// sandboxFailures counts those whose sandbox failed, and inWaves those that came in a wave.
	sandboxFailures, inWaves int
	// unstarted counts the pods that are gone, and had the time of the node's quickest start.
	unstarted                  int
	testPodRequested, reported bool
}

// IsStalled reports whether the node has started none of the pods that it had ample time for. The
// boots of a wave can share the node's processors, and then all end together.
func (l *RuntimeStats) IsStalled() bool {
	return l.Stall.WaitingPods >= minStalledPods && l.stallLasted(stallStarts+l.Stall.inWaves)
}

func (l *RuntimeStats) stallLasted(starts int) bool {
	return l.Stall.until.Sub(l.Stall.from) >= max(minStallTime, time.Duration(starts)*l.Starts.MeanWait)
}

// DescribeStall is the evidence of IsStalled.
func (l *RuntimeStats) DescribeStall() string {
	text := fmt.Sprintf("node %s started none of %d pods in %s or more", l.title, l.Stall.WaitingPods, l.Stall.until.Sub(l.Stall.from).Round(time.Second))
	if l.Starts.MeanWait > 0 {
		text += fmt.Sprintf(", where a start had taken %.1fs", l.Starts.MeanWait.Seconds())
	}
	return text
}

func (p *Pod) noteRan() {
	p.Ran = true
	if l := p.Stats; l != nil {
		l.lastRanAt, l.generation, l.Stall = p.Run.Now, l.generation+1, Stall{}
	}
	p.reach(model.Ran)
}

// checkForStall counts a pod that is waiting for its runtime in its lane's Stall.
func (p *Pod) checkForStall() {
	l := p.Stats
	if l == nil || p.Ran || p.Host.Down || p.Run.podWatch.isLost || p.IsTerminal() || p.Has(model.Abandoned) || p.Fault.MayHaveHit() {
		return
	}
	from, failed := p.TimeoutStart(Later(p.BoundAt, l.lastRanAt)), p.Event("FailedCreatePodSandBox") != nil
	usual := max(l.Starts.MeanWait, p.Run.peers[p.Plan.Variant].medianStart)
	if !failed && !p.Expired(from, max(minOverdueTime, overdueStarts*usual)) || p.PendingPull != "" || model.Blocker(p.Latest) != "" || p.Event("FailedMount", "FailedAttachVolume") != nil {
		return
	}
	s := &l.Stall
	if s.WaitingPods == 0 || from.Before(s.from) {
		s.from = from
	}
	if s.until = p.Run.Now; p.countedInStall != l.generation+1 || s.WaitingPods == 0 {
		p.countedInStall, s.WaitingPods = l.generation+1, s.WaitingPods+1
		if failed {
			s.sandboxFailures++
		} else if p.Plan.Wave > 0 {
			s.inWaves++
		}
	}
	if !s.testPodRequested && (l.stallLasted(stallStarts) || s.sandboxFailures >= minStalledPods) {
		s.testPodRequested = true
		p.Run.listener.Requested(model.KeepTestPod, p)
	}
	// With no start yet there is no scale: the pod that is kept on the node finds out.
	if !s.reported && l.Starts.MeanWait > 0 && l.IsStalled() && p.Problem == "" {
		s.reported = true
		p.giveUp(model.NodeStalled, l.DescribeStall(), model.Troubled)
	}
}

// noteFailedStart counts a pod that went without starting. Under short lives, that can be all that a node
// which has stopped booting ever shows, so at the end of the load one more pod is kept there.
func (p *Pod) noteFailedStart() {
	l := p.Stats
	if l == nil || !p.isRepresentative() || p.Host.Down {
		return
	}
	onNode := p.Run.Now.Sub(p.TimeoutStart(Later(p.BoundAt, l.lastRanAt)))
	hadTime := !l.lastRanAt.IsZero() && onNode > l.Starts.minWait+time.Second
	isExplained := p.Problem != "" || p.Disruption != "" || p.PartlyObserved || p.PendingPull != "" || model.Blocker(p.Latest) != ""
	if !p.Ran && p.Has(model.Accepted) && !isExplained && (hadTime || p.Event("FailedCreatePodSandBox") != nil) {
		l.Stall.unstarted++
	}
	if p.Run.loadEnded && l.Stall.unstarted >= minStalledPods && !l.Stall.testPodRequested {
		l.Stall.testPodRequested = true
		p.Run.listener.Requested(model.KeepTestPod, p)
	}
}
