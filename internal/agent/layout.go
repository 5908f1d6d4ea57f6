// Package agent looks at nodes from the inside, through one privileged busybox pod on each. It ties what
// it finds to sandboxes and pods, and kills the processes that --chaos asks for.
package agent

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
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

var (
	runtimeLayouts = runtimes.AllLayouts()
	allBundles     = slices.Concat(runtimeLayouts.Bundles, runtimeLayouts.BareBundles)
)

func anyOf(programs []string) string { return strings.Join(programs, "|") }

// layout is every kind of resource: those of the runtimes' profiles, and of CNI. Mounts, network namespaces
// and cgroups need no row: the kernel lists them all, and they go by the ids in their names.
var layout = []pattern{
	{kind: model.Shim, program: anyOf(runtimeLayouts.Shims)},
	{kind: model.Hypervisor, program: anyOf(runtimeLayouts.Hypervisors)},
	{kind: model.Virtiofsd, program: anyOf(runtimeLayouts.Virtiofsds)},
	{kind: model.Conmon, program: anyOf(runtimeLayouts.Conmons)},
	{daemon: model.RuntimeDaemon, program: anyOf(runtimeLayouts.Daemons)},
	{daemon: model.KubeletDaemon, program: `kubelet`},

	// Loopback's result holds no address.
	{kind: model.Folder, globs: []string{"var/lib/cni/results/cni-loopback-*"}},
	// libcni keeps a result until the plugins have released the address. host-local keeps a file for each address.
	{
		kind: model.Address, globs: []string{"var/lib/cni/results/*"},
		idFiles: []string{"var/lib/cni/networks/*/*", "run/cni-ipam-state/*/*"},
	},
	{kind: model.Folder, globs: slices.Concat(allBundles, runtimeLayouts.Folders)},
	{kind: model.Socket, globs: runtimeLayouts.Sockets},
	{kind: model.Symlink, globs: runtimeLayouts.Symlinks},
}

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

// layoutVariables is the table as the agent's script takes it.
func layoutVariables() map[string]string {
	var names, globs, idFiles []string
	for _, p := range layout {
		globs = append(globs, p.globs...)
		idFiles = append(idFiles, p.idFiles...)
		if p.program != "" {
			names = append(names, p.program)
		}
	}
	return map[string]string{
		"PROGRAMS":  anyOf(names),
		"RUNTIMES":  anyOf(runtimeLayouts.Daemons),
		"PATHS":     strings.Join(globs, " "),
		"ADDRESSES": strings.Join(idFiles, " "),
		"BUNDLES":   strings.Join(runtimeLayouts.Bundles, " "),
		"LOGS":      strings.Join(runtimeLayouts.LogFiles, " "),
		"JOURNAL":   strings.Join(runtimeLayouts.JournalMatches, " + "),
	}
}
