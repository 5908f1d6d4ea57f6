package main

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"log"
	"os"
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

type liar struct {
	runtime *grpc.ClientConn
	folder  string

	mu sync.Mutex
	// owners, stopped, execs and resized are by the id of a sandbox or a container.
	owners         map[string]owner
	stopped, execs map[string]bool
	resized        map[string]*cri.LinuxContainerResources
	leaked         []*cri.PodSandbox
	// boots counts the sandboxes of each namespace, and nextTurn is when a paced one may begin.
	boots    map[string]int
	nextTurn time.Time
}

func newLiar(runtime *grpc.ClientConn, folder string) *liar {
	return &liar{
		runtime: runtime, folder: folder, owners: map[string]owner{}, stopped: map[string]bool{}, execs: map[string]bool{},
		resized: map[string]*cri.LinuxContainerResources{}, boots: map[string]int{},
	}
}

func (l *liar) handle(method string, stream grpc.ServerStream) error {
	switch path.Base(method) {
	case "RunPodSandbox":
		return relay(l.runtime, method, stream, l.runSandbox)
	case "StopPodSandbox":
		return relay(l.runtime, method, stream, l.stopSandbox)
	case "ListPodSandbox":
		return relay(l.runtime, method, stream, l.listSandboxes)
	case "PodSandboxStatus":
		return relay(l.runtime, method, stream, l.sandboxStatus)
	case "ListContainers":
		return relay(l.runtime, method, stream, l.listContainers)
	case "CreateContainer":
		return relay(l.runtime, method, stream, l.createContainer)
	case "StartContainer":
		return relay(l.runtime, method, stream, l.startContainer)
	case "StopContainer":
		return relay(l.runtime, method, stream, l.stopContainer)
	case "ContainerStatus":
		return relay(l.runtime, method, stream, l.containerStatus)
	case "ExecSync":
		return relay(l.runtime, method, stream, l.execSync)
	case "Exec":
		return relay(l.runtime, method, stream, l.exec)
	case "UpdateContainerResources":
		return relay(l.runtime, method, stream, l.updateResources)
	case "PullImage":
		return relay(l.runtime, method, stream, l.pullImage)
	default:
		return relay(l.runtime, method, stream, passOn)
	}
}

func (l *liar) faultsOf(o owner) fault.Faults {
	var faults fault.Faults
	data, err := os.ReadFile(filepath.Join(l.folder, o.namespace))
	if err != nil {
		data, err = os.ReadFile(filepath.Join(l.folder, "all"))
	}
	if err != nil || o.name == "" {
		return faults
	}
	if err := json.Unmarshal(data, &faults); err != nil {
		log.Printf("the faults of %s do not parse: %v", o.namespace, err)
	}
	// The canary and the agents are spared, so that a run gets as far as judging.
	if strings.HasPrefix(o.name, "agent-") || faults.Handler != "" && faults.Handler != o.handler {
		return fault.Faults{}
	}
	if strings.HasPrefix(o.name, "canary-") {
		return fault.Faults{DenyExec: faults.DenyExec, Pull: faults.Pull}
	}
	if parts := strings.Split(o.name, "-"); faults.Scenarios != nil && len(parts) > 2 {
		return faults.Scenarios[strings.Join(parts[:len(parts)-2], "-")]
	}
	// Victims go by the number that ends a pod's name, so a seed gives the same ones each time.
	number := o.name[strings.LastIndex(o.name, "-")+1:]
	if faults.Every > 1 && crc32.ChecksumIEEE([]byte(number))%faults.Every != 0 {
		return fault.Faults{Boot: faults.Boot, BootGrowth: faults.BootGrowth, Launch: faults.Launch, Pace: faults.Pace}
	}
	return faults
}

func (l *liar) ownerOfID(id string) owner {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owners[id]
}

func (l *liar) faultsOfID(id string) fault.Faults { return l.faultsOf(l.ownerOfID(id)) }

func (l *liar) remember(id string, o owner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owners[id] = o
}

func (l *liar) runSandbox(ctx context.Context, request *cri.RunPodSandboxRequest, reply *cri.RunPodSandboxResponse, forward func() error) error {
	o := ownerOf(request.GetConfig().GetMetadata())
	o.handler = request.GetRuntimeHandler()
	faults := l.faultsOf(o)
	if faults.NeverStart {
		pause(ctx, 20*time.Second)
		return errors.New("faultproxy: the VM did not boot")
	}
	for faults.HangBoot && ctx.Err() == nil {
		pause(ctx, time.Second)
		faults = l.faultsOf(o)
	}
	l.mu.Lock()
	wait := time.Duration(faults.Boot) + time.Duration(l.boots[o.namespace])*time.Duration(faults.BootGrowth)
	l.boots[o.namespace]++
	if faults.Pace > 0 {
		turn := max(time.Until(l.nextTurn), 0)
		l.nextTurn, wait = time.Now().Add(turn+time.Duration(faults.Pace)), wait+turn
	}
	l.mu.Unlock()
	pause(ctx, wait)
	err := forward()
	if l.remember(reply.GetPodSandboxId(), o); err == nil && faults.InSandbox != "" {
		return l.runInSandbox(ctx, reply.GetPodSandboxId(), faults.InSandbox)
	}
	return err
}

func (l *liar) stopSandbox(_ context.Context, request *cri.StopPodSandboxRequest, _ *cri.StopPodSandboxResponse, forward func() error) error {
	id := request.GetPodSandboxId()
	faults := l.faultsOfID(id)
	if faults.NeverStop {
		return errors.New("faultproxy: the shim does not answer")
	}
	o := l.ownerOfID(id)
	if l.noteStop(id) && faults.Litter {
		if err := l.litter(id, o); err != nil {
			log.Printf("no litter of %s: %v", o.name, err)
		}
	}
	l.mu.Lock()
	// The leak goes under an id and a UID of its own, as a sandbox does that no pod answers for.
	if ghost := "leaked-" + id; faults.Leak && !slices.ContainsFunc(l.leaked, func(s *cri.PodSandbox) bool { return s.GetId() == ghost }) {
		l.leaked = append(l.leaked, &cri.PodSandbox{
			Id: ghost, State: cri.PodSandboxState_SANDBOX_READY, CreatedAt: time.Now().UnixNano(),
			Metadata: &cri.PodSandboxMetadata{Name: o.name, Namespace: o.namespace, Uid: ghost},
		})
	}
	l.mu.Unlock()
	return forward()
}

func (l *liar) listSandboxes(_ context.Context, request *cri.ListPodSandboxRequest, reply *cri.ListPodSandboxResponse, forward func() error) error {
	err := forward()
	for _, sandbox := range reply.GetItems() {
		sandbox.State = l.sandboxState(sandbox.GetId(), sandbox.GetState())
	}
	if err != nil || request.GetFilter().GetId() != "" || len(request.GetFilter().GetLabelSelector()) > 0 {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// Leaks end when their fault is taken away.
	l.leaked = slices.DeleteFunc(l.leaked, func(s *cri.PodSandbox) bool {
		return !l.faultsOf(ownerOf(s.GetMetadata())).Leak
	})
	reply.Items = append(reply.Items, l.leaked...)
	return nil
}

func (l *liar) createContainer(ctx context.Context, request *cri.CreateContainerRequest, reply *cri.CreateContainerResponse, forward func() error) error {
	o := l.ownerOfID(request.GetPodSandboxId())
	faults := l.faultsOf(o)
	if faults.MaxContainers > 0 && len(l.containersOf(ctx, o)) >= faults.MaxContainers {
		return errors.New(shimDied)
	} else if err := sabotageContainer(ctx, request.GetConfig(), &faults); err != nil {
		return err
	}
	// A command that is not there fails the start for real. Only its words are changed later.
	if faults.ShimDies {
		request.Config.Command = []string{"/faultproxy"}
	}
	err := forward()
	l.remember(reply.GetContainerId(), o)
	return err
}

func (l *liar) startContainer(ctx context.Context, request *cri.StartContainerRequest, _ *cri.StartContainerResponse, forward func() error) error {
	pause(ctx, time.Duration(l.faultsOfID(request.GetContainerId()).Launch))
	err := forward()
	if err != nil && l.faultsOfID(request.GetContainerId()).ShimDies {
		return errors.New(shimDied)
	}
	return err
}

func (l *liar) stopContainer(ctx context.Context, request *cri.StopContainerRequest, _ *cri.StopContainerResponse, forward func() error) error {
	faults := l.faultsOfID(request.GetContainerId())
	if l.noteStop(request.GetContainerId()); faults.NoGrace {
		request.Timeout = 0
	}
	if l.hadExec(request.GetContainerId()) {
		pause(ctx, time.Duration(faults.ExecHoldsStop))
	}
	return forward()
}

func (l *liar) containerStatus(ctx context.Context, request *cri.ContainerStatusRequest, reply *cri.ContainerStatusResponse, forward func() error) error {
	err := forward()
	status := reply.GetStatus()
	if err == nil {
		err = l.sabotageStatus(ctx, status)
	}
	if status.GetReason() == "StartError" && l.faultsOfID(request.GetContainerId()).ShimDies {
		status.Message = shimDied
	}
	if l.misreportDeath(status); status.GetState() != cri.ContainerState_CONTAINER_EXITED || status.GetStartedAt() == 0 {
		return err
	}
	switch faults := l.faultsOfID(request.GetContainerId()); {
	case faults.ExitCode != nil && *faults.ExitCode == 0:
		status.ExitCode, status.Reason = 0, "Completed"
	case faults.ExitCode != nil:
		status.ExitCode, status.Reason = *faults.ExitCode, "Error"
	case faults.RawSignal && (status.GetExitCode() == 137 || status.GetExitCode() == 143):
		status.ExitCode -= 128
	}
	return err
}

func (l *liar) execSync(_ context.Context, request *cri.ExecSyncRequest, reply *cri.ExecSyncResponse, forward func() error) error {
	l.noteExec(request.GetContainerId())
	switch faults := l.faultsOfID(request.GetContainerId()); {
	case faults.DenyExec:
		return errors.New(execDenied)
	case faults.ExecExit != nil:
		reply.ExitCode = *faults.ExecExit
		return nil
	}
	return forward()
}

func (l *liar) exec(_ context.Context, request *cri.ExecRequest, _ *cri.ExecResponse, forward func() error) error {
	faults := l.faultsOfID(request.GetContainerId())
	if faults.DenyExec {
		return errors.New(execDenied)
	}
	l.noteExec(request.GetContainerId())
	request.Cmd = wrapped(faults.WrapExec, request.GetCmd())
	return forward()
}

// pullImage answers a slow pull with the image that the node has, since there is no registry.
func (l *liar) pullImage(ctx context.Context, request *cri.PullImageRequest, reply *cri.PullImageResponse, forward func() error) error {
	metadata := request.GetSandboxConfig().GetMetadata()
	faults := l.faultsOf(ownerOf(metadata))
	if faults.Pull == 0 {
		return forward()
	}
	pause(ctx, time.Duration(faults.Pull))
	local, err := cri.NewImageServiceClient(l.runtime).ImageStatus(ctx, &cri.ImageStatusRequest{Image: request.GetImage()})
	reply.ImageRef = local.GetImage().GetId()
	return err
}
