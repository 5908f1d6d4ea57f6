package guest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"podchurn/internal/room"
)

func TestScriptReportsThisMachine(t *testing.T) {
	if _, err := exec.LookPath("busybox"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the script needs busybox")
	}
	output, err := exec.Command("busybox", "sh", "-c", Script).Output()
	if err != nil {
		t.Fatal(err)
	}
	kernel, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil {
		t.Fatal(err)
	}
	r := Parse(string(output))
	if r.Kernel != strings.TrimSpace(string(kernel)) || r.BootID == "" || r.CPUs < 1 {
		t.Errorf("%+v", r)
	}
	if r.Available <= 0 || r.Memory <= r.Available || r.Busy <= 0 || r.Uptime <= 0 {
		t.Errorf("%+v", r)
	}
}

func TestVM(t *testing.T) {
	const limit = 512 << 20
	shared := room.VM{Memory: 1 << 30, CPUs: 2, MemoryLimit: limit, Backing: room.SharedMemory}
	private := room.VM{Memory: 1 << 30, CPUs: 2, MemoryLimit: limit}
	for _, test := range []struct {
		name, report, handler string
		want                  room.VM
	}{
		{name: "QEMU with virtio-fs", report: "cpus=2 virtiofs=1 memory=1048040 vendor=QEMU", want: shared},
		{name: "QEMU with no DMI", report: "cpus=2 virtiofs=1 memory=1048040 vendor=", handler: "kata-qemu", want: shared},
		{name: "QEMU with no virtio-fs", report: "cpus=2 virtiofs=0 memory=1048040 vendor=QEMU", want: private},
		{name: "Cloud Hypervisor", report: "cpus=2 virtiofs=1 memory=1048040 vendor=Cloud Hypervisor", handler: "kata-clh", want: private},
		{name: "hot-plugged memory that is offline", report: "cpus=2 memory=523752 offline=4 block=0x8000000", want: private},
		{name: "no memory blocks", report: "cpus=2 memory=1048040 offline=0 block=0x", want: private},
		{name: "an image with no awk", report: "kernel=6.1 boot=a vendor=QEMU"},
		{name: "no report", report: "sh: not found"},
	} {
		report := Parse(test.report)
		if got := report.VM(limit, test.handler); got != test.want {
			t.Errorf("%s: got %+v, want %+v", test.name, got, test.want)
		}
	}
}
