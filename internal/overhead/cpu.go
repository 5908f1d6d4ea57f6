package overhead

import (
	"context"
	"fmt"
	"math"
	"time"

	"podchurn/internal/scenario"
)

const (
	// CPU use is the mean of a cpuWindow, which begins settleTime after a change of work.
	settleTime = 5 * time.Second
	cpuWindow  = 15 * time.Second
	// A busy pod that gets less than this share of its limit was held back by its node.
	fullCPU = 0.98
)

// measureCPU comes before the memory, which may kill the pod.
func (f *fill) measureCPU(ctx context.Context) error {
	f.Status(fmt.Sprintf("  overhead: measuring the CPU of %s, idle and busy", f.found.Shape))
	idle, _, err := f.watchCPU(ctx)
	if err != nil {
		return err
	}
	f.found.IdleCPU = cores(idle)

	limit := float64(f.found.Shape.MilliCPU) / 1000
	if _, err := f.exec(ctx, scenario.WorkCommand(int64(math.Ceil(limit)))); err != nil {
		return err
	}
	onHost, inGuest, err := f.watchCPU(ctx)
	if err != nil {
		return err
	}
	switch {
	case f.VM.Memory == 0:
		// The container is not among the sandbox's processes.
		f.found.BusyCPU = cores(onHost)
	case onHost >= fullCPU*limit:
		f.found.BusyCPU = cores(onHost - limit)
		f.found.GuestCPU = cores(min(inGuest, onHost) - limit)
	}
	_, err = f.exec(ctx, scenario.RestCommand)
	return err
}

func cores(amount float64) *float64 { return new(math.Round(1000*max(amount, 0)) / 1000) }

// watchCPU returns the cores that the sandbox used, as its host counts them and as its guest does.
func (f *fill) watchCPU(ctx context.Context) (onHost, inGuest float64, err error) {
	sleep(ctx, settleTime)
	first, err := f.read(ctx)
	if err != nil {
		return 0, 0, err
	}
	sleep(ctx, cpuWindow)
	// The host comes first, so that its window has no exec in it.
	host, err := f.Agent.Footprint(ctx, f.pod.UID)
	if err != nil {
		return 0, 0, err
	}
	last, err := f.read(ctx)
	if err != nil {
		return 0, 0, err
	}
	onHost = (host.CPUSeconds - first.host.CPUSeconds) / max(host.Uptime-first.host.Uptime, 1)
	inGuest = (last.guest.Busy - first.guest.Busy) / max(last.guest.Uptime-first.guest.Uptime, 1)
	return onHost, inGuest, nil
}

// sleep ends early with ctx, on which the next call then fails.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
