package stats

import (
	"cmp"
	"errors"
	"time"

	"podchurn/internal/model"
)

// Restarts counts what --restart-every did to one daemon.
type Restarts struct {
	// Recovery has a sample for each restart that the daemon came back from.
	Recovery     Latency `json:"recovery"`
	NotRecovered int     `json:"notRecovered"`
	NotKilled    int     `json:"notKilled"`
	// Pods adds up the run's pods that were on the node at each kill.
	Pods      map[model.FaultStage]int `json:"pods"`
	LastError string                   `json:"lastError,omitempty"`
}

func (c *Counts) restartsOf(daemon string) *Restarts {
	if c.Restarts == nil {
		c.Restarts = map[string]*Restarts{}
	}
	if c.Restarts[daemon] == nil {
		c.Restarts[daemon] = &Restarts{Pods: map[model.FaultStage]int{}}
	}
	return c.Restarts[daemon]
}

func (t *Tally) countRestart(restart *model.PlannedRestart) {
	counts := t.counts.restartsOf(restart.Daemon)
	counts.LastError = cmp.Or(restart.Error, counts.LastError)
	switch restart.Outcome {
	case model.NotKilled:
		counts.NotKilled++
		return
	case model.NotRecovered:
		counts.NotRecovered++
	case model.Recovered:
		key := histogramKey{latency: model.RecoveryLatency, daemon: restart.Daemon}
		recordIn(t.histograms, key, newNodeHistogram, time.Duration(restart.Recovery))
	}
	addEach(counts.Pods, restart.Pods)
}

func (c *Counts) addRestarts(other map[string]*Restarts) (err error) {
	for daemon, more := range other {
		sum := c.restartsOf(daemon)
		recovery, decodeErr := sum.Recovery.Plus(more.Recovery)
		err = errors.Join(err, decodeErr)
		sum.Recovery = recovery
		sum.NotRecovered += more.NotRecovered
		sum.NotKilled += more.NotKilled
		sum.LastError = cmp.Or(more.LastError, sum.LastError)
		addEach(sum.Pods, more.Pods)
	}
	return err
}
