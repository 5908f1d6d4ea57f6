package facts

import (
	"math"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// A user's program may exit with any code on SIGTERM, so its pods cannot show whether the runtime reports kills
// correctly. Control pods, which can only be killed, show that for each node and class.
const (
	// A node gets firstControls for each class as its first pods are removed, and then one for each podsPerControl.
	firstControls  = 2
	podsPerControl = 100
	// MaxControls is the most that it gets to decide whose a suspect code is.
	MaxControls = 30
	// maxMissProbability bounds the chance that the runtime reports that code, and did so for no control pod.
	maxMissProbability = 0.01

	sigkill = 9
)

// Controls is what the control pods of one node and class have shown.
type Controls struct {
	// Correct counts the kills that were reported as 137 or 143, and RawSignal those that were reported as 9.
	Correct, RawSignal int

	// wrong counts the kills that were reported as anything but 137 or 143.
	wrong int
	// templatePods counts the user's pods that ran.
	templatePods int
	// suspects has the suspect codes that programs ended with here when they were stopped.
	suspects []suspectCode
}

// suspectCodes are codes that runtimes have reported for a kill, and that programs also exit with on SIGTERM.
var suspectCodes = []int32{sigkill, 15, runtimes.DeadVMCode}

type suspectCode struct {
	spec *SpecHistory
	code int32
}

// ControlsNeeded is how many correctly reported control pods show that a suspect code is this spec's own. If it
// were the runtime's, each control pod would have had the same chance of it.
func (h *SpecHistory) ControlsNeeded(code int32) int {
	// Laplace smoothing keeps a small sample from giving a share of 0 or 1.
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

// noteStop counts the termination of a stopped program whose exit code on SIGTERM is not known.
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

// requestControlPod is called when a pod is gone. A node has one control pod of a class at a time, so the
// removal of each requests the next.
func (p *Pod) requestControlPod() {
	isTemplatePod := p.HasControls && p.Ran
	if p.Stats == nil || !isTemplatePod && !p.Plan.Control {
		return
	}
	controls := &p.Stats.Controls
	if isTemplatePod {
		controls.templatePods++
	}
	if controls.areTooFew() || isTemplatePod && controls.templatePods%podsPerControl == 0 {
		p.Run.listener.Requested(model.SendControlPod, p)
	}
}
