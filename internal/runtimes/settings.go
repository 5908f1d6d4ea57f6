package runtimes

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// stateFile is where one of Kata's shims saves a running sandbox. Unlike configuration.toml, it has the settings
// that drop-ins and annotations changed.
type stateFile struct {
	// path is relative to the node's root, with %s for the sandbox's id.
	path string
	read func(data []byte) (settings, error)
}

// settings are those that change how a sandbox boots, shares files and is accounted. The state file also has the
// pod's annotations and the kernel's parameters, which may be secret.
type settings struct {
	Hypervisor        string  `json:"-"`
	MachineType       string  `json:"machine_type"`
	Initrd            string  `json:"initrd"`
	VCPUs             float64 `json:"default_vcpus"`
	MaxVCPUs          int     `json:"default_maxvcpus"`
	MemoryMiB         int     `json:"default_memory"`
	OverheadVCPUs     float64 `json:"overhead_vcpus"`
	OverheadMiB       *int64  `json:"overhead_memory"`
	VirtioMem         bool    `json:"enable_virtio_mem"`
	HugePages         bool    `json:"enable_hugepages"`
	MemPrealloc       bool    `json:"enable_mem_prealloc"`
	SharedFS          string  `json:"shared_fs"`
	VirtioFSCache     string  `json:"virtio_fs_cache"`
	BlockDeviceDriver string  `json:"block_device_driver"`
	DisableVhostNet   bool    `json:"disable_vhost_net"`
	SandboxCgroupOnly bool    `json:"-"`
}

func (s settings) lines() []string {
	guestRoot := "image"
	if s.Initrd != "" {
		guestRoot = "initrd"
	}
	return []string{
		"# The hypervisor is " + strconv.Quote(s.Hypervisor) + ", and the guest boots from an " + guestRoot + ".",
		fmt.Sprintf("machine_type = %q", s.MachineType),
		fmt.Sprint("default_vcpus = ", s.VCPUs),
		fmt.Sprint("default_maxvcpus = ", s.MaxVCPUs),
		fmt.Sprint("default_memory = ", s.MemoryMiB),
		fmt.Sprint("enable_virtio_mem = ", s.VirtioMem),
		fmt.Sprint("enable_hugepages = ", s.HugePages),
		fmt.Sprint("enable_mem_prealloc = ", s.MemPrealloc),
		fmt.Sprintf("shared_fs = %q", s.SharedFS),
		fmt.Sprintf("virtio_fs_cache = %q", s.VirtioFSCache),
		fmt.Sprintf("block_device_driver = %q", s.BlockDeviceDriver),
		fmt.Sprint("disable_vhost_net = ", s.DisableVhostNet),
		fmt.Sprint("sandbox_cgroup_only = ", s.SandboxCgroupOnly),
	}
}

func readGoShimState(data []byte) (settings, error) {
	var state struct {
		Config struct {
			HypervisorType    string
			SandboxCgroupOnly bool
			HypervisorConfig  struct {
				HypervisorMachineType, InitrdPath, SharedFS, VirtioFSCache, BlockDeviceDriver string
				NumVCPUsF                                                                     float64
				DefaultMaxVCPUs, MemorySize                                                   int
				VirtioMem, HugePages, MemPrealloc, DisableVhostNet                            bool
			}
		}
	}
	err := json.Unmarshal(data, &state)
	c := state.Config.HypervisorConfig
	return settings{
		Hypervisor:        state.Config.HypervisorType,
		MachineType:       c.HypervisorMachineType,
		Initrd:            c.InitrdPath,
		VCPUs:             c.NumVCPUsF,
		MaxVCPUs:          c.DefaultMaxVCPUs,
		MemoryMiB:         c.MemorySize,
		VirtioMem:         c.VirtioMem,
		HugePages:         c.HugePages,
		MemPrealloc:       c.MemPrealloc,
		SharedFS:          c.SharedFS,
		VirtioFSCache:     c.VirtioFSCache,
		BlockDeviceDriver: c.BlockDeviceDriver,
		DisableVhostNet:   c.DisableVhostNet,
		SandboxCgroupOnly: state.Config.SandboxCgroupOnly,
	}, err
}

func readRuntimeRSState(data []byte) (settings, error) {
	var state struct {
		Hypervisor struct {
			Type   string   `json:"hypervisor_type"`
			Config settings `json:"config"`
		} `json:"hypervisor"`
		Resource struct {
			Cgroups struct {
				SandboxCgroupOnly bool `json:"sandbox_cgroup_only"`
			} `json:"cgroup_state"`
		} `json:"resource"`
	}
	err := json.Unmarshal(data, &state)
	s := state.Hypervisor.Config
	s.Hypervisor = state.Hypervisor.Type
	s.SandboxCgroupOnly = state.Resource.Cgroups.SandboxCgroupOnly
	return s, err
}

// StateFiles lists where a shim may have saved the sandbox, relative to the node's root.
func StateFiles(sandbox string) (paths []string) {
	for _, p := range profiles {
		if p.state != nil {
			paths = append(paths, fmt.Sprintf(p.state.path, sandbox))
		}
	}
	return paths
}

// Kata is what a shim's state file says of a sandbox.
type Kata struct {
	// Hypervisor is also the name of its table in configuration.toml.
	Hypervisor string
	// Settings are lines of configuration.toml.
	Settings []string
	// BootMemory is the VM's size at its boot. OverheadMemory is nil for a shim that has no such setting.
	BootMemory     int64
	OverheadMemory *int64
	OverheadVCPUs  float64
}

// The settings whose MiB a shim adds to a pod's memory limit.
const (
	DefaultMemory  = "default_memory"
	OverheadMemory = "overhead_memory"
)

// MemorySetting names the setting that was added to this limit, or is "" if the state is not known. runtime-rs uses
// overhead_memory from 4.0, and only with static_sandbox_resource_mgmt, which its state does not have.
func (k *Kata) MemorySetting(limit int64) string {
	switch {
	case k.Hypervisor == "":
		return ""
	case k.OverheadMemory != nil && k.BootMemory>>20 == (limit+*k.OverheadMemory)>>20:
		return OverheadMemory
	}
	return DefaultMemory
}

// ReadKata reads one of StateFiles. It returns the zero value for anything else.
func ReadKata(data []byte) Kata {
	for _, p := range profiles {
		if p.state == nil {
			continue
		}
		if s, err := p.state.read(data); err == nil && s.Hypervisor != "" {
			kata := Kata{Hypervisor: s.Hypervisor, Settings: s.lines(), BootMemory: int64(s.MemoryMiB) << 20, OverheadVCPUs: s.OverheadVCPUs}
			if s.OverheadMiB != nil {
				kata.OverheadMemory = new(*s.OverheadMiB << 20)
			}
			return kata
		}
	}
	return Kata{}
}
