package scenario

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// BusyScenario is the name of Busy's pods.
const BusyScenario = "busy"

// Busy returns the scenario of a pod that works within these limits until it is deleted. A memory load fills the guest.
func Busy(load model.BackgroundLoad, limits corev1.ResourceList) *Scenario {
	limits = WithMissing(limits, defaultLoadLimits)
	if load == model.MemoryLoad {
		return Filler(limits, strconv.FormatInt(limits.Memory().Value()>>20, 10))
	}
	s := newBusy()
	s.addLoad(load, limits)
	return s
}

func newBusy() *Scenario {
	return &Scenario{Name: BusyScenario, Expect: model.Expect{Containers: map[string]model.ContainerExpect{}}}
}

// Filler returns the scenario of a pod that holds as much memory as FillCommand tells it to.
func Filler(limits corev1.ResourceList, args ...string) *Scenario {
	s := newBusy()
	c := scriptContainer(MainContainer, "fill", args...)
	// A FIFO needs a file system inside the guest.
	c.VolumeMounts = append(s.addEmptyDir("fill", corev1.StorageMediumMemory), s.addEmptyDir("data", corev1.StorageMediumDefault)...)
	c.WorkingDir = "/fill"
	c.Resources = corev1.ResourceRequirements{Requests: limits, Limits: limits}
	s.addContainer(c, model.ContainerExpect{Exit: &model.Exit{}})
	return s
}

// fileIO writes and reads 32 MiB on the node's disk. Small writes keep dirty pages from filling a container at its limit.
const fileIO = `for n in 1 2 3 4 5 6 7 8; do dd if=/dev/zero of=/data/$n bs=1M count=4 conv=fsync 2>/dev/null || exit; done
cat /data/* >/dev/null`

// FillCommand makes a Filler hold that many MiB, and then does file I/O.
func FillCommand(mebibytes int64) []string {
	const script = `until [ -p /fill/target ]; do sleep 1; done; echo "$0" >/fill/target; read -r _ </fill/held; ` + fileIO
	return []string{"sh", "-c", script, strconv.FormatInt(mebibytes, 10)}
}

// WorkCommand keeps that many CPUs of a Filler busy, and does file I/O beside that, until RestCommand.
func WorkCommand(cpus int64) []string {
	const script = `exec </dev/null >/dev/null 2>&1; touch /fill/working
for _ in $(seq "$0"); do while [ -e /fill/working ]; do :; done & done
while [ -e /fill/working ]; do ` + fileIO + `; done &`
	return []string{"sh", "-c", script, strconv.FormatInt(cpus, 10)}
}

// RestCommand ends the work of WorkCommand.
var RestCommand = []string{"rm", "/fill/working"}
