package main

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podchurn/hack/fault"
)

// This file lies about what ended with no call to stop it.

// noteStop reports whether this is the first call to stop a container or a sandbox.
func (l *liar) noteStop(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	isFirst := !l.stopped[id]
	l.stopped[id] = true
	return isFirst
}

func (l *liar) liesAbout(id string, lie fault.Lie) bool {
	l.mu.Lock()
	wasStopped := l.stopped[id]
	l.mu.Unlock()
	return !wasStopped && l.faultsOfID(id).Deaths == lie
}

// isDeath goes by the codes that containerd gives a container whose shim is gone: 255 in 1.6, and 137 later.
func isDeath(status *cri.ContainerStatus) bool {
	return status.GetState() == cri.ContainerState_CONTAINER_EXITED && status.GetStartedAt() != 0 && (status.GetExitCode() == 255 || status.GetExitCode() == 137)
}

func (l *liar) misreportDeath(status *cri.ContainerStatus) {
	switch {
	case !isDeath(status):
	case l.liesAbout(status.GetId(), fault.AsSuccess):
		status.ExitCode, status.Reason = 0, "Completed"
	case l.liesAbout(status.GetId(), fault.Hidden):
		status.State, status.ExitCode, status.Reason, status.FinishedAt = cri.ContainerState_CONTAINER_RUNNING, 0, "", 0
	}
}

func (l *liar) listContainers(ctx context.Context, _ *cri.ListContainersRequest, reply *cri.ListContainersResponse, forward func() error) error {
	err := forward()
	for _, c := range reply.GetContainers() {
		if c.GetState() != cri.ContainerState_CONTAINER_EXITED || !l.liesAbout(c.GetId(), fault.Hidden) {
			continue
		}
		if truth, _ := cri.NewRuntimeServiceClient(l.runtime).ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: c.GetId()}); isDeath(truth.GetStatus()) {
			c.State = cri.ContainerState_CONTAINER_RUNNING
		}
	}
	return err
}

func (l *liar) sandboxState(id string, truth cri.PodSandboxState) cri.PodSandboxState {
	if truth != cri.PodSandboxState_SANDBOX_READY && l.liesAbout(id, fault.Hidden) {
		return cri.PodSandboxState_SANDBOX_READY
	}
	return truth
}

func (l *liar) sandboxStatus(_ context.Context, request *cri.PodSandboxStatusRequest, reply *cri.PodSandboxStatusResponse, forward func() error) error {
	err := forward()
	if status := reply.GetStatus(); status != nil {
		status.State = l.sandboxState(request.GetPodSandboxId(), status.GetState())
	}
	return err
}
