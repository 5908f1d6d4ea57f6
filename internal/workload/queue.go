package workload

import (
	"container/heap"
	"time"
)

// deleteQueue orders pods by when their delete is due.
type deleteQueue []*trackedPod

func (q deleteQueue) Len() int           { return len(q) }
func (q deleteQueue) Less(a, b int) bool { return q[a].deleteAt.Before(q[b].deleteAt) }

func (q deleteQueue) Swap(a, b int) {
	q[a], q[b] = q[b], q[a]
	q[a].heapIndex, q[b].heapIndex = a+1, b+1
}

func (q *deleteQueue) Push(item any) {
	f := item.(*trackedPod) //nolint:errcheck // Only trackedPods are pushed.
	*q = append(*q, f)
	f.heapIndex = len(*q)
}

func (q *deleteQueue) Pop() any {
	last := len(*q) - 1
	f := (*q)[last]
	(*q)[last], *q, f.heapIndex = nil, (*q)[:last], 0
	return f
}

// schedule queues f for at, unless it is queued for earlier.
func (q *deleteQueue) schedule(f *trackedPod, at time.Time) {
	switch {
	case f.heapIndex == 0:
		f.deleteAt = at
		heap.Push(q, f)
	case at.Before(f.deleteAt):
		f.deleteAt = at
		heap.Fix(q, f.heapIndex-1)
	}
}

func (q *deleteQueue) remove(f *trackedPod) {
	if f.heapIndex > 0 {
		heap.Remove(q, f.heapIndex-1)
	}
}
