package stats

import (
	"errors"

	"podchurn/internal/model"
)

// Class is the outcome of one RuntimeClass, in a run of several.
type Class struct {
	Group
	Ran int `json:"ran"`
	// Latency leaves out the API calls, which do not depend on the class.
	Latency map[model.Latency]Latency `json:"latency"`
}

func (c *Counts) class(name string) *Class {
	if c.Classes == nil {
		c.Classes = map[string]*Class{}
	}
	if c.Classes[name] == nil {
		c.Classes[name] = &Class{Group: newGroup(), Latency: map[model.Latency]Latency{}}
	}
	return c.Classes[name]
}

func (c *Class) merge(more *Class) (err error) {
	c.add(&more.Group)
	c.Ran += more.Ran
	for name, latency := range more.Latency {
		sum, decodeErr := c.Latency[name].Plus(latency)
		c.Latency[name] = sum
		err = errors.Join(err, decodeErr)
	}
	return err
}

// changeClass changes the scenario's counts in one class.
func (s *Scenario) changeClass(name string, change func(*Group)) {
	if s.Classes == nil {
		s.Classes = map[string]Group{}
	}
	group, isThere := s.Classes[name]
	if !isThere {
		group = newGroup()
	}
	change(&group)
	s.Classes[name] = group
}
