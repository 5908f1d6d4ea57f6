package stats

import "podchurn/internal/model"

// Ledger is the coverage of each rule, by RuntimeClass. Every verdict rests on it.
type Ledger map[string]map[string]model.Coverage

func (l Ledger) add(rule, class string, more model.Coverage) {
	byClass := l[rule]
	if byClass == nil {
		byClass = map[string]model.Coverage{}
		l[rule] = byClass
	}
	byClass[class] = byClass[class].Plus(more)
}

func (l Ledger) merge(other Ledger) {
	for rule, byClass := range other {
		for class, coverage := range byClass {
			l.add(rule, class, coverage)
		}
	}
}

// Total is a rule's coverage over all classes.
func (l Ledger) Total(rule string) (total model.Coverage) {
	for _, coverage := range l[rule] {
		total = total.Plus(coverage)
	}
	return total
}

// CountLeaksByPod replaces the nodes in a leak rule's row by the pods that the node agents followed.
func (c *Counts) CountLeaksByPod(rule string, byNode []map[string]model.Coverage) {
	pods := Ledger{}
	for _, byClass := range byNode {
		pods.merge(Ledger{rule: byClass})
	}
	if pods[rule] != nil {
		c.Coverage[rule] = pods[rule]
	}
}

// InferLedger builds the ledger of a result from a release that had none. In it, every pod is clean or tripped.
func (c *Counts) InferLedger(classUnderTest string) {
	c.Coverage = Ledger{}
	infer := func(rule string, whole Rate) {
		for name, class := range c.Classes {
			if class.Exposed[rule] > 0 {
				c.Coverage.add(rule, name, checkedOnly(class.Tripped[rule], class.Exposed[rule]))
			}
		}
		if c.Coverage[rule] == nil {
			c.Coverage.add(rule, classUnderTest, checkedOnly(whole.Pods, whole.Of))
		}
	}
	for rule, rate := range c.RuledOut {
		infer(rule, rate)
	}
	for rule, anomaly := range c.Anomalies {
		infer(rule, anomaly.Rate)
	}
}

func checkedOnly(tripped, checked int) model.Coverage {
	return model.Coverage{}.With(model.Tripped, tripped).With(model.Clean, max(checked-tripped, 0))
}
