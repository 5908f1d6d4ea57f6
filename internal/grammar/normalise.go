package grammar

import (
	"slices"
	"time"
)

// This file drops the features that would do nothing, or whose outcome a healthy cluster does not promise.

// delayStep is the precision of a delay. A watch is no more exact.
const delayStep = 10 * time.Millisecond

// normalise repeats its steps, since one change can call for another.
func (c *Case) normalise() {
	for {
		before := *c
		for _, slot := range containerSlots {
			c.normaliseProgram(slot)
			c.normaliseKills(slot)
			c.normaliseAction(slot)
		}
		c.normalisePod()
		if *c == before {
			return
		}
	}
}

func (c *Case) keepOnly(slot Slot, kept ...Key) {
	for key := range keys {
		if !slices.Contains(kept, key) {
			c.chosen[slot][key] = ""
		}
	}
}

func (c *Case) normaliseProgram(slot Slot) {
	own := &c.chosen[slot]
	switch run := c.run(slot); {
	case run == "" || slot == SecondInit && (c.run(Init) == "" || c.isBlocked(slot)):
		c.keepOnly(slot)
	case c.isBlocked(slot):
		// Its volume is still mounted, and its limits still size the VM.
		own[Run] = runChoices[slot][0]
		c.keepOnly(slot, Run, Limits, Volume)
	case c.isRefused(slot):
		c.keepOnly(slot, Run, Limits, Volume)
	case run == oom:
		// The kernel could kill a probe or an exec in place of the program.
		c.keepOnly(slot, Run, Limits, Volume)
		if isOneOf(own[Limits], "", cpuOnly) {
			own[Limits] = small
		}
	case isOneOf(run, succeeds, fails):
		c.keepOnly(slot, Run, Limits, Volume, Stdio, Action)
		if own[Stdio] == noisy {
			own[Stdio] = ""
		}
	case run == failsOnce && slot == Sidecar && c.Ends():
		own[Run] = stays
	case run == failsOnce && slot != Sidecar && c.chosen[Pod][RestartPolicy] == "":
		c.chosen[Pod][RestartPolicy] = onFailure
	}
	if slot == Main && own[Run] == stays {
		own[Run] = ""
	}
}

// normaliseKills lets a probe or a hook kill only a container that would not end by itself.
func (c *Case) normaliseKills(slot Slot) {
	own := &c.chosen[slot]
	// Whether the containers after such a sidecar start is a race.
	if c.failsHook(slot) && (c.run(slot) != stays || slot == Sidecar) {
		own[PostStart] = ""
	}
	if c.failsHook(slot) {
		c.keepOnly(slot, Run, Limits, Volume, Stdio, PostStart, PreStop)
	}
	if c.failsProbe(slot) && (c.run(slot) != stays || slot == Sidecar && c.Ends()) {
		own[Liveness] = ""
	}
	if c.failsProbe(slot) && own[Term] == succeeds {
		own[Term] = handles
	}
	// A file in the volume tells the second instance from the first.
	if c.endsOnce(slot) && !isWritable(own[Volume]) {
		own[Volume] = emptyDir
	}
}

func isWritable(volume Choice) bool { return isOneOf(volume, emptyDir, tmpfs, subPath) }

func (c *Case) normaliseAction(slot Slot) {
	own := &c.chosen[slot]
	if own[Action] == "" {
		return
	}
	canAnswer := c.lasts(slot) && !c.failsProbe(slot)
	if own[Action] == logs && c.endsForGood(slot) {
		// A container that is killed may not have written its lines yet.
		canAnswer = c.run(slot) != stays
	}
	needsPlainStreams := isOneOf(own[Action], logs, attach)
	if !canAnswer || needsPlainStreams && own[Stdio] != "" {
		own[Action] = ""
	}
}

func (c *Case) normalisePod() {
	own := &c.chosen[Pod]
	if c.run(Sidecar) == "" || c.run(Init) == "" {
		own[SidecarOrder] = ""
	}
	// The kubelet does nothing else for a pod while it waits out the grace period of a container whose hook has failed.
	if isOneOf(own[Grace], long, cut) && slices.ContainsFunc(containerSlots, c.failsHook) {
		own[Grace] = short
	}
	c.delay = min(max(c.delay, 0), maxDelay).Round(delayStep)
	switch trigger := own[Delete]; {
	case c.chaos.Fault != "", trigger == afterSettled && c.delay == 0:
		own[Delete] = ""
	case trigger == afterExit && !slices.ContainsFunc(containerSlots, c.firstEnds):
		own[Delete] = ""
	case trigger == afterReady && !slices.ContainsFunc(containerSlots, c.becomesReady):
		own[Delete] = ""
	}
	if own[Delete] == "" {
		c.delay = 0
	}
}
