package workload

import "time"

// calmTime is how long the loop must go without a backlog for an overload to be over.
const calmTime = 2 * time.Second

// overload keeps the pods in flight from growing while podchurn is short of CPU. Holds alone cannot: most of a
// pod's observations come seconds after its create, so each pause in the backlog lets in more than the loop can judge.
type overload struct {
	isOn bool
	// peak is the most pods that have been in flight.
	peak int
}

// admits reports whether one more pod may join those in flight.
func (o *overload) admits(inFlight int, sinceHold time.Duration) bool {
	if sinceHold >= calmTime {
		o.isOn = false
	}
	if o.isOn {
		// The slots that a hold has kept always fit, so a load of fewer pods is never limited here.
		return inFlight < max(o.peak, maxHeldSlots)
	}
	o.peak = max(o.peak, inFlight)
	return true
}
