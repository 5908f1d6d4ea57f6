package facts

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// noteClasses notes which RuntimeClasses run their pods in a VM, as the preflight found.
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

// RunsInVM reports whether the preflight found that the class under test does.
func (r *Run) RunsInVM() bool { return r.isolation[r.ClassUnderTest()] == runtimes.VM }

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

// ExitOf returns the exit code and the reason of a termination.
func ExitOf(end *Termination) runtimes.Exit {
	return runtimes.Exit{Code: end.ExitCode, Reason: end.Reason}
}

// MayBeDeadSandbox reports whether the container's runtime reports this termination when a sandbox dies.
func (c *Container) MayBeDeadSandbox(end *Termination) bool {
	return end != nil && c.Runtime().IsDeadSandbox(ExitOf(end))
}

func (r *Run) classOfPlan(plan model.Plan) string {
	return cmp.Or(plan.Variant, r.Config.RuntimeClass, model.NoRuntimeClass)
}

// ClassUnderTest is the class that the rules of nodes and of the whole run are counted under.
func (r *Run) ClassUnderTest() string { return r.classOfPlan(model.Plan{}) }

func classOf(object *corev1.Pod) string {
	return ptr.Deref(object.Spec.RuntimeClassName, model.NoRuntimeClass)
}
