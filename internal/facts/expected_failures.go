package facts

import (
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// This file has the starts that a scenario wants to fail.

// IsRefusal reports whether a start error is the one that the container is meant to get. A dead shim or a full disk
// would have failed any container.
func (c *Container) IsRefusal(message string) bool {
	return c.Expect.FailsToStart && c.Runtime().NamesBadSpec(message)
}

// IsRefused reports whether the runtime has refused to start the container, as its scenario expects.
func (c *Container) IsRefused() bool {
	if c.Past.Refused || !c.Expect.FailsToStart {
		return c.Past.Refused
	}
	if end := c.FindTermination(FailedToStart); end != nil {
		return c.IsRefusal(end.Message)
	}
	return c.isCreatedAgain()
}

// isCreatedAgain reports whether a refusal left no container. The kubelet then tries again under any restart policy,
// and the pod stays Pending.
func (c *Container) isCreatedAgain() bool {
	message := model.CreateError(c.Status)
	return message != "" && c.IsRefusal(message) && c.FindTermination(FailedToStart) == nil
}

func (c *Container) noteRefusal() {
	if !c.Past.Refused && c.IsRefused() {
		c.Past.Refused = true
		c.Pod.endStall()
	}
}

// sandboxFailedAsExpected is false once a container has run, since the sandbox then has to do its work.
func (p *Pod) sandboxFailedAsExpected() bool {
	isOfRuntime := func(e model.Event) bool {
		return e.Reason == "FailedCreatePodSandBox" && !runtimes.NamesNetworkSetup(e.Message)
	}
	return p.Expect.SandboxMayFail && !p.Ran && slices.ContainsFunc(p.Events, isOfRuntime)
}

// failedAsExpected reports whether the pod has got as far as it can, whether or not a container ran.
func (p *Pod) failedAsExpected() bool {
	return p.sandboxFailedAsExpected() || p.Any((*Container).IsRefused)
}
