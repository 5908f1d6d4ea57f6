package workload

import (
	"time"

	"podchurn/internal/model"
)

// This file turns the pacer's slots into creates, or says why it could not.

// maxHeldSlots bounds the burst that follows a hold, which would put the loop behind again.
const maxHeldSlots = 5000

// HoldUntil is for a loop that is behind with what it has heard. Each create would add to that, so
// meanwhile the slots wait, and those that grow too old are held back.
func (d *Driver) HoldUntil(until time.Time) { d.heldUntil = until }

// useSlots returns when the next one is due, or zero.
func (d *Driver) useSlots(now time.Time) time.Time {
	if d.Filling() {
		if d.fill(now); d.Filling() {
			return time.Time{}
		}
	}
	isHeld := now.Before(d.heldUntil)
	for !d.stopped {
		if !isHeld {
			d.sendWaves(now)
		}
		isCounted := d.load.Count > 0 && d.created >= d.load.Count
		switch due := d.start.Add(d.slot.Due); {
		case isCounted && d.load.Shape.Burst > 0:
			// The next slot may be an hour away.
			d.stopped = true
		case due.After(now):
			return d.orEndOfHold(due, now)
		case isCounted, !d.hasPlan, !d.hasSlot && len(d.waiting) == 0:
			d.stopped = true
		case !d.hasSlot:
			return d.orEndOfHold(time.Time{}, now)
		case isHeld && d.slot.Wave == 0:
			if late := now.Sub(due); d.mayReachCount() || late <= d.slot.MaxDelay && late.Seconds()*d.load.Pacer.Rate() <= maxHeldSlots {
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

// orEndOfHold brings a wake-up forward for a wave that waits out a hold. due may be zero.
func (d *Driver) orEndOfHold(due, now time.Time) time.Time {
	if len(d.waiting) > 0 && now.Before(d.heldUntil) && (due.IsZero() || d.heldUntil.Before(due)) {
		return d.heldUntil
	}
	return due
}

// sendWaves gives a wave only the workers that are idle, which leaves their queue to the stream.
func (d *Driver) sendWaves(now time.Time) {
	for ; len(d.waiting) > 0 && d.hasPlan; d.waiting = d.waiting[1:] {
		switch slot := d.waiting[0]; {
		case now.Sub(d.start.Add(slot.Due)) > slot.MaxDelay && d.creating > 0:
			d.miss(slot, model.HeldByAPI)
		case d.creating >= d.load.Workers:
			return
		case now.Sub(d.start.Add(slot.Due)) > slot.MaxDelay:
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
	backlog := model.HeldByAPI
	if due.Before(d.heldUntil) || now.Sub(due) > slot.MaxDelay/2 {
		backlog = model.HeldByGenerator
	}
	switch pods := d.churning(); {
	case d.mayReachCount():
	case now.Sub(due) > slot.MaxDelay:
		d.miss(slot, model.HeldByGenerator)
	case pods >= d.load.MaxInFlight:
		d.miss(slot, d.whyFull(slot, backlog))
	case len(d.pools.creates) == cap(d.pools.creates):
		d.miss(slot, backlog)
	default:
		d.plan.Wave = slot.Wave
		d.create(d.plan, createJob{due: due, slot: slot, hold: backlog})
		d.plan, d.hasPlan = d.load.Planner()
	}
}

// whyFull goes by where most pods are. A wave's have only just been sent, so there that tells nothing.
func (d *Driver) whyFull(slot Slot, backlog model.Hold) model.Hold {
	switch pods := d.churning(); {
	case slot.Wave > 0:
	case 2*d.creating > pods:
		return backlog
	case 2*d.unbound > pods:
		return model.HeldByScheduler
	}
	return model.HeldByCap
}

func (d *Driver) miss(slot Slot, hold model.Hold) {
	if !slot.Optional {
		d.emit(model.Observation{Kind: model.SlotMissed, Hold: hold, Wave: slot.Wave})
	}
}
