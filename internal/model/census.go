package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"podchurn/internal/room"

	"k8s.io/apimachinery/pkg/types"
)

// ResourceKind is a kind of resource that a sandbox holds on its node.
type ResourceKind string

// The kinds of resource.
const (
	Shim       ResourceKind = "shim"
	Hypervisor ResourceKind = "hypervisor"
	Virtiofsd  ResourceKind = "virtiofsd"
	Conmon     ResourceKind = "conmon"
	Mount      ResourceKind = "mount"
	NetNS      ResourceKind = "netns"
	Address    ResourceKind = "address"
	Cgroup     ResourceKind = "cgroup"
	Folder     ResourceKind = "folder"
	Socket     ResourceKind = "socket"
	Symlink    ResourceKind = "symlink"
)

// ResourceKinds lists the kinds, with the most expensive leak first.
var ResourceKinds = []ResourceKind{Hypervisor, Shim, Virtiofsd, Conmon, Mount, NetNS, Address, Cgroup, Folder, Socket, Symlink}

// IsResidue reports whether what is left of this kind only clutters a node, and uses up nothing that pods need.
func (k ResourceKind) IsResidue() bool {
	return k == Cgroup || k == Folder || k == Socket || k == Symlink
}

// MayAwaitGC reports whether the runtime may keep this kind until the kubelet's garbage collection. A cgroup,
// a socket or a symlink that has outlived the rest of its sandbox has nobody left to remove it.
func (k ResourceKind) MayAwaitGC() bool { return k != Cgroup && k != Socket && k != Symlink }

// NeedsSandbox reports whether one of this kind is an orphan unless a live sandbox owns it. A mount is not: CRI-O
// names a root mount by its layer, which has no link until the container's config.json is written.
func (k ResourceKind) NeedsSandbox() bool { return !k.IsResidue() && k != Mount }

// Noun names n resources of the kind.
func (k ResourceKind) Noun(n int) string {
	noun := string(k)
	switch k {
	case NetNS:
		noun = "network namespace"
	case Virtiofsd, Conmon:
		noun += " process"
	default:
	}
	switch {
	case n == 1:
		return noun
	case strings.HasSuffix(noun, "s"):
		return noun + "es"
	}
	return noun + "s"
}

// DescribeCounts reads like "1 shim, 2 mounts".
func DescribeCounts(counts map[ResourceKind]int) string {
	var parts []string
	for _, kind := range ResourceKinds {
		if n := counts[kind]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", kind.Noun(n)))
		}
	}
	return strings.Join(parts, ", ")
}

// CountKinds counts resources by kind.
func CountKinds(resources []Resource) (counts map[ResourceKind]int) {
	for _, r := range resources {
		counts = Counted(counts, r.Kind, 1)
	}
	return counts
}

// Resource is one process, mount or file on a node.
type Resource struct {
	Kind ResourceKind `json:"kind"`
	// Path is a process's program. Its arguments are left out, since they may hold secrets.
	Path string `json:"path"`
	PID  int    `json:"pid,omitempty"`
	// Link is its owner, as far as that is known.
	Link
}

// Link ties a sandbox to its pod.
type Link struct {
	Sandbox string    `json:"sandbox,omitempty"`
	Pod     types.UID `json:"pod,omitempty"`
}

func (r Resource) String() string {
	if r.PID > 0 {
		return fmt.Sprintf("%s %s (pid %d)", r.Kind, r.Path, r.PID)
	}
	return string(r.Kind) + " " + r.Path
}

// CompareResources orders resources as ResourceKinds does.
func CompareResources(a, b Resource) int {
	return cmp.Or(
		cmp.Compare(slices.Index(ResourceKinds, a.Kind), slices.Index(ResourceKinds, b.Kind)),
		cmp.Compare(a.Path, b.Path),
		cmp.Compare(a.PID, b.PID),
	)
}

// Census is what changed on a node since its agent last looked, or the error that came in its place.
// The observation's Since is when the agent began to look.
type Census struct {
	Node  string    `json:"node"`
	Phase LoadPhase `json:"phase"`
	Error string    `json:"error,omitempty"`
	// Runtime is the name of the CRI runtime's daemon, where the agent has found it.
	Runtime string `json:"runtime,omitempty"`

	Added   []Resource `json:"added,omitempty"`
	Removed []Resource `json:"removed,omitempty"`
	// Orphaned has the resources that came after the baseline, and whose sandbox has since lost its bundle.
	Orphaned []Resource `json:"orphaned,omitempty"`
	// Links has the sandboxes that were created since the last census, even those that are gone again.
	Links    []Link    `json:"links,omitempty"`
	Restarts []Restart `json:"restarts,omitempty"`
	// OOMKills has the sandboxes' processes that the node's kernel has killed for memory. SeesOOMKills says that it can tell.
	OOMKills     []Resource `json:"oomKills,omitempty"`
	SeesOOMKills bool       `json:"seesOOMKills,omitempty"`
	Load         *NodeLoad  `json:"load,omitempty"`

	Versions []string `json:"versions,omitempty"`
	Cost     Cost     `json:"cost,omitzero"`
	// KataSettings are those of the canary's sandbox, as lines of configuration.toml.
	KataSettings []string `json:"kataSettings,omitempty"`
}

// Cost is the proportional set size of some running sandboxes' processes on their host, added up.
type Cost struct {
	Sandboxes       int   `json:"sandboxes"`
	ShimBytes       int64 `json:"shimBytes"`
	HypervisorBytes int64 `json:"hypervisorBytes"`
	VirtiofsdBytes  int64 `json:"virtiofsdBytes"`
}

// Plus returns the sum.
func (c Cost) Plus(more Cost) Cost {
	c.Sandboxes += more.Sandboxes
	c.ShimBytes += more.ShimBytes
	c.HypervisorBytes += more.HypervisorBytes
	c.VirtiofsdBytes += more.VirtiofsdBytes
	return c
}

// PerSandbox is the mean, in bytes. It is zero where none was measured.
func (c Cost) PerSandbox() int64 {
	return (c.ShimBytes + c.HypervisorBytes + c.VirtiofsdBytes) / int64(max(c.Sandboxes, 1))
}

// Footprint is what one running sandbox takes of its node.
type Footprint struct {
	// HostMemory is what it takes beside its guest's memory and the page cache, in bytes.
	HostMemory int64
	Backing    room.Bound
	// CPUSeconds is what its processes had used when the node had been up for Uptime seconds.
	CPUSeconds, Uptime float64
}

// RuntimeLog is the end of what the runtime logged about one pod.
type RuntimeLog struct {
	Pod       types.UID `json:"pod"`
	Sandboxes []string  `json:"sandboxes,omitempty"`
	Lines     []string  `json:"lines,omitempty"`
}
