package run

import "sync"

// queue runs jobs in order on a goroutine of its own, so that a slow disk or a stopped terminal
// does not block the run's loop.
type queue chan func()

// newQueue returns a queue, and the function that ends it and waits for its jobs.
func newQueue(depth int) (queue, func()) {
	q := make(queue, depth)
	var done sync.WaitGroup
	done.Go(func() {
		for job := range q {
			job()
		}
	})
	return q, func() {
		close(q)
		done.Wait()
	}
}

// offer drops the job if the queue is full.
func (q queue) offer(job func()) {
	select {
	case q <- job:
	default:
	}
}
