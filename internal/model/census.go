package model

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// ReleaseTime is how long after a pod is gone its node has to give back all that it held. Some of that
// goes only when the kubelet collects the stopped sandbox, which it does once a minute.
const ReleaseTime = 90 * time.Second

// ResourceKind is a kind of thing that a sandbox holds on its node.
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
)

// ResourceKinds lists the kinds, with the costliest first.
var ResourceKinds = []ResourceKind{Hypervisor, Shim, Virtiofsd, Conmon, Mount, NetNS, Address, Cgroup, Folder, Socket}

// IsResidue reports whether what is left of this kind only clutters a node, and uses up nothing that pods need.
func (k ResourceKind) IsResidue() bool { return k == Cgroup || k == Folder || k == Socket }

// Rule is the one that a pod trips by leaving something of this kind.
func (k ResourceKind) Rule() string {
	if k.IsResidue() {
		return "node-residue"
	}
	return "node-leak"
}

// Noun is what that many things of the kind are called.
func (k ResourceKind) Noun(n int) string {
	noun := cmp.Or(map[ResourceKind]string{NetNS: "network namespace", Virtiofsd: "virtiofsd process", Conmon: "conmon process"}[k], string(k))
	switch {
	case n == 1:
		return noun
	case strings.HasSuffix(noun, "s"):
		return noun + "es"
	}
	return noun + "s"
}

// Resource is one thing on a node.
type Resource struct {
	Kind ResourceKind `json:"kind"`
	// Path is a process's program. Its arguments are left out, since they may hold secrets.
	Path string `json:"path"`
	PID  int    `json:"pid,omitempty"`
	// Link is as much as the node has shown of whose it is.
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

// The daemons whose restarts a census sees.
const (
	RuntimeDaemon = "runtime"
	KubeletDaemon = "kubelet"
)

// Census is what changed on a node since its agent last looked, or the error that came in its place.
// The observation's Since is when the agent began to look.
type Census struct {
	Node  string    `json:"node"`
	Phase LoadPhase `json:"phase"`
	Error string    `json:"error,omitempty"`

	Added   []Resource `json:"added,omitempty"`
	Removed []Resource `json:"removed,omitempty"`
	// Links has the sandboxes that began meanwhile, even those that have ended too.
	Links    []Link    `json:"links,omitempty"`
	Restarts []Restart `json:"restarts,omitempty"`
	Versions []string  `json:"versions,omitempty"`
	Cost     Cost      `json:"cost,omitzero"`
}

// Restart is a daemon that has a new process.
type Restart struct {
	Daemon  string `json:"daemon"`
	Program string `json:"program"`
	// Age is that of the new process.
	Age Duration `json:"age"`
}

// Cost is the proportional set size of some running sandboxes' processes on their host, added up.
type Cost struct {
	Sandboxes       int   `json:"sandboxes"`
	ShimBytes       int64 `json:"shimBytes"`
	HypervisorBytes int64 `json:"hypervisorBytes"`
	VirtiofsdBytes  int64 `json:"virtiofsdBytes"`
}

// Plus adds.
func (c Cost) Plus(more Cost) Cost {
	return Cost{c.Sandboxes + more.Sandboxes, c.ShimBytes + more.ShimBytes, c.HypervisorBytes + more.HypervisorBytes, c.VirtiofsdBytes + more.VirtiofsdBytes}
}

// PerSandbox is the mean, in bytes. It is zero where none was measured.
func (c Cost) PerSandbox() int64 {
	return (c.ShimBytes + c.HypervisorBytes + c.VirtiofsdBytes) / int64(max(c.Sandboxes, 1))
}

// RuntimeLog is the end of what the runtime logged about one pod.
type RuntimeLog struct {
	Pod       types.UID `json:"pod"`
	Sandboxes []string  `json:"sandboxes,omitempty"`
	Lines     []string  `json:"lines,omitempty"`
}
