// Package agent looks at nodes from the inside, through one privileged busybox pod on each. It ties what
// it finds to sandboxes and pods, and kills the processes that --chaos asks for.
package agent

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"podchurn/internal/model"
)

// pattern says how one kind of resource, or one daemon, is recognised. Globs are relative to the node's root.
type pattern struct {
	kind   model.ResourceKind
	daemon string
	// program matches the whole base name of a process's argv[0].
	program string
	// globs match paths that have a sandbox's id in their name, and idFiles files that have it as their content.
	globs, idFiles []string
}

// The OCI bundles of sandboxes and containers, each named by its id.
var (
	// k3s, RKE2 and k0s keep containerd's state one level down.
	containerdBundles = []string{
		"run/containerd/io.containerd.runtime.v2.task/k8s.io/*", "run/*/containerd/io.containerd.runtime.v2.task/k8s.io/*",
		"var/snap/microk8s/common/run/containerd/io.containerd.runtime.v2.task/k8s.io/*",
	}
	crioBundles = []string{"run/containers/storage/overlay-containers/*/userdata"}
	// With containerd's sandboxer = "shim" a sandbox's bundle is here, and has no config.json.
	sandboxerBundles = []string{"run/containerd/io.containerd.sandbox.controller.v1.shim/k8s.io/*"}
	allBundles       = slices.Concat(containerdBundles, crioBundles, sandboxerBundles)
)

// layout is every kind of resource, for containerd 1.6 to 2.2, CRI-O, and Kata 4.1's two shims. Mounts,
// network namespaces and cgroups need no row: the kernel lists them all, and they go by the ids in their names.
var layout = []pattern{
	// Kata's two shims and runc's have -id ID. Dragonball is a part of the shim.
	{kind: model.Shim, program: `containerd-shim-.+`},
	// QEMU has -name sandbox-ID, Cloud Hypervisor the id in its API socket's path, and Firecracker --id or a
	// socket, with only the first half of the id under the Go shim.
	{kind: model.Hypervisor, program: `qemu-system-.+|qemu-kvm|cloud-hypervisor.*|firecracker.*|stratovirt`},
	// It has the id in its shared folder's path.
	{kind: model.Virtiofsd, program: `virtiofsd.*`},
	// CRI-O has one for each runc container, with -c ID.
	{kind: model.Conmon, program: `conmon`},
	{daemon: model.RuntimeDaemon, program: runtimes},
	{daemon: model.KubeletDaemon, program: `kubelet`},

	// Loopback's result holds no address.
	{kind: model.Folder, globs: []string{"var/lib/cni/results/cni-loopback-*"}},
	// libcni keeps a result until the plugins have released the address. host-local keeps a file for each address.
	{
		kind: model.Address, globs: []string{"var/lib/cni/results/*"},
		idFiles: []string{"var/lib/cni/networks/*/*", "run/cni-ipam-state/*/*"},
	},
	{kind: model.Folder, globs: slices.Concat(allBundles, []string{
		"run/vc/sbs/*", "run/vc/vm/*", "run/vc/firecracker/*", // The Go shim's
		"run/kata/*", "run/kata/firecracker/*", // runtime-rs's
		"run/kata-containers/shared/sandboxes/*",
	})},
	// A shim's socket is named by a hash of its sandbox's id.
	{kind: model.Socket, globs: []string{"run/containerd/s/*"}},
}

const runtimes = `containerd|crio`

var programs = func() (compiled []*regexp.Regexp) {
	for _, p := range layout {
		compiled = append(compiled, regexp.MustCompile(`^(`+p.program+`)$`))
	}
	return compiled
}()

func patternOfProgram(name string) *pattern {
	if i := slices.IndexFunc(programs, func(r *regexp.Regexp) bool { return name != "" && r.MatchString(name) }); i >= 0 {
		return &layout[i]
	}
	return nil
}

// matchesAny takes a path with no leading slash.
func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(glob, name) // The table's globs are well formed.
		return ok
	})
}

func isBundle(r model.Resource) bool {
	return r.Kind == model.Folder && matchesAny(allBundles, strings.TrimPrefix(r.Path, "/"))
}

// layoutVariables is the table as agent.sh takes it.
func layoutVariables() map[string]string {
	var names, globs, idFiles, configs []string
	for _, p := range layout {
		globs = append(globs, p.globs...)
		idFiles = append(idFiles, p.idFiles...)
		if p.program != "" {
			names = append(names, p.program)
		}
	}
	for _, bundle := range slices.Concat(containerdBundles, crioBundles) {
		configs = append(configs, bundle+"/config.json")
	}
	return map[string]string{
		"PROGRAMS": strings.Join(names, "|"), "RUNTIMES": runtimes,
		"PATHS": strings.Join(globs, " "), "ADDRESSES": strings.Join(idFiles, " "), "CONFIGS": strings.Join(configs, " "),
	}
}
