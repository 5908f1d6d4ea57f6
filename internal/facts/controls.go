package facts

import (
	"math"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// A user's program may answer SIGTERM with any code, so its pods cannot show whether the runtime reports kills
// truly. Control pods, which can only be killed, show that for each node and class.
const (
	// Each lane gets firstControls as its first pods go, and then one for each podsPerControl.
	firstControls, podsPerControl = 2, 100
	// MaxControls is the most that a lane gets to account for a suspect code.
	MaxControls = 30
	// maxMissProbability is how likely it may be that a runtime which reports that code spared every control pod.
	maxMissProbability = 0.01

	sigkill = 9
)

// Controls is what the control pods of one lane have shown.
type Controls struct {
	// Correct counts the kills that were reported as 137 or 143, and Raw those that were reported as 9.
	Correct, RawSignal int

	// wrong counts the kills that were reported as anything but 137 or 143.
	wrong int
	// templatePods counts the pods that ran, and that the controls stand for.
	templatePods int
	// suspects has the suspect codes that programs ended with here when they were stopped.
	suspects []suspectCode
}

// suspectCodes are what runtimes have reported for a kill, and what programs answer SIGTERM with too.
var suspectCodes = []int32{sigkill, 15, runtimes.DeadVMCode}

type suspectCode struct {
	spec *SpecHistory
	code int32
}

// ControlsNeeded is how many honest control pods show that a suspect code is this spec's own. If it were
// the runtime's, each control would have had the same chance of it.
func (h *SpecHistory) ControlsNeeded(code int32) int {
	// Laplace's estimate keeps a few stops from passing for certainty.
	share := float64(h.stopsWith[code]+1) / float64(h.stops+2)
	return int(math.Ceil(math.Log(maxMissProbability) / math.Log(1-share)))
}

func (c *Controls) areTooFew() bool {
	sent := c.Correct + c.wrong
	if sent < min(c.templatePods, firstControls) {
		return true
	}
	return c.RawSignal == 0 && sent < MaxControls && slices.ContainsFunc(c.suspects, func(s suspectCode) bool {
		return c.Correct < s.spec.ControlsNeeded(s.code)
	})
}

// noteStop counts the end of a program that was stopped, and whose answer to that is not known.
func (c *Container) noteStop(end *Termination) {
	p := c.Pod
	if !p.HasControls || p.Stats == nil || c.KnowsExitOnTerm() {
		return
	}
	c.History.stops++
	if !slices.Contains(suspectCodes, end.ExitCode) || p.Fault.MayHaveHit() {
		return
	}
	c.History.stopsWith = model.Counted(c.History.stopsWith, end.ExitCode, 1)
	controls := &p.Stats.Controls
	if suspect := (suspectCode{c.History, end.ExitCode}); !slices.Contains(controls.suspects, suspect) {
		controls.suspects = append(controls.suspects, suspect)
	}
}

// noteControlOutcome counts a control pod that is gone.
func (p *Pod) noteControlOutcome() {
	if !p.Plan.Control || !p.Killed || p.Stats == nil {
		return
	}
	controls := &p.Stats.Controls
	i := slices.IndexFunc(p.Containers, func(c *Container) bool { return c.Expect.Exit.IsNever() })
	switch code := p.Containers[i].Past.Exit.ExitCode; code {
	case 137, 143:
		controls.Correct++
	case sigkill:
		controls.RawSignal++
		controls.wrong++
	default:
		controls.wrong++
	}
}

// requestControlPod follows a pod that is gone. A lane has one control pod at a time, so each asks for the next.
func (p *Pod) requestControlPod() {
	standsFor := p.HasControls && p.Ran
	if p.Stats == nil || !standsFor && !p.Plan.Control {
		return
	}
	controls := &p.Stats.Controls
	if standsFor {
		controls.templatePods++
	}
	if controls.areTooFew() || standsFor && controls.templatePods%podsPerControl == 0 {
		p.Run.listener.Requested(model.SendControlPod, p)
	}
}
