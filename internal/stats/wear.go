package stats

import (
	"cmp"

	"podchurn/internal/model"
)

// Wear counts the actions of one kind of --wear.
type Wear struct {
	// Right and Wrong got an answer, and Failed got none from the runtime. Undelivered did not reach it.
	Right       int    `json:"right"`
	Wrong       int    `json:"wrong"`
	Failed      int    `json:"failed"`
	Undelivered int    `json:"undelivered"`
	LastError   string `json:"lastError,omitempty"`
}

func (c *Counts) addWear(action model.WearAction, more Wear) {
	if c.Wear == nil {
		c.Wear = map[model.WearAction]Wear{}
	}
	sum := c.Wear[action]
	sum.Right += more.Right
	sum.Wrong += more.Wrong
	sum.Failed += more.Failed
	sum.Undelivered += more.Undelivered
	sum.LastError = cmp.Or(more.LastError, sum.LastError)
	c.Wear[action] = sum
}

func (t *Tally) countWear(o *model.Observation) {
	one := Wear{LastError: o.Wear.Error}
	switch {
	case o.Failure != nil:
		one.Undelivered = 1
		one.LastError = o.Failure.Message
	case o.Wear.Error != "":
		one.Failed = 1
	case o.Wear.Wrong != "":
		one.Wrong = 1
	default:
		one.Right = 1
	}
	t.counts.addWear(o.Wear.Action, one)
}
