package workload

import (
	"container/heap"
	"time"
)

// deleteQueue orders pods by when their delete is due.
type deleteQueue []*flight

func (q deleteQueue) Len() int           { return len(q) }
func (q deleteQueue) Less(a, b int) bool { return q[a].deleteAt.Before(q[b].deleteAt) }

func (q deleteQueue) Swap(a, b int) {
	q[a], q[b] = q[b], q[a]
	q[a].place, q[b].place = a+1, b+1
}

func (q *deleteQueue) Push(item any) {
	f := item.(*flight) //nolint:errcheck // Only flights are pushed.
	*q = append(*q, f)
	f.place = len(*q)
}

func (q *deleteQueue) Pop() any {
	last := len(*q) - 1
	f := (*q)[last]
	(*q)[last], *q, f.place = nil, (*q)[:last], 0
	return f
}

// schedule queues f for at, unless it is queued for earlier.
func (q *deleteQueue) schedule(f *flight, at time.Time) {
	switch {
	case f.place == 0:
		f.deleteAt = at
		heap.Push(q, f)
	case at.Before(f.deleteAt):
		f.deleteAt = at
		heap.Fix(q, f.place-1)
	}
}

func (q *deleteQueue) remove(f *flight) {
	if f.place > 0 {
		heap.Remove(q, f.place-1)
	}
}
