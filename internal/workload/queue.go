package workload

import (
	"slices"
	"time"
)

// deleteQueue is a heap of due deletes. A pod can be in it twice, or be gone: the driver passes over those.
type deleteQueue []dueDelete

type dueDelete struct {
	at  time.Time
	pod *trackedPod
}

func (q deleteQueue) Len() int           { return len(q) }
func (q deleteQueue) Less(a, b int) bool { return q[a].at.Before(q[b].at) }
func (q deleteQueue) Swap(a, b int)      { q[a], q[b] = q[b], q[a] }
func (q *deleteQueue) Push(item any)     { *q = append(*q, item.(dueDelete)) } //nolint:errcheck // Nothing else is pushed.

func (q *deleteQueue) Pop() any {
	*q = slices.Delete(*q, len(*q)-1, len(*q))
	return nil
}
