package facts

import (
	"cmp"
	"time"
)

// RuntimeStats is how one node starts and stops the pods of one RuntimeClass. The classes of --versus are kept
// apart, since runc can be healthy on a node where Kata hangs.
type RuntimeStats struct {
	Starts, Stops QueueStats
	Stall         Stall
	Controls      Controls

	// title names the node, and the variant if there is one.
	title string
	// lastRanAt is when a pod's first container last started.
	lastRanAt time.Time
	// generation counts those starts. Each resets Stall.
	generation int
}

func (n *Node) statsOf(variant string) *RuntimeStats {
	if n.stats[variant] == nil {
		n.stats[variant] = &RuntimeStats{title: n.Name + InBrackets(variant)}
	}
	return n.stats[variant]
}

// QueueStats follows a node's pod starts, or its removals, to tell a queue from a hang.
type QueueStats struct {
	// LastDoneAt is when the node last finished one.
	LastDoneAt time.Time
	// NewestQueuedAt is the latest time at which any of the finished ones was queued.
	NewestQueuedAt time.Time
	// MeanWait is a moving average of how long they took.
	MeanWait time.Duration
	minWait  time.Duration
}

func (s *QueueStats) add(queuedAt, now time.Time, waited time.Duration) {
	if s.LastDoneAt.IsZero() || waited < s.minWait {
		s.minWait = waited
	}
	s.LastDoneAt = now
	s.NewestQueuedAt = Later(s.NewestQueuedAt, queuedAt)
	// An outage can only add to a wait, which errs on the side of not blaming the runtime.
	s.MeanWait = cmp.Or(s.MeanWait, waited)
	s.MeanWait += (waited - s.MeanWait) / 4
}

// queueingDelay is the part of a wait that was spent in a queue. The kubelet's polling alone adds up to a second.
// Under overload even the quickest pod has queued, so the baseline is at most idle.
func (s *QueueStats) queueingDelay(waited, idle time.Duration) time.Duration {
	return max(waited-2*min(s.minWait, idle)-time.Second, 0)
}
