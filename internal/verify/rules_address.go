package verify

import (
	"fmt"
	"time"
)

// addressTimeout is how long a stale status may show an address that another pod now has.
const addressTimeout = 30 * time.Second

// liveAddress is the address that a pod has a right to keep, if any.
func (t *tracked) liveAddress() string {
	if t.last.Spec.HostNetwork || t.isTerminal() || t.isDeleted() || t.disruption != "" || !t.anyContainer((*container).isRunning) {
		return ""
	}
	return t.last.Status.PodIP
}

// claimAddress follows who holds which address. The earlier holder's status may only be stale,
// so it is the one that is blamed, and only once it has confirmed the address or outlasted
// addressTimeout.
func (j *Judge) claimAddress(t *tracked) {
	address := t.liveAddress()
	if address == t.address {
		t.rivalOutlasted = t.rival != nil
		return
	}
	j.releaseAddress(t)
	if t.address = address; address == "" {
		return
	}
	if holder := j.addresses[address]; holder != nil {
		holder.rival, holder.rivalSince = t, j.now
	}
	j.addresses[address] = t
}

func (j *Judge) releaseAddress(t *tracked) {
	if j.addresses[t.address] == t {
		delete(j.addresses, t.address)
	}
	t.address, t.rival, t.rivalOutlasted = "", nil, false
}

func duplicateIP(t *tracked) string {
	if t.rivalOutlasted && t.rival != nil && t.rival.address == t.address {
		return fmt.Sprintf("it shares %s with pod %s", t.address, t.rival.Name)
	}
	return ""
}
