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

// This file injects faults into a container's streams, mounts, network and resources.

func run(ctx context.Context, command ...string) error {
	if output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("faultproxy: %v: %w: %s", command, err, output)
	}
	return nil
}

func (p *proxy) runInSandbox(ctx context.Context, id, script string) error {
	status, err := cri.NewRuntimeServiceClient(p.runtime).PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id, Verbose: true})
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

// alterConfig changes what the kubelet asked for.
func alterConfig(ctx context.Context, config *cri.ContainerConfig, faults *fault.Faults) error {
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
		resources.MemoryLimitInBytes /= 2
		resources.MemorySwapLimitInBytes /= 2
		resources.CpusetCpus = "0"
	}
	return nil
}

// containersOf lists the ids of a pod's containers.
func (p *proxy) containersOf(ctx context.Context, o owner) (ids []string) {
	filter := &cri.ContainerFilter{LabelSelector: map[string]string{"io.kubernetes.pod.uid": string(o.uid)}}
	list, _ := cri.NewRuntimeServiceClient(p.runtime).ListContainers(ctx, &cri.ListContainersRequest{Filter: filter})
	for _, c := range list.GetContainers() {
		ids = append(ids, c.GetId())
	}
	return ids
}

func (p *proxy) killAll(ctx context.Context, o owner) {
	for _, id := range p.containersOf(ctx, o) {
		_, _ = cri.NewRuntimeServiceClient(p.runtime).StopContainer(ctx, &cri.StopContainerRequest{ContainerId: id}) // One may have ended.
	}
}

func (p *proxy) updateResources(
	_ context.Context, request *cri.UpdateContainerResourcesRequest, _ *cri.UpdateContainerResourcesResponse, forward func() error,
) error {
	if !p.faultsOfID(request.GetContainerId()).IgnoreResize {
		return forward()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resized[request.GetContainerId()] = request.GetLinux()
	return nil
}

// alterStatus changes what the kubelet is told of a container.
func (p *proxy) alterStatus(ctx context.Context, status *cri.ContainerStatus) error {
	faults := p.faultsOfID(status.GetId())
	if faults.OOMKillsAll && status.GetExitCode() == 137 {
		p.killAll(ctx, p.ownerOfID(status.GetId()))
	}
	p.mu.Lock()
	if resources := p.resized[status.GetId()]; resources != nil {
		status.Resources = &cri.ContainerResources{Linux: resources}
	}
	p.mu.Unlock()
	return filterLog(ctx, status, faults.FilterLog)
}

// recordExec records that a container has had an exec.
func (p *proxy) recordExec(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.execs[id] = true
}

func (p *proxy) hadExec(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.execs[id]
}

func (p *proxy) listStats(
	_ context.Context, _ *cri.ListContainerStatsRequest, reply *cri.ListContainerStatsResponse, forward func() error,
) error {
	err := forward()
	reply.Stats = slices.DeleteFunc(reply.Stats, func(s *cri.ContainerStats) bool { return p.faultsOfID(s.GetAttributes().GetId()).NoStats })
	return err
}
