package stats

import (
	"errors"
	"time"

	"podchurn/internal/model"
)

const rampSteps = 10

// RampStep is a tenth of a ramp. Its latencies are of the pods that were created in it.
type RampStep struct {
	// QPS is the stream's rate in the middle of it.
	QPS       float64 `json:"qps"`
	Slots     int     `json:"slots"`
	HeldBack  int     `json:"heldBack"`
	Start     Latency `json:"start"`
	Terminate Latency `json:"terminate"`
}

// SetShape tells the tally how the pods will arrive, over a load of that length.
func (t *Tally) SetShape(shape model.Shape, length time.Duration) {
	t.shape = shape
	t.length = length
	if shape.RampTo <= 0 || length <= 0 {
		return
	}
	for i := range rampSteps {
		t.counts.Ramp = append(t.counts.Ramp, RampStep{QPS: shape.RateAt((float64(i) + 0.5) / rampSteps)})
	}
}

// rampStepAt counts from 1. It is zero where there is no ramp.
func (t *Tally) rampStepAt(at time.Time) int {
	if len(t.counts.Ramp) == 0 || at.Before(t.timing.loadStart) {
		return 0
	}
	return min(1+int(at.Sub(t.timing.loadStart)*rampSteps/t.length), rampSteps)
}

func (c *Counts) addRamp(more []RampStep) (err error) {
	for i, step := range more {
		if i == len(c.Ramp) {
			c.Ramp = append(c.Ramp, RampStep{})
		}
		sum := &c.Ramp[i]
		start, startErr := sum.Start.Plus(step.Start)
		terminate, terminateErr := sum.Terminate.Plus(step.Terminate)
		sum.QPS += step.QPS
		sum.Slots += step.Slots
		sum.HeldBack += step.HeldBack
		sum.Start = start
		sum.Terminate = terminate
		err = errors.Join(err, startErr, terminateErr)
	}
	return err
}
