package stats

import (
	"cmp"
	"errors"

	"podchurn/internal/model"
)

// Chaos counts the faults of a run.
type Chaos struct {
	Injected int                          `json:"injected"`
	Faults   map[model.Fault]*FaultCounts `json:"faults,omitempty"`
	// LastError is why an agent last failed at one.
	LastError string `json:"lastError,omitempty"`
}

// FaultCounts is what became of one fault. A planned one is not injected where there is no process to kill at its time.
type FaultCounts struct {
	Planned  int `json:"planned"`
	Injected int `json:"injected"`
	// ByStage counts the injected ones by the stage that they were aimed at.
	ByStage map[model.FaultStage]int `json:"byStage"`
	// Death is from the kill until a status showed a container's end.
	Death Latency `json:"death"`
}

// Fault returns the counts of a fault, which it adds if they are not there.
func (c *Chaos) Fault(fault model.Fault) *FaultCounts {
	if c.Faults == nil {
		c.Faults = map[model.Fault]*FaultCounts{}
	}
	if c.Faults[fault] == nil {
		c.Faults[fault] = &FaultCounts{ByStage: map[model.FaultStage]int{}}
	}
	return c.Faults[fault]
}

func (c *Chaos) reached(milestone model.Milestone, plan model.FaultPlan) {
	switch {
	case plan.Fault == "":
	case milestone == model.Created:
		c.Fault(plan.Fault).Planned++
	case milestone == model.Injected:
		c.Injected++
		c.Fault(plan.Fault).Injected++
		c.Fault(plan.Fault).ByStage[plan.While]++
	}
}

func (c *Chaos) add(other *Chaos) (err error) {
	c.Injected, c.LastError = c.Injected+other.Injected, cmp.Or(other.LastError, c.LastError)
	for fault, more := range other.Faults {
		sum := c.Fault(fault)
		death, undecoded := sum.Death.Plus(more.Death)
		sum.Planned, sum.Injected, sum.Death, err = sum.Planned+more.Planned, sum.Injected+more.Injected, death, errors.Join(err, undecoded)
		addEach(sum.ByStage, more.ByStage)
	}
	return err
}
