package facts

import (
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// noteClasses takes from the preflight where each class runs its pods.
func (r *Run) noteClasses(info *model.RunInfo) {
	if info == nil {
		return
	}
	for i, class := range info.Environment.Classes() {
		if i == 0 {
			class.Sandbox = info.Sandbox
		}
		switch {
		case class.Sandbox == model.OnHost:
			r.isolation[class.Name] = runtimes.Host
		case class.Sandbox == model.InVM, strings.Contains(class.Handler, "kata"):
			r.isolation[class.Name] = runtimes.VM
		}
	}
}

// Runtime returns the profiles that may apply to the container.
func (c *Container) Runtime() runtimes.Stack {
	p := c.Pod
	isolation := p.Run.isolation[p.RuntimeClass]
	// A saved stream has only the class's name to go by.
	if !p.Run.IsOwnRun && (model.Class{Name: p.RuntimeClass}).IsKata() {
		isolation = runtimes.VM
	}
	containerID := ""
	if c.Status != nil {
		containerID = c.Status.ContainerID
	}
	return runtimes.Of(containerID, isolation)
}

// ExitOf is the code and the reason of an end.
func ExitOf(end *Termination) runtimes.Exit {
	return runtimes.Exit{Code: end.ExitCode, Reason: end.Reason}
}

// MayBeDeadSandbox reports whether the container's runtime ends the containers of a dead sandbox in this way.
func (c *Container) MayBeDeadSandbox(end *Termination) bool {
	return end != nil && c.Runtime().IsDeadSandbox(ExitOf(end))
}
