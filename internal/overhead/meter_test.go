package overhead

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/guest"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/runtimes"
	"podchurn/internal/scenario"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	// These are the true figures of a fakeNode's sandboxes. The host's grows with the page tables.
	guestShare, idleHostShare = 110 * mib, 150 * mib
	idleCPU, guestCPU, vmmCPU = 0.02, 0.05, 0.1
)

// fakeNode runs one pod of runtime-rs at a time, in the pod's cgroup.
type fakeNode struct {
	overheadMemory, podFixed, sharedMemory int64
	// hidesOOMKills is a kernel whose log the agent cannot read. execError fails each exec.
	hidesOOMKills bool
	execError     error

	limits       room.Resources
	began        time.Time
	workedSince  time.Time
	held         int64
	exit         *corev1.ContainerStateTerminated
	starts, live int
}

func (n *fakeNode) StartPod(_ context.Context, s *scenario.Scenario, _, _ string) (*corev1.Pod, error) {
	n.limits = room.Of(s.Pod.Containers[0].Resources.Limits)
	n.began = time.Now()
	n.workedSince = time.Time{}
	n.held = 0
	n.exit = nil
	n.starts++
	n.live++
	return &corev1.Pod{}, nil
}

func (n *fakeNode) StopPod(context.Context, *corev1.Pod) {
	n.held = 0
	n.live--
}

func (n *fakeNode) Get(context.Context, string) (*corev1.Pod, error) {
	if n.exit == nil {
		return &corev1.Pod{}, nil
	}
	statuses := []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: n.exit}}}
	return &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: statuses}}, nil
}

func (n *fakeNode) vmMemory() int64 { return n.limits.Memory + n.overheadMemory }

func (n *fakeNode) hostShare() int64 { return idleHostShare + n.held/256 }

func (n *fakeNode) cpuSeconds(beyondLimit float64) float64 {
	if n.workedSince.IsZero() {
		return idleCPU * time.Since(n.began).Seconds()
	}
	return (float64(n.limits.MilliCPU)/1000 + beyondLimit) * time.Since(n.workedSince).Seconds()
}

func (n *fakeNode) Exec(ctx context.Context, _, _ string, command []string) (string, int, error) {
	switch {
	case ctx.Err() != nil || n.execError != nil:
		return "", 0, errors.Join(ctx.Err(), n.execError)
	case slices.Contains(command, guest.Script):
		available := n.vmMemory() - guestShare - n.held
		const format = "memory=%d available=%d cpus=1 uptime=%f busy=%f"
		return fmt.Sprintf(format, n.vmMemory()>>10, available>>10, time.Since(n.began).Seconds(), 100*n.cpuSeconds(guestCPU)), 0, nil
	case slices.Contains(command, scenario.WorkCommand(0)[2]):
		n.workedSince = time.Now()
	case slices.Contains(command, scenario.FillCommand(0)[2]):
		target, err := strconv.ParseInt(command[3], 10, 64)
		return "", n.fill(target * mib), err
	}
	return "", 0, nil
}

func (n *fakeNode) fill(target int64) (code int) {
	n.held = target
	switch {
	case guestShare+n.held > n.vmMemory():
		n.exit = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}
	case guestShare+n.held+n.hostShare() > n.limits.Memory+n.podFixed:
		n.exit = &corev1.ContainerStateTerminated{ExitCode: 255, Reason: "Unknown"}
	default:
		return 0
	}
	return 137
}

func (n *fakeNode) Load(context.Context) (*model.NodeLoad, error) {
	free := room.FreeMemory{Available: 64*gib - n.held, SharedMemory: n.sharedMemory - n.held}
	return &model.NodeLoad{Memory: 64 * gib, SharedMemory: n.sharedMemory, Free: free}, nil
}

func (n *fakeNode) Footprint(context.Context, types.UID) (model.Footprint, error) {
	return model.Footprint{HostMemory: n.hostShare(), CPUSeconds: n.cpuSeconds(guestCPU + vmmCPU), Uptime: time.Since(n.began).Seconds()}, nil
}

func (n *fakeNode) Kata(context.Context, types.UID) runtimes.Kata {
	return runtimes.Kata{Hypervisor: "qemu", BootMemory: n.vmMemory(), OverheadMemory: &n.overheadMemory}
}

func (n *fakeNode) Census(context.Context, model.LoadPhase) *model.Census {
	if n.exit == nil || n.exit.ExitCode != 255 || n.hidesOOMKills {
		return &model.Census{}
	}
	return &model.Census{OOMKills: []model.Resource{{Kind: model.Hypervisor}}}
}

var twoShapes = []result.Shape{{MilliCPU: 500, Memory: 512 * mib}, {MilliCPU: 2000, Memory: 8 * gib}}

func (n *fakeNode) meter() *Meter {
	return &Meter{
		API: n, Agent: n, Timeout: time.Minute, Status: func(string) {},
		Declared: room.Resources{MilliCPU: 250, Memory: n.podFixed}, VM: room.VM{Memory: gib, Backing: room.SharedMemory},
	}
}

func (n *fakeNode) measure(t *testing.T, shapes ...result.Shape) (found *result.Overhead) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { found = n.meter().Measure(t.Context(), shapes) })
	if n.live != 0 {
		t.Errorf("%d pods are left", n.live)
	}
	return found
}

func TestBothSharesAreMeasuredAtTheirPeak(t *testing.T) {
	node := &fakeNode{overheadMemory: 256 * mib, podFixed: 512 * mib, sharedMemory: 32 * gib}
	found := node.measure(t, twoShapes...)
	for i, s := range found.Shapes {
		limit := twoShapes[i].Memory
		if s.Outcome != result.Lived || s.Filled < limit*95/100 || s.VMMemory != limit+256*mib {
			t.Errorf("%+v", s)
		}
		if s.GuestMemory != guestShare || s.HostMemory != idleHostShare+s.Filled/256 {
			t.Errorf("%s: the guest's share is %d MiB, and the host's %d", s.Shape, s.GuestMemory/mib, s.HostMemory/mib)
		}
		if *s.IdleCPU != idleCPU || *s.BusyCPU != 0.15 || *s.GuestCPU != guestCPU {
			t.Errorf("%s: CPU: idle %v, busy %v, of which the guest's %v", s.Shape, *s.IdleCPU, *s.BusyCPU, *s.GuestCPU)
		}
	}
	// The VM keeps its size. The host's 182 MiB and the guest's 110 get 15% more.
	want := result.OverheadAdvice{
		PodFixed:         result.Shape{MilliCPU: 200, Memory: (256 + 224) * mib},
		Guest:            result.Shape{MilliCPU: 100, Memory: 256 * mib},
		LeastGuestMemory: 128 * mib,
	}
	if *found.Advice != want || len(found.Shapes) != 2 || found.MemorySetting != runtimes.OverheadMemory {
		t.Errorf("got %+v, want %+v", found.Advice, want)
	}
}

func TestKilledPodLivesWithTheAdvice(t *testing.T) {
	for want, node := range map[result.FillOutcome]*fakeNode{
		result.KilledByGuest:   {overheadMemory: 32 * mib, podFixed: 512 * mib},
		result.KilledByHost:    {overheadMemory: 128 * mib, podFixed: 160 * mib},
		result.KilledByUnknown: {overheadMemory: 128 * mib, podFixed: 160 * mib, hidesOOMKills: true},
	} {
		node.sharedMemory = 32 * gib
		found := node.measure(t, twoShapes...)
		if s := found.Shapes[0]; s.Outcome != want || s.Filled == 0 {
			t.Errorf("got %+v, want %s", s, want)
		}
		node.overheadMemory = found.Advice.Guest.Memory
		node.podFixed = found.Advice.PodFixed.Memory
		for _, s := range node.measure(t, twoShapes...).Shapes {
			if s.Outcome != result.Lived {
				t.Errorf("after %s, and with %+v: %+v", want, found.Advice, s)
			}
		}
	}
}

func TestFillStopsBeforeTheNodeIsInDanger(t *testing.T) {
	node := &fakeNode{overheadMemory: 256 * mib, podFixed: 512 * mib, sharedMemory: 4 * gib}
	s := node.measure(t, twoShapes[1]).Shapes[0]
	if s.Outcome != result.FillStopped || s.Filled == 0 || s.Filled > node.sharedMemory*9/10 || !strings.Contains(s.Reason, "/dev/shm") {
		t.Errorf("%+v", s)
	}

	node = &fakeNode{sharedMemory: 256 * mib}
	if found := node.measure(t, twoShapes[0]); found.Shapes[0].Outcome != result.FillStopped || node.starts > 0 || found.Advice != nil {
		t.Errorf("%d pods were started on a node with no room: %+v", node.starts, found)
	}
}

func TestFailedExecIsNoKill(t *testing.T) {
	node := &fakeNode{sharedMemory: 32 * gib, execError: errors.New("forbidden")}
	found := node.measure(t, twoShapes[0])
	if s := found.Shapes[0]; s.Outcome != result.FillFailed || !strings.Contains(s.Reason, "forbidden") || found.Advice != nil {
		t.Errorf("%+v", found)
	}
}

func TestInterruptKeepsTheFinishedShapes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &fakeNode{overheadMemory: 256 * mib, podFixed: 512 * mib, sharedMemory: 32 * gib}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if found := node.meter().Measure(ctx, twoShapes); len(found.Shapes) != 1 || node.starts != 2 || node.live != 0 {
			t.Errorf("%+v, with %d pods left", found, node.live)
		}
	})
}

func TestDefaultShapesFitTheNode(t *testing.T) {
	for want, node := range map[string]room.Node{
		"[1x512Mi 2x2Gi 4x8Gi]":       {Allocatable: room.Resources{MilliCPU: 64000, Memory: 256 * gib}},
		"[0.5x512Mi 0.5x1Gi 0.5x2Gi]": {Allocatable: room.Resources{MilliCPU: 2000, Memory: 8 * gib}},
		"[1x512Mi 1x1Gi]": {
			Allocatable: room.Resources{MilliCPU: 64000, Memory: 256 * gib},
			FreeMemory:  &room.FreeMemory{Available: 200 * gib, SharedMemory: 3 * gib},
		},
	} {
		meter := (&fakeNode{podFixed: 320 * mib}).meter()
		meter.Node = node
		if got := fmt.Sprint(meter.defaultShapes()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAdviceExceedsWhatKilledThePod(t *testing.T) {
	declared := room.Resources{Memory: 512 * mib}
	killed := result.ShapeOverhead{Shape: twoShapes[0], VMMemory: 768 * mib, Filled: 500 * mib, GuestMemory: 100 * mib, HostMemory: 100 * mib}
	adviceAfter := func(outcome result.FillOutcome) *result.OverheadAdvice {
		killed.Outcome = outcome
		return advise(&result.Overhead{MemorySetting: runtimes.OverheadMemory, Shapes: []result.ShapeOverhead{killed}}, declared, 200)
	}
	if a := adviceAfter(result.KilledByHost); a.PodFixed.Memory <= declared.Memory || a.Guest.Memory != 256*mib {
		t.Errorf("after the host's kill: %+v", a)
	}
	// No CPU was measured, so overhead_vcpus stays as it is.
	if a := adviceAfter(result.KilledByGuest); a.Guest.Memory <= 256*mib || a.Guest.MilliCPU != 0 {
		t.Errorf("after the guest's kill: %+v", a)
	}
}

// The figures are those of Kata 4.1's Go shim, with a guest kernel that does not bring memory online by itself.
func TestOfflineMemoryIsNoReasonForALargerVM(t *testing.T) {
	killed := result.ShapeOverhead{
		Shape: result.Shape{Memory: 2 * gib}, Outcome: result.KilledByGuest,
		VMMemory: 2560 * mib, OfflineMemory: 2 * gib, Filled: 252 * mib, GuestMemory: 204 * mib, HostMemory: 260 * mib,
	}
	if a := advise(&result.Overhead{Shapes: []result.ShapeOverhead{killed}}, room.Resources{}, 0); a.Guest.Memory != 512*mib {
		t.Errorf("%+v", a)
	}
}

func TestDeclaredCPUStaysUnlessEveryShapeWasBusy(t *testing.T) {
	measured := result.ShapeOverhead{HostMemory: 100 * mib, BusyCPU: new(0.01)}
	for want, second := range map[int64]result.ShapeOverhead{50: measured, 250: {HostMemory: 100 * mib}} {
		a := advise(&result.Overhead{Shapes: []result.ShapeOverhead{measured, second}}, room.Resources{MilliCPU: 250}, 0)
		if a.PodFixed.MilliCPU != want {
			t.Errorf("got %dm, want %dm", a.PodFixed.MilliCPU, want)
		}
	}
}
