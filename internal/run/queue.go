package run

import "sync"

// queue runs jobs in order on a goroutine of its own, so that a slow disk or a stopped terminal
// never holds the loop up.
type queue struct {
	jobs chan func()
	done sync.WaitGroup
}

func newQueue() *queue {
	q := &queue{jobs: make(chan func(), 1024)}
	q.done.Go(func() {
		for job := range q.jobs {
			job()
		}
	})
	return q
}

func (q *queue) add(job func()) { q.jobs <- job }

// offer drops the job if the queue is full.
func (q *queue) offer(job func()) {
	select {
	case q.jobs <- job:
	default:
	}
}

// close waits for the jobs so far.
func (q *queue) close() {
	close(q.jobs)
	q.done.Wait()
}
