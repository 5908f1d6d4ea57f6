// Package guest reads what an unprivileged container sees of its VM.
package guest

import (
	_ "embed"
	"math"
	"strconv"
	"strings"

	"podchurn/internal/room"
)

// Script prints a Report, under busybox's sh.
//
//go:embed report.sh
var Script string

// Report is what Script saw. Outside a VM, it is of the node.
type Report struct {
	Kernel, BootID string
	// Memory is the VM's whole size, and Available what programs can still get of it, in bytes.
	Memory, Available int64
	// Offline is the part of Memory that was hot-plugged, and that the guest's kernel does not use.
	Offline int64
	CPUs    int
	// Uptime and Busy are in seconds. Busy adds up all CPUs.
	Uptime, Busy        float64
	IsQEMU, HasVirtioFS bool
}

// Parse leaves at zero what the text lacks.
func Parse(text string) (r Report) {
	var offlineBlocks, blockSize int64
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		number, _ := strconv.ParseFloat(value, 64)
		switch key {
		case "kernel":
			r.Kernel = value
		case "boot":
			r.BootID = value
		case "memory":
			// The firmware keeps a part of the first MiB.
			r.Memory = int64(math.Ceil(number/1024)) << 20
		case "available":
			r.Available = int64(number) << 10
		case "offline":
			offlineBlocks = int64(number)
		case "block":
			blockSize, _ = strconv.ParseInt(value, 0, 64)
		case "cpus":
			r.CPUs = int(number)
		case "uptime":
			r.Uptime = number
		case "busy":
			r.Busy = number / 100
		case "vendor":
			r.IsQEMU = value == "QEMU"
		case "virtiofs":
			r.HasVirtioFS = number > 0
		}
	}
	if r.Memory > 0 {
		r.Offline = offlineBlocks * blockSize
		r.Memory += r.Offline
	}
	return r
}

// VM describes the VM of a pod with that memory limit. Not every architecture names the hypervisor, so the handler may.
func (r *Report) VM(memoryLimit int64, handler string) room.VM {
	if r.Memory <= 0 {
		return room.VM{}
	}
	vm := room.VM{Memory: r.Memory, CPUs: r.CPUs, MemoryLimit: memoryLimit}
	if r.HasVirtioFS && (r.IsQEMU || strings.Contains(handler, "qemu")) {
		vm.Backing = room.SharedMemory
	}
	return vm
}
