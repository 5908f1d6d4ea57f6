package main

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podchurn/hack/fault"
)

// This file misreports containers and sandboxes that exited without a stop call.

// recordStop reports whether this is the first call to stop a container or a sandbox.
func (p *proxy) recordStop(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	isFirst := !p.stopped[id]
	p.stopped[id] = true
	return isFirst
}

func (p *proxy) misreports(id string, lie fault.Lie) bool {
	p.mu.Lock()
	wasStopped := p.stopped[id]
	p.mu.Unlock()
	return !wasStopped && p.faultsOfID(id).Deaths == lie
}

// isDeath matches the exit codes that containerd gives a container whose shim is gone: 255 in 1.6, and 137 later.
func isDeath(status *cri.ContainerStatus) bool {
	return hasRunAndExited(status) && (status.GetExitCode() == 255 || status.GetExitCode() == 137)
}

func hasRunAndExited(status *cri.ContainerStatus) bool {
	return status.GetState() == cri.ContainerState_CONTAINER_EXITED && status.GetStartedAt() != 0
}

func (p *proxy) hides(status *cri.ContainerStatus) bool {
	id := status.GetId()
	return isDeath(status) && p.misreports(id, fault.Hidden) || hasRunAndExited(status) && p.misreports(id, fault.NoExit)
}

func (p *proxy) misreportDeath(status *cri.ContainerStatus) {
	switch {
	case isDeath(status) && p.misreports(status.GetId(), fault.AsSuccess):
		status.ExitCode, status.Reason = 0, "Completed"
	case p.hides(status):
		status.State = cri.ContainerState_CONTAINER_RUNNING
		status.ExitCode = 0
		status.Reason = ""
		status.FinishedAt = 0
	}
}

func (p *proxy) listContainers(
	ctx context.Context, _ *cri.ListContainersRequest, reply *cri.ListContainersResponse, forward func() error,
) error {
	err := forward()
	for _, c := range reply.GetContainers() {
		mayBeHidden := p.misreports(c.GetId(), fault.Hidden) || p.misreports(c.GetId(), fault.NoExit)
		if c.GetState() != cri.ContainerState_CONTAINER_EXITED || !mayBeHidden {
			continue
		}
		actual, _ := cri.NewRuntimeServiceClient(p.runtime).ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: c.GetId()})
		if p.hides(actual.GetStatus()) {
			c.State = cri.ContainerState_CONTAINER_RUNNING
		}
	}
	return err
}

func (p *proxy) sandboxState(id string, actual cri.PodSandboxState) cri.PodSandboxState {
	if actual != cri.PodSandboxState_SANDBOX_READY && p.misreports(id, fault.Hidden) {
		return cri.PodSandboxState_SANDBOX_READY
	}
	return actual
}

func (p *proxy) sandboxStatus(
	_ context.Context, request *cri.PodSandboxStatusRequest, reply *cri.PodSandboxStatusResponse, forward func() error,
) error {
	err := forward()
	if status := reply.GetStatus(); status != nil {
		status.State = p.sandboxState(request.GetPodSandboxId(), status.GetState())
	}
	return err
}
