package workload

import (
	"container/heap"
	"slices"
	"time"
)

// dueQueue is a heap of pods, by when something is due for them. A pod can be in it twice, or be gone.
type dueQueue []duePod

type duePod struct {
	at  time.Time
	pod *trackedPod
}

func (q dueQueue) Len() int           { return len(q) }
func (q dueQueue) Less(a, b int) bool { return q[a].at.Before(q[b].at) }
func (q dueQueue) Swap(a, b int)      { q[a], q[b] = q[b], q[a] }
func (q *dueQueue) Push(item any)     { *q = append(*q, item.(duePod)) } //nolint:errcheck // Nothing else is pushed.

func (q *dueQueue) Pop() any {
	*q = slices.Delete(*q, len(*q)-1, len(*q))
	return nil
}

// serve sends the pods that are due, until send refuses one. It returns the earlier of next, which may
// be zero, and when the queue has more.
func (q *dueQueue) serve(now, next time.Time, send func(*trackedPod) bool) time.Time {
	for ; len(*q) > 0 && !(*q)[0].at.After(now); heap.Pop(q) {
		if !send((*q)[0].pod) {
			return next
		}
	}
	if len(*q) > 0 && (next.IsZero() || (*q)[0].at.Before(next)) {
		return (*q)[0].at
	}
	return next
}
