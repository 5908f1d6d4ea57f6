package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podchurn/hack/fault"
)

// This file breaks what a runtime must carry into a sandbox: streams, files, the network and resources.

func run(ctx context.Context, command ...string) error {
	if output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("faultproxy: %v: %w: %s", command, err, output)
	}
	return nil
}

func (l *liar) runInSandbox(ctx context.Context, id, script string) error {
	status, err := cri.NewRuntimeServiceClient(l.runtime).PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id, Verbose: true})
	var info struct{ PID int }
	if err := errors.Join(err, json.Unmarshal([]byte(status.GetInfo()["info"]), &info)); err != nil {
		return err
	}
	return run(ctx, "nsenter", "--target", strconv.Itoa(info.PID), "--net", "--uts", "sh", "-c", script)
}

func wrapped(script string, command []string) []string {
	if script == "" {
		return command
	}
	return append([]string{"sh", "-c", script, "sh"}, command...)
}

// filterLog points the kubelet at a filtered copy of the log, which goes with the pod's other logs.
func filterLog(ctx context.Context, status *cri.ContainerStatus, filter string) error {
	path := status.GetLogPath()
	if _, err := os.Stat(path); filter == "" || err != nil {
		return nil //nolint:nilerr // A container that has not started has no log.
	}
	status.LogPath = filepath.Join(filepath.Dir(path), "filtered")
	return run(ctx, "sh", "-c", filter+` <"$0" >"$1.$$" && mv "$1.$$" "$1"`, path, status.GetLogPath())
}

// sabotageContainer changes what the kubelet asked for.
func sabotageContainer(ctx context.Context, config *cri.ContainerConfig, faults *fault.Faults) error {
	config.Mounts = slices.DeleteFunc(config.Mounts, func(m *cri.Mount) bool {
		return faults.DropMounts != "" && strings.Contains(m.GetHostPath(), faults.DropMounts)
	})
	for _, mount := range config.GetMounts() {
		mount.Readonly = mount.GetReadonly() && !faults.Writable
		pod, volume, isVolume := strings.Cut(mount.GetHostPath(), "/volumes/")
		if !faults.CopyVolumes || !isVolume {
			continue
		}
		// The kubelet removes this folder with the pod.
		copied := filepath.Join(pod, "containers", config.GetMetadata().GetName(), "copy-"+filepath.Base(volume))
		if err := run(ctx, "sh", "-c", `mkdir -p "$1" && cp -rL "$0/." "$1" && chmod -R a+rwX "$1"`, mount.GetHostPath(), copied); err != nil {
			return err
		}
		mount.HostPath = copied
	}
	if security := config.GetLinux().GetSecurityContext(); security != nil && faults.Writable {
		security.ReadonlyRootfs = false
	}
	if resources := config.GetLinux().GetResources(); resources != nil && faults.Shrink {
		resources.MemoryLimitInBytes, resources.MemorySwapLimitInBytes, resources.CpusetCpus = resources.GetMemoryLimitInBytes()/2, resources.GetMemorySwapLimitInBytes()/2, "0"
	}
	return nil
}

// containersOf lists the ids of a pod's containers.
func (l *liar) containersOf(ctx context.Context, o owner) (ids []string) {
	filter := &cri.ContainerFilter{LabelSelector: map[string]string{"io.kubernetes.pod.uid": string(o.uid)}}
	list, _ := cri.NewRuntimeServiceClient(l.runtime).ListContainers(ctx, &cri.ListContainersRequest{Filter: filter})
	for _, c := range list.GetContainers() {
		ids = append(ids, c.GetId())
	}
	return ids
}

func (l *liar) killAll(ctx context.Context, o owner) {
	for _, id := range l.containersOf(ctx, o) {
		_, _ = cri.NewRuntimeServiceClient(l.runtime).StopContainer(ctx, &cri.StopContainerRequest{ContainerId: id}) // One may have ended.
	}
}

func (l *liar) updateResources(_ context.Context, request *cri.UpdateContainerResourcesRequest, _ *cri.UpdateContainerResourcesResponse, forward func() error) error {
	if !l.faultsOfID(request.GetContainerId()).IgnoreResize {
		return forward()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resized[request.GetContainerId()] = request.GetLinux()
	return nil
}

// sabotageStatus changes what the kubelet is told of a container.
func (l *liar) sabotageStatus(ctx context.Context, status *cri.ContainerStatus) error {
	faults := l.faultsOfID(status.GetId())
	if faults.OOMKillsAll && status.GetExitCode() == 137 {
		l.killAll(ctx, l.ownerOfID(status.GetId()))
	}
	l.mu.Lock()
	if resources := l.resized[status.GetId()]; resources != nil {
		status.Resources = &cri.ContainerResources{Linux: resources}
	}
	l.mu.Unlock()
	return filterLog(ctx, status, faults.FilterLog)
}

// noteExec remembers that a container has had one, and hadExec tells.
func (l *liar) noteExec(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.execs[id] = true
}

func (l *liar) hadExec(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.execs[id]
}
