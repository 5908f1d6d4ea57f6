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
	// A pod has had its chance after chanceStarts usual starts, and a node has had ample time after ampleStarts.
	chanceStarts, ampleStarts = 3, 8
	minChance, minAmple       = 3 * time.Second, 15 * time.Second
	// minStarved pods make a stall. Fewer can be one slow boot, and only put the node in doubt.
	minStarved = 3
	// peerCount nodes show how the pool is doing. Among fewer, one slow node could hide another's stall.
	peerCount = 9
)

// peers are the nodes that started a pod of one variant last. In a large pool a node's own last start
// is long ago, and only they show that all have slowed down since.
type peers struct {
	latest []peerStart
	// wait is the median of what their starts took, or zero with too few.
	wait time.Duration
}

type peerStart struct {
	lane *Lane
	took time.Duration
}

func (s peers) with(start peerStart) peers {
	s.latest = append(slices.DeleteFunc(s.latest, func(old peerStart) bool { return old.lane == start.lane }), start)
	if len(s.latest) < peerCount {
		return s
	}
	s.latest = slices.Delete(s.latest, 0, len(s.latest)-peerCount)
	var took [peerCount]time.Duration
	for i := range took {
		took[i] = s.latest[i].took
	}
	slices.Sort(took[:])
	s.wait = took[peerCount/2]
	return s
}

// Stall is the stretch since a node last started a container.
type Stall struct {
	// Starved counts the pods that had their chance in it, from the first one's binding until the last was seen waiting.
	Starved     int
	from, until time.Time
	// failures counts those whose sandbox failed, and inWaves those that came in a wave.
	failures, inWaves int
	// unstarted counts the pods that are gone, and had the time of the node's quickest start.
	unstarted         int
	inDoubt, reported bool
}

// IsStalled reports whether the node has started none of the pods that it had ample time for. The
// boots of a wave can share the node's processors, and then all end together.
func (l *Lane) IsStalled() bool {
	return l.Stall.Starved >= minStarved && l.hadTimeFor(ampleStarts+l.Stall.inWaves)
}

func (l *Lane) hadTimeFor(starts int) bool {
	return l.Stall.until.Sub(l.Stall.from) >= max(minAmple, time.Duration(starts)*l.Starts.Wait)
}

// DescribeStall is the evidence of IsStalled.
func (l *Lane) DescribeStall() string {
	text := fmt.Sprintf("node %s started none of %d pods in %s or more", l.title, l.Stall.Starved, l.Stall.until.Sub(l.Stall.from).Round(time.Second))
	if l.Starts.Wait > 0 {
		text += fmt.Sprintf(", where a start had taken %.1fs", l.Starts.Wait.Seconds())
	}
	return text
}

func (p *Pod) noteRan() {
	p.Ran = true
	if l := p.Lane; l != nil {
		l.lastRan, l.stalls, l.Stall = p.Run.Now, l.stalls+1, Stall{}
	}
	p.reach(model.Ran)
}

// noteStarving counts a pod that is waiting for its runtime in its lane's Stall.
func (p *Pod) noteStarving() {
	l := p.Lane
	if l == nil || p.Ran || p.Host.Down || p.Run.watch.isLost || p.IsTerminal() || p.Has(model.Abandoned) || p.Fault.MayHaveHit() {
		return
	}
	from, failed := p.ClockFrom(Later(p.BoundAt, l.lastRan)), p.Event("FailedCreatePodSandBox") != nil
	usual := max(l.Starts.Wait, p.Run.peers[p.Plan.Variant].wait)
	if !failed && !p.Expired(from, max(minChance, chanceStarts*usual)) || p.Pull != "" || model.Blocker(p.Last) != "" || p.Event("FailedMount", "FailedAttachVolume") != nil {
		return
	}
	s := &l.Stall
	if s.Starved == 0 || from.Before(s.from) {
		s.from = from
	}
	if s.until = p.Run.Now; p.starvedIn != l.stalls+1 || s.Starved == 0 {
		p.starvedIn, s.Starved = l.stalls+1, s.Starved+1
		if failed {
			s.failures++
		} else if p.Plan.Wave > 0 {
			s.inWaves++
		}
	}
	if !s.inDoubt && (l.hadTimeFor(ampleStarts) || s.failures >= minStarved) {
		s.inDoubt = true
		p.Run.listener.Requested(model.KeepTestPod, p)
	}
	// With no start yet there is no scale: the pod that is kept on the node finds out.
	if !s.reported && l.Starts.Wait > 0 && l.IsStalled() && p.Problem == "" {
		s.reported = true
		p.giveUp(model.NodeStalled, l.DescribeStall(), model.Troubled)
	}
}

// noteFailedStart counts a pod that went without starting. Under short lives, that can be all that a node
// which has stopped booting ever shows, so at the end of the load one more pod is kept there.
func (p *Pod) noteFailedStart() {
	l := p.Lane
	if l == nil || !p.isTypical() || p.Host.Down {
		return
	}
	onNode := p.Run.Now.Sub(p.ClockFrom(Later(p.BoundAt, l.lastRan)))
	hadTime := !l.lastRan.IsZero() && onNode > l.Starts.quickest+time.Second
	isExplained := p.Problem != "" || p.Disruption != "" || p.PartlyObserved || p.Pull != "" || model.Blocker(p.Last) != ""
	if !p.Ran && p.Has(model.Accepted) && !isExplained && (hadTime || p.Event("FailedCreatePodSandBox") != nil) {
		l.Stall.unstarted++
	}
	if p.Run.loadEnded && l.Stall.unstarted >= minStarved && !l.Stall.inDoubt {
		l.Stall.inDoubt = true
		p.Run.listener.Requested(model.KeepTestPod, p)
	}
}
