package agent

import (
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// This file finds the pod of a sandbox that got its network, and never its config.json.

const (
	// maxLookups is how often the log is searched for one name. Its line may be late, or a call may fail.
	maxLookups = 3
	// maxNamesPerLookup keeps their lines within what one call returns.
	maxNamesPerLookup = 20
)

// learnFromLog searches the runtime's log for the addresses and network namespaces that two censuses in a row
// could not link. It returns the sandboxes that are new.
func (n *Node) learnFromLog(ctx context.Context, processes []*process, candidates []candidate) (created []model.Link) {
	runtime := n.daemon(model.RuntimeDaemon)
	isUp := runtime != nil && slices.ContainsFunc(processes, func(p *process) bool { return p.pid == runtime.pid })
	if !isUp || !runtimes.LogsPodNetworks(runtime.program()) {
		return nil
	}
	names := n.namesToLookUp(n.unlinkedNames(candidates))
	if len(names) == 0 {
		return nil
	}
	args := []string{strconv.Itoa(runtime.pid)}
	for _, name := range names {
		args = append(args, "-e", name)
	}
	out, _ := n.call(ctx, "log", args...) // What has no line stays an orphan.

	n.mu.Lock()
	defer n.mu.Unlock()
	for _, entry := range slices.Concat(fileEntries(out["log"]), journalEntries(out["journal"])) {
		network, ok := runtimes.ParsePodNetwork(entry.text)
		if !ok {
			continue
		}
		link := model.Link{Sandbox: network.Sandbox, Pod: types.UID(network.PodUID)}
		config := ociConfig{id: network.Sandbox, netns: path.Base(network.NetNS), Link: link}
		if n.links.learn(config, time.Now()) {
			created = append(created, link)
		}
	}
	return created
}

// unlinkedNames returns the sandbox id of each address, and the name of each network namespace, that came after the
// baseline and has no link.
func (n *Node) unlinkedNames(candidates []candidate) (names []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range candidates {
		name := ""
		switch {
		case c.Kind == model.Address:
			name = hexID.FindString(c.owner)
		case c.Kind == model.NetNS && !c.mayBeForeign:
			name = path.Base(c.Path)
		}
		_, isLinked := n.links.byName[strings.ToLower(name)]
		if name != "" && !isLinked && !n.baseline.Has(c.Resource) {
			names = append(names, name)
		}
	}
	return names
}

// namesToLookUp leaves out a name that is new, since every sandbox has no config.json for a moment.
func (n *Node) namesToLookUp(unlinked []string) (due []string) {
	lookups := map[string]int{}
	for _, name := range unlinked {
		lookups[name] = n.lookups[name]
	}
	for _, name := range slices.Sorted(maps.Keys(lookups)) {
		_, wasUnlinked := n.lookups[name]
		if wasUnlinked && lookups[name] < maxLookups && len(due) < maxNamesPerLookup {
			lookups[name]++
			due = append(due, name)
		}
	}
	n.lookups = lookups
	return due
}
