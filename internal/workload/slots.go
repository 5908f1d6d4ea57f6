package workload

import (
	"time"

	"podchurn/internal/model"
)

// This file turns the pacer's slots into creates, or says why it could not.

// maxHeldSlots bounds the burst that follows a hold, which would put the loop behind again.
const maxHeldSlots = 5000

// HoldUntil applies back pressure while the run's loop has a backlog of observations, to which each create would
// add. Slots wait until then, and those that expire are reported as held back.
func (d *Driver) HoldUntil(until time.Time) { d.heldUntil = until }

// useSlots returns when the next one is due, or zero.
func (d *Driver) useSlots(now time.Time) time.Time {
	if d.StartingBackground() {
		d.startBackground(now)
	}
	if d.StartingBackground() {
		return time.Time{}
	}
	isHeld := now.Before(d.heldUntil)
	for !d.stopped {
		if !isHeld {
			d.sendWaves(now)
		}
		reachedCount := d.load.Count > 0 && d.created >= d.load.Count
		switch due := d.start.Add(d.slot.Due); {
		case reachedCount && d.load.Shape.Burst > 0:
			// The next slot may be an hour away.
			d.stopped = true
		case due.After(now):
			return d.nextWakeUp(due, now)
		case reachedCount, !d.hasPlan, !d.hasSlot && len(d.waiting) == 0:
			d.stopped = true
		case !d.hasSlot:
			return d.nextWakeUp(time.Time{}, now)
		case isHeld && d.slot.Wave == 0:
			if d.mayReachCount() || d.canOutlastHold(now.Sub(due)) {
				return d.heldUntil
			}
			d.miss(d.slot, model.HeldByGenerator)
			d.slot, d.hasSlot = d.load.Pacer.Next()
		default:
			if d.slot.Wave > 0 {
				d.waiting = append(d.waiting, d.slot)
			} else {
				d.useSlot(d.slot, due, now)
			}
			d.slot, d.hasSlot = d.load.Pacer.Next()
		}
	}
	return time.Time{}
}

// canOutlastHold reports whether the next slot, which is this late, may go on waiting.
func (d *Driver) canOutlastHold(late time.Duration) bool {
	heldSlots := late.Seconds() * d.load.Pacer.Rate()
	return late <= d.slot.MaxDelay && heldSlots <= maxHeldSlots
}

// nextWakeUp returns due, which may be zero, or the end of the hold if a wave waits for that and it is sooner.
func (d *Driver) nextWakeUp(due, now time.Time) time.Time {
	waveIsHeld := len(d.waiting) > 0 && now.Before(d.heldUntil)
	if waveIsHeld && (due.IsZero() || d.heldUntil.Before(due)) {
		return d.heldUntil
	}
	return due
}

// sendWaves gives a wave only the workers that are idle, which leaves their queue to the steady load.
func (d *Driver) sendWaves(now time.Time) {
	for ; len(d.waiting) > 0 && d.hasPlan; d.waiting = d.waiting[1:] {
		slot := d.waiting[0]
		isExpired := now.Sub(d.start.Add(slot.Due)) > slot.MaxDelay
		switch {
		case isExpired && d.creating > 0:
			d.miss(slot, model.HeldByAPI)
		case d.creating >= d.load.Workers:
			return
		case isExpired:
			d.miss(slot, model.HeldByGenerator)
		default:
			d.useSlot(slot, now, now)
		}
	}
}

// mayReachCount reports whether the creates under way will reach the count, unless one of them fails.
func (d *Driver) mayReachCount() bool {
	return d.load.Count > 0 && d.created+d.creating >= d.load.Count
}

func (d *Driver) useSlot(slot Slot, due, now time.Time) {
	// Slots that the loop has kept waiting come in a burst. If that is too much, the API server is not to blame.
	cause := model.HeldByAPI
	if due.Before(d.heldUntil) || now.Sub(due) > slot.MaxDelay/2 {
		cause = model.HeldByGenerator
	}
	switch pods := d.churning(); {
	case d.mayReachCount():
	case now.Sub(due) > slot.MaxDelay:
		d.miss(slot, model.HeldByGenerator)
	case pods >= d.load.MaxInFlight, d.load.InFlight != nil && pods-d.abandoned >= d.load.InFlight():
		d.miss(slot, d.whyFull(slot, cause))
	case !d.pools.canQueueCreate():
		d.miss(slot, cause)
	default:
		d.plan.Wave = slot.Wave
		d.create(d.plan, createJob{due: due, slot: slot, hold: cause})
		d.plan, d.hasPlan = d.load.Planner()
	}
}

// whyFull attributes a reached --max-in-flight to the stage that most pods are in. That says nothing
// about a wave, whose pods have only just been created.
func (d *Driver) whyFull(slot Slot, cause model.Hold) model.Hold {
	switch pods := d.churning(); {
	case slot.Wave > 0:
	case 2*d.creating > pods:
		return cause
	case 2*d.unbound > pods:
		return model.HeldByScheduler
	}
	return model.HeldByInFlightLimit
}

func (d *Driver) miss(slot Slot, hold model.Hold) {
	if !slot.Optional {
		d.emit(model.Observation{Kind: model.SlotMissed, Hold: hold, Wave: slot.Wave})
	}
}
