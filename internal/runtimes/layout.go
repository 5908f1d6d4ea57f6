package runtimes

import (
	"fmt"
	"slices"
	"time"
)

// Layout is what a runtime has on a node. A program is a regular expression for the whole base name of
// a process's argv[0]. A path is a glob, relative to the node's root, whose matches are named after a sandbox's id.
type Layout struct {
	// Daemons has the program of a CRI runtime.
	Daemons                                 []string
	Shims, Hypervisors, Virtiofsds, Conmons []string
	// Bundles are OCI bundles, each with a config.json. BareBundles have none.
	Bundles, BareBundles []string
	Folders, Sockets     []string
	// Symlinks count even if their target is gone.
	Symlinks []string
	// LogFiles are where it logs, other than to its standard error.
	LogFiles []string
	// JournalMatches select its lines in the node's journal.
	JournalMatches []string
}

// AllLayouts joins those of all runtimes, since one node can have several.
func AllLayouts() (all Layout) {
	for _, p := range profiles {
		all.Daemons = union(all.Daemons, p.layout.Daemons)
		all.Shims = union(all.Shims, p.layout.Shims)
		all.Hypervisors = union(all.Hypervisors, p.layout.Hypervisors)
		all.Virtiofsds = union(all.Virtiofsds, p.layout.Virtiofsds)
		all.Conmons = union(all.Conmons, p.layout.Conmons)
		all.Bundles = union(all.Bundles, p.layout.Bundles)
		all.BareBundles = union(all.BareBundles, p.layout.BareBundles)
		all.Folders = union(all.Folders, p.layout.Folders)
		all.Sockets = union(all.Sockets, p.layout.Sockets)
		all.Symlinks = union(all.Symlinks, p.layout.Symlinks)
		all.LogFiles = union(all.LogFiles, p.layout.LogFiles)
		all.JournalMatches = union(all.JournalMatches, p.layout.JournalMatches)
	}
	return all
}

func union(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// ReleaseWait is how long the CRI runtime with that daemon may keep a deleted pod's resources while it is healthy.
// It is zero for one that needs no longer than the kubelet.
func ReleaseWait(daemon string) time.Duration {
	for _, p := range profiles {
		if slices.Contains(p.layout.Daemons, daemon) {
			return p.releaseWait
		}
	}
	return 0
}

// MetricsSockets lists where the sandbox's shim may serve its metrics, relative to the node's root.
func MetricsSockets(sandbox string) (paths []string) {
	for _, p := range profiles {
		if p.metricsSocket != "" {
			paths = append(paths, fmt.Sprintf(p.metricsSocket, sandbox))
		}
	}
	return paths
}
