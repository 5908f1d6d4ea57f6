package overhead

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/guest"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/runtimes"
	"podchurn/internal/scenario"
)

const (
	// A limit is filled in fillSteps steps, or in more where one would exceed maxStep.
	fillSteps = 8
	maxStep   = 1 << 30
	// bootMemory is ample for what a VM touches before its container starts.
	bootMemory = 384 << 20
	// deathTimeout is how long a status may take to show a pod's death.
	deathTimeout = 30 * time.Second
)

var errNodeInDanger = errors.New("going on would endanger the node")

// fill is the measurement of one shape.
type fill struct {
	*Meter
	pod   *corev1.Pod
	found result.ShapeOverhead
	kata  runtimes.Kata
}

func (f *fill) run(ctx context.Context) {
	// It notes the OOM kills from before the pod.
	f.Agent.Census(ctx, model.BeforeLoad)
	err := f.start(ctx)
	if f.pod != nil {
		defer f.API.StopPod(context.WithoutCancel(ctx), f.pod)
	}
	if err == nil {
		f.kata = f.Agent.Kata(ctx, f.pod.UID)
		err = f.measureCPU(ctx)
	}
	if err == nil {
		err = f.fillMemory(ctx)
	}
	switch {
	case err == nil:
		f.found.Outcome = result.Lived
	case errors.Is(err, errNodeInDanger):
		f.found.Outcome = result.FillStopped
		f.found.Reason = err.Error()
	default:
		f.found.Outcome, f.found.Reason = f.explain(ctx, err)
	}
}

func (f *fill) start(ctx context.Context) error {
	shape := f.found.Shape
	// The guest's kernel writes an entry for each of its pages.
	if err := f.checkNode(ctx, bootMemory+shape.Memory/32); err != nil {
		return err
	}
	f.Status(fmt.Sprintf("  overhead: starting a pod of %s on %s", shape, f.Node.Name))
	filler := scenario.Filler(corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(shape.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(shape.Memory, resource.BinarySI),
	})
	var err error
	f.pod, err = f.API.StartPod(ctx, filler, f.Variant, f.Node.Name)
	if err != nil {
		return errors.New("the pod " + hint.Strip(err))
	}
	return nil
}

// fillTarget leaves room for the container's page tables and for the commands that run in it. Their file I/O fills the rest.
func fillTarget(limit int64) int64 { return (limit - limit/128 - 16<<20) &^ (1<<20 - 1) }

func (f *fill) fillMemory(ctx context.Context) error {
	target := fillTarget(f.found.Shape.Memory)
	step := min(roundUp(target/fillSteps, 1<<20), maxStep)
	f.Status(fmt.Sprintf("  overhead: filling %s", f.found.Shape))
	for f.found.Filled < target {
		next := min(f.found.Filled+step, target)
		if err := f.checkNode(ctx, step); err != nil {
			return err
		}
		if _, err := f.exec(ctx, scenario.FillCommand(next>>20)); err != nil {
			return err
		}
		f.found.Filled = next
		if _, err := f.read(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkNode fails unless the node can spare that much more, with a tenth of its memory and of /dev/shm left over.
func (f *fill) checkNode(ctx context.Context, more int64) error {
	load, err := f.Agent.Load(ctx)
	if err != nil {
		return fmt.Errorf("%w, whose free memory cannot be read: %w", errNodeInDanger, err)
	}
	switch backing := f.VM.Backing; {
	case backing == room.HugePages:
		// A VM reserves its huge pages when it starts, or does not start.
	case load.Free.Available-more < load.Memory/10:
		return fmt.Errorf("%w, which has only %d MiB of memory available", errNodeInDanger, load.Free.Available>>20)
	case backing == room.SharedMemory && load.Free.SharedMemory-more < load.SharedMemory/10:
		return fmt.Errorf("%w, whose /dev/shm has only %d MiB free", errNodeInDanger, load.Free.SharedMemory>>20)
	}
	return nil
}

func (f *fill) exec(ctx context.Context, command []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	output, code, err := f.API.Exec(ctx, f.pod.Name, scenario.MainContainer, command)
	switch {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("an exec in the pod got no answer in %s (--start-timeout)", model.Duration(f.Timeout))
	case err != nil:
		return "", fmt.Errorf("an exec in the pod failed: %w", err)
	case code != 0:
		return "", fmt.Errorf("an exec in the pod exited with %d: %.200s", code, strings.TrimSpace(output))
	}
	return output, nil
}

// reading is of both sides of the sandbox. guest is zero outside a VM.
type reading struct {
	guest guest.Report
	host  model.Footprint
}

// read also keeps the peak of each share.
func (f *fill) read(ctx context.Context) (r reading, err error) {
	if f.VM.Memory > 0 {
		text, err := f.exec(ctx, []string{"sh", "-c", guest.Script})
		if err != nil {
			return r, err
		}
		r.guest = guest.Parse(text)
		if r.guest.Memory == 0 {
			return r, fmt.Errorf("the guest did not report its memory: %.200q", text)
		}
	}
	r.host, err = f.Agent.Footprint(ctx, f.pod.UID)
	if err != nil {
		return r, err
	}
	found := &f.found
	found.VMMemory = r.guest.Memory
	found.OfflineMemory = r.guest.Offline
	found.VMCPUs = r.guest.CPUs
	found.GuestMemory = max(found.GuestMemory, r.guest.Memory-r.guest.Offline-r.guest.Available-found.Filled)
	found.HostMemory = max(found.HostMemory, r.host.HostMemory)
	return r, nil
}

// explain says whether a failure was the pod's death, and who killed it.
func (f *fill) explain(ctx context.Context, failure error) (result.FillOutcome, string) {
	if f.pod == nil {
		return result.FillFailed, failure.Error()
	}
	ended := f.awaitEnd(ctx)
	kills := f.Agent.Census(ctx, model.DuringLoad).OOMKills
	if i := slices.IndexFunc(kills, func(r model.Resource) bool { return r.Pod == f.pod.UID }); i >= 0 {
		return result.KilledByHost, "the host's OOM killer killed its " + kills[i].Kind.Noun(1)
	}
	if ended == nil {
		return result.FillFailed, failure.Error()
	}
	if ended.Status.Reason != "" {
		return result.FillFailed, "the kubelet ended it: " + ended.Status.Reason + ": " + ended.Status.Message
	}
	for _, status := range ended.Status.ContainerStatuses {
		exit := status.State.Terminated
		switch {
		case exit == nil:
		case exit.Reason == "OOMKilled" && f.VM.Memory > 0:
			return result.KilledByGuest, "the guest's OOM killer killed its container"
		case exit.Reason == "OOMKilled":
			return result.KilledByHost, "the host's OOM killer killed its container"
		case exit.ExitCode > 128 && exit.Reason != "StartError":
			return result.KilledByUnknown, fmt.Sprintf("its container ended with %d (%s), and no OOM kill was seen", exit.ExitCode, exit.Reason)
		}
	}
	return result.FillFailed, failure.Error()
}

// awaitEnd returns nil if the pod lives on.
func (f *fill) awaitEnd(ctx context.Context) (ended *corev1.Pod) {
	_ = wait.PollUntilContextTimeout(ctx, time.Second, deathTimeout, true, func(ctx context.Context) (bool, error) {
		p, err := f.API.Get(ctx, f.pod.Name)
		if err == nil && p != nil && model.IsTerminal(p.Status.Phase) {
			ended = p
		}
		return ended != nil, nil
	})
	return ended
}
