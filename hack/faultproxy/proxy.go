package main

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/types"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podchurn/hack/fault"
)

const (
	shimDied   = "failed to create containerd task: failed to create shim task: ttrpc: closed"
	execDenied = `cannot enter container: rpc error: code = PermissionDenied desc = "ExecProcessRequest is blocked by policy: "`
)

// owner is the pod that a sandbox or a container belongs to.
type owner struct {
	namespace, name, handler string
	uid                      types.UID
}

func ownerOf(sandbox *cri.PodSandboxMetadata) owner {
	return owner{namespace: sandbox.GetNamespace(), name: sandbox.GetName(), uid: types.UID(sandbox.GetUid())}
}

// proxy forwards CRI calls to the runtime, and injects the faults that the files in folder describe.
type proxy struct {
	runtime *grpc.ClientConn
	folder  string

	mu sync.Mutex
	// owners, stopped, execs and resized are by the id of a sandbox or a container.
	owners         map[string]owner
	stopped, execs map[string]bool
	resized        map[string]*cri.LinuxContainerResources
	standIns       map[string][]*exec.Cmd
	leaked         []*cri.PodSandbox
	// boots counts the sandboxes of each namespace, and nextTurn is when a paced one may begin.
	boots    map[string]int
	nextTurn time.Time
}

func newProxy(runtime *grpc.ClientConn, folder string) *proxy {
	return &proxy{
		runtime: runtime, folder: folder, owners: map[string]owner{}, stopped: map[string]bool{}, execs: map[string]bool{},
		resized: map[string]*cri.LinuxContainerResources{}, boots: map[string]int{}, standIns: map[string][]*exec.Cmd{},
	}
}

func (p *proxy) handle(method string, stream grpc.ServerStream) error {
	switch path.Base(method) {
	case "RunPodSandbox":
		return relay(p.runtime, method, stream, p.runSandbox)
	case "StopPodSandbox":
		return relay(p.runtime, method, stream, p.stopSandbox)
	case "ListPodSandbox":
		return relay(p.runtime, method, stream, p.listSandboxes)
	case "PodSandboxStatus":
		return relay(p.runtime, method, stream, p.sandboxStatus)
	case "ListContainers":
		return relay(p.runtime, method, stream, p.listContainers)
	case "CreateContainer":
		return relay(p.runtime, method, stream, p.createContainer)
	case "StartContainer":
		return relay(p.runtime, method, stream, p.startContainer)
	case "StopContainer":
		return relay(p.runtime, method, stream, p.stopContainer)
	case "ContainerStatus":
		return relay(p.runtime, method, stream, p.containerStatus)
	case "ExecSync":
		return relay(p.runtime, method, stream, p.execSync)
	case "Exec":
		return relay(p.runtime, method, stream, p.exec)
	case "UpdateContainerResources":
		return relay(p.runtime, method, stream, p.updateResources)
	case "ListContainerStats":
		return relay(p.runtime, method, stream, p.listStats)
	case "PullImage":
		return relay(p.runtime, method, stream, p.pullImage)
	default:
		return relay(p.runtime, method, stream, passThrough)
	}
}

func (p *proxy) faultsOf(o owner) fault.Faults {
	var faults fault.Faults
	data, err := os.ReadFile(filepath.Join(p.folder, o.namespace))
	if err != nil {
		data, err = os.ReadFile(filepath.Join(p.folder, "all"))
	}
	if err != nil || o.name == "" {
		return faults
	}
	if err := json.Unmarshal(data, &faults); err != nil {
		log.Printf("the faults of %s do not parse: %v", o.namespace, err)
	}
	// The canary and the agents are spared, so that a run gets as far as judging.
	hasOtherHandler := faults.Handler != "" && faults.Handler != o.handler
	if strings.HasPrefix(o.name, "agent-") || hasOtherHandler {
		return fault.Faults{}
	}
	if strings.HasPrefix(o.name, "canary-") {
		return fault.Faults{DenyExec: faults.DenyExec, Pull: faults.Pull, StandIns: faults.StandIns}
	}
	if parts := strings.Split(o.name, "-"); faults.Scenarios != nil && len(parts) > 2 {
		return faults.Scenarios[strings.Join(parts[:len(parts)-2], "-")]
	}
	// Victims are chosen by the number that ends a pod's name, so a seed gives the same ones each time.
	number := o.name[strings.LastIndex(o.name, "-")+1:]
	if faults.Every > 1 && crc32.ChecksumIEEE([]byte(number))%faults.Every != 0 {
		return fault.Faults{Boot: faults.Boot, BootGrowth: faults.BootGrowth, Launch: faults.Launch, Pace: faults.Pace}
	}
	return faults
}

func (p *proxy) ownerOfID(id string) owner {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.owners[id]
}

func (p *proxy) faultsOfID(id string) fault.Faults { return p.faultsOf(p.ownerOfID(id)) }

func (p *proxy) setOwner(id string, o owner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owners[id] = o
}

func (p *proxy) runSandbox(
	ctx context.Context, request *cri.RunPodSandboxRequest, reply *cri.RunPodSandboxResponse, forward func() error,
) error {
	o := ownerOf(request.GetConfig().GetMetadata())
	o.handler = request.GetRuntimeHandler()
	faults := p.faultsOf(o)
	if faults.NeverStart {
		sleep(ctx, 20*time.Second)
		return errors.New("faultproxy: the VM did not boot")
	}
	for faults.HangBoot && ctx.Err() == nil {
		sleep(ctx, time.Second)
		faults = p.faultsOf(o)
	}
	p.mu.Lock()
	wait := time.Duration(faults.Boot) + time.Duration(p.boots[o.namespace])*time.Duration(faults.BootGrowth)
	p.boots[o.namespace]++
	if faults.Pace > 0 {
		turn := max(time.Until(p.nextTurn), 0)
		p.nextTurn = time.Now().Add(turn + time.Duration(faults.Pace))
		wait += turn
	}
	p.mu.Unlock()
	sleep(ctx, wait)
	err := forward()
	p.setOwner(reply.GetPodSandboxId(), o)
	if err == nil {
		err = p.startStandIns(reply.GetPodSandboxId(), faults.StandIns)
	}
	if err == nil && faults.InSandbox != "" {
		return p.runInSandbox(ctx, reply.GetPodSandboxId(), faults.InSandbox)
	}
	return err
}

func (p *proxy) stopSandbox(
	_ context.Context, request *cri.StopPodSandboxRequest, _ *cri.StopPodSandboxResponse, forward func() error,
) error {
	id := request.GetPodSandboxId()
	faults := p.faultsOfID(id)
	if faults.NeverStop {
		return errors.New("faultproxy: the shim does not answer")
	}
	p.stopStandIns(id)
	o := p.ownerOfID(id)
	if p.recordStop(id) && faults.Litter {
		if err := p.litter(id, o); err != nil {
			log.Printf("no litter of %s: %v", o.name, err)
		}
	}
	p.mu.Lock()
	// The leaked sandbox gets its own ID and UID, so that it belongs to no pod.
	leakedID := "leaked-" + id
	isListed := slices.ContainsFunc(p.leaked, func(s *cri.PodSandbox) bool { return s.GetId() == leakedID })
	if faults.Leak && !isListed {
		p.leaked = append(p.leaked, &cri.PodSandbox{
			Id: leakedID, State: cri.PodSandboxState_SANDBOX_READY, CreatedAt: time.Now().UnixNano(),
			Metadata: &cri.PodSandboxMetadata{Name: o.name, Namespace: o.namespace, Uid: leakedID},
		})
	}
	p.mu.Unlock()
	return forward()
}

func (p *proxy) listSandboxes(
	_ context.Context, request *cri.ListPodSandboxRequest, reply *cri.ListPodSandboxResponse, forward func() error,
) error {
	err := forward()
	for _, sandbox := range reply.GetItems() {
		sandbox.State = p.sandboxState(sandbox.GetId(), sandbox.GetState())
	}
	if err != nil || request.GetFilter().GetId() != "" || len(request.GetFilter().GetLabelSelector()) > 0 {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Leaks end when their fault is removed.
	p.leaked = slices.DeleteFunc(p.leaked, func(s *cri.PodSandbox) bool {
		return !p.faultsOf(ownerOf(s.GetMetadata())).Leak
	})
	reply.Items = append(reply.Items, p.leaked...)
	return nil
}

func (p *proxy) createContainer(
	ctx context.Context, request *cri.CreateContainerRequest, reply *cri.CreateContainerResponse, forward func() error,
) error {
	o := p.ownerOfID(request.GetPodSandboxId())
	faults := p.faultsOf(o)
	if faults.MaxContainers > 0 && len(p.containersOf(ctx, o)) >= faults.MaxContainers {
		return errors.New(shimDied)
	}
	if err := alterConfig(ctx, request.GetConfig(), &faults); err != nil {
		return err
	}
	// A missing command makes the start really fail. Only its message is replaced later.
	if faults.ShimDies {
		request.Config.Command = []string{"/faultproxy"}
	}
	err := forward()
	p.setOwner(reply.GetContainerId(), o)
	return err
}

func (p *proxy) startContainer(
	ctx context.Context, request *cri.StartContainerRequest, _ *cri.StartContainerResponse, forward func() error,
) error {
	sleep(ctx, time.Duration(p.faultsOfID(request.GetContainerId()).Launch))
	err := forward()
	if err != nil && p.faultsOfID(request.GetContainerId()).ShimDies {
		return errors.New(shimDied)
	}
	return err
}

func (p *proxy) stopContainer(
	ctx context.Context, request *cri.StopContainerRequest, _ *cri.StopContainerResponse, forward func() error,
) error {
	faults := p.faultsOfID(request.GetContainerId())
	p.recordStop(request.GetContainerId())
	if faults.NoGrace {
		request.Timeout = 0
	}
	if faults.TermAll {
		kill := &cri.ExecSyncRequest{ContainerId: request.GetContainerId(), Cmd: []string{"kill", "-TERM", "-1"}}
		_, _ = cri.NewRuntimeServiceClient(p.runtime).ExecSync(ctx, kill) // The container may have ended.
	}
	if p.hadExec(request.GetContainerId()) {
		sleep(ctx, time.Duration(faults.ExecHoldsStop))
	}
	return forward()
}

func (p *proxy) containerStatus(
	ctx context.Context, request *cri.ContainerStatusRequest, reply *cri.ContainerStatusResponse, forward func() error,
) error {
	err := forward()
	status := reply.GetStatus()
	if err == nil {
		err = p.alterStatus(ctx, status)
	}
	if status.GetReason() == "StartError" && p.faultsOfID(request.GetContainerId()).ShimDies {
		status.Message = shimDied
	}
	p.misreportDeath(status)
	if !hasRunAndExited(status) {
		return err
	}
	faults := p.faultsOfID(request.GetContainerId())
	switch {
	case faults.ExitCode != nil && *faults.ExitCode == 0:
		status.ExitCode, status.Reason = 0, "Completed"
	case faults.ExitCode != nil:
		status.ExitCode, status.Reason = *faults.ExitCode, "Error"
	case faults.RawSignal && (status.GetExitCode() == 137 || status.GetExitCode() == 143):
		status.ExitCode -= 128
	}
	return err
}

func (p *proxy) execSync(_ context.Context, request *cri.ExecSyncRequest, reply *cri.ExecSyncResponse, forward func() error) error {
	p.recordExec(request.GetContainerId())
	faults := p.faultsOfID(request.GetContainerId())
	switch {
	case faults.DenyExec:
		return errors.New(execDenied)
	case faults.ExecExit != nil:
		reply.ExitCode = *faults.ExecExit
		return nil
	}
	return forward()
}

func (p *proxy) exec(_ context.Context, request *cri.ExecRequest, _ *cri.ExecResponse, forward func() error) error {
	faults := p.faultsOfID(request.GetContainerId())
	if faults.DenyExec {
		return errors.New(execDenied)
	}
	p.recordExec(request.GetContainerId())
	request.Cmd = wrapped(faults.WrapExec, request.GetCmd())
	return forward()
}

// pullImage answers a slow pull with the image that the node has, since there is no registry.
func (p *proxy) pullImage(ctx context.Context, request *cri.PullImageRequest, reply *cri.PullImageResponse, forward func() error) error {
	metadata := request.GetSandboxConfig().GetMetadata()
	faults := p.faultsOf(ownerOf(metadata))
	if faults.Pull == 0 {
		return forward()
	}
	sleep(ctx, time.Duration(faults.Pull))
	local, err := cri.NewImageServiceClient(p.runtime).ImageStatus(ctx, &cri.ImageStatusRequest{Image: request.GetImage()})
	reply.ImageRef = local.GetImage().GetId()
	return err
}
