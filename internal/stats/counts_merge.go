package stats

import (
	"cmp"
	"errors"

	"podchurn/internal/model"
)

// Add merges other into c, exactly, and recomputes every rate.
func (c *Counts) Add(other *Counts) error {
	c.Pods.add(&other.Pods)
	c.Coverage.merge(other.Coverage)
	addEach(c.HeldBackBy, other.HeldBackBy)
	addEach(c.DeletedAt, other.DeletedAt)
	for kind, problem := range other.Problems {
		c.Problems[kind] = Problem{Pods: c.Problems[kind].Pods + problem.Pods, Example: problem.Example}
	}
	for name, more := range other.Excuses {
		c.addExcuses(name, more)
	}
	for action, more := range other.Wear {
		c.addWear(action, more)
	}
	c.API.add(&other.API)
	for name, more := range other.Scenarios {
		c.addScenario(name, more)
	}
	c.Stages.add(other.Stages)
	for latency, pods := range other.Slowest {
		c.Slowest.add(latency, pods...)
	}
	c.Waits = c.Waits.Plus(other.Waits)
	errs := []error{c.Chaos.add(&other.Chaos), c.Waves.add(&other.Waves), c.addRamp(other.Ramp), c.addRestarts(other.Restarts)}
	for name, more := range other.Classes {
		errs = append(errs, c.class(name).merge(more))
	}
	plus := func(a, b Latency) Latency {
		sum, err := a.Plus(b)
		errs = append(errs, err)
		return sum
	}
	for name, more := range other.Latency {
		c.Latency[name] = plus(c.Latency[name], more)
	}
	for name, more := range other.Nodes {
		n := c.node(name)
		n.add(&more.Group)
		n.Start = plus(n.Start, more.Start)
		n.Terminate = plus(n.Terminate, more.Terminate)
	}
	for rule, clean := range other.RuledOut {
		c.AddRule(rule, Anomaly{Rate: clean})
	}
	for rule, anomaly := range other.Anomalies {
		c.AddRule(rule, *anomaly)
	}
	for i := range other.Signatures {
		c.addSignature(&other.Signatures[i])
	}
	c.computeBreakdowns()
	return errors.Join(errs...)
}

func (c *Counts) addScenario(name string, more *Scenario) {
	s := c.Scenario(name)
	s.add(&more.Group)
	s.Decided += more.Decided
	s.Removed += more.Removed
	for class, group := range more.Classes {
		s.changeClass(class, func(sum *Group) { sum.add(&group) })
	}
}

func (p *Pods) add(more *Pods) {
	p.Slots += more.Slots
	p.Created += more.Created
	p.CreateFailed += more.CreateFailed
	p.HeldBack += more.HeldBack
	p.Removed += more.Removed
	p.Leftover = p.Created - p.Removed
	p.PartlyObserved += more.PartlyObserved
	p.Background += more.Background
	p.BackgroundUp += more.BackgroundUp
	p.Controls += more.Controls
	p.Bound += more.Bound
	p.Ran += more.Ran
	p.LongRunning += more.LongRunning
	p.Killed += more.Killed
	p.Anomalous += more.Anomalous
	p.Excused += more.Excused
}

func (s *Stages) add(more Stages) {
	s.Timed += more.Timed
	s.Late += more.Late
	s.NeverReady += more.NeverReady
	s.NeverStarted += more.NeverStarted
	s.Distorted = s.IsDistorted()
}

func (g *Group) add(other *Group) {
	g.Pods += other.Pods
	addEach(g.Exposed, other.Exposed)
	addEach(g.Tripped, other.Tripped)
}

func (c *Counts) addExcuses(name string, more Excuses) {
	if c.Excuses == nil {
		c.Excuses = map[string]Excuses{}
	}
	sum := c.Excuses[name]
	c.Excuses[name] = Excuses{
		Pods:    sum.Pods + more.Pods,
		Bounded: sum.Bounded || more.Bounded,
		Example: cmp.Or(sum.Example, more.Example),
	}
}

// AddRule adds to a rule's tripped and checked counts, and moves it from RuledOut to Anomalies once it has fired.
func (c *Counts) AddRule(rule string, more Anomaly) {
	sum := c.Anomalies[rule]
	if sum == nil {
		sum = &Anomaly{Rate: c.RuledOut[rule], Severity: model.Warning}
	}
	sum.Rate = RateOf(sum.Pods+more.Pods, sum.Of+more.Of)
	sum.Violations += more.Violations
	if sum.Violations > 0 {
		sum.Severity = model.Violation
	}
	if sum.FirstAt.IsZero() || !more.FirstAt.IsZero() && more.FirstAt.Before(sum.FirstAt) {
		sum.FirstAt = more.FirstAt
	}
	if sum.Pods > 0 {
		c.Anomalies[rule] = sum
		delete(c.RuledOut, rule)
	} else if sum.Of > 0 {
		c.RuledOut[rule] = sum.Rate
	}
}

func (c *Counts) computeBreakdowns() {
	for rule, anomaly := range c.Anomalies {
		anomaly.ByNode = map[string]Rate{}
		anomaly.ByScenario = map[string]Rate{}
		if len(c.Classes) > 0 {
			anomaly.ByClass = map[string]Rate{}
		}
		for name, class := range c.Classes {
			class.rateInto(anomaly.ByClass, name, rule)
		}
		for name, n := range c.Nodes {
			n.rateInto(anomaly.ByNode, name, rule)
		}
		for name, s := range c.Scenarios {
			s.rateInto(anomaly.ByScenario, name, rule)
		}
	}
}

func (g *Group) rateInto(rates map[string]Rate, name, rule string) {
	if g.Exposed[rule]+g.Tripped[rule] > 0 {
		rates[name] = RateOf(g.Tripped[rule], g.Exposed[rule])
	}
}

func addEach[K comparable](sum, more map[K]int) {
	for key, n := range more {
		sum[key] += n
	}
}
