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
	// LastError is the last error that an agent had in injecting one.
	LastError string `json:"lastError,omitempty"`
}

// FaultCounts counts one kind of fault. A planned one is not injected if the process to kill does not exist at that time.
type FaultCounts struct {
	Planned  int `json:"planned"`
	Injected int `json:"injected"`
	// ByStage counts the injected ones by the stage that they hit.
	ByStage map[model.FaultStage]int `json:"byStage"`
	// Death is from the kill until a status showed a container's end.
	Death Latency `json:"death"`
	// BootDeath is of the sandboxes that had no container yet: from the kill until their start was shown to have failed.
	BootDeath Latency `json:"bootDeath,omitzero"`
	// Stuck counts the injected ones whose pod was not removed within --delete-timeout.
	Stuck int `json:"stuck,omitempty"`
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

func (c *Chaos) reached(milestone model.Milestone, state *model.PodState) {
	switch plan := state.Plan.Chaos; {
	case plan.Fault == "":
	case milestone == model.Created:
		c.Fault(plan.Fault).Planned++
	case milestone == model.Injected:
		c.Injected++
		c.Fault(plan.Fault).Injected++
		c.Fault(plan.Fault).ByStage[state.FaultedWhile]++
	case milestone == model.Abandoned && state.FaultedWhile != "":
		c.Fault(plan.Fault).Stuck++
	}
}

func (c *Chaos) add(other *Chaos) (err error) {
	c.Injected += other.Injected
	c.LastError = cmp.Or(other.LastError, c.LastError)
	for fault, more := range other.Faults {
		sum := c.Fault(fault)
		death, deathErr := sum.Death.Plus(more.Death)
		bootDeath, bootErr := sum.BootDeath.Plus(more.BootDeath)
		err = errors.Join(err, deathErr, bootErr)
		sum.BootDeath = bootDeath
		sum.Stuck += more.Stuck
		sum.Planned += more.Planned
		sum.Injected += more.Injected
		sum.Death = death
		addEach(sum.ByStage, more.ByStage)
	}
	return err
}
