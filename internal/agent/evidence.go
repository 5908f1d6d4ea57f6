package agent

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/runtimes"
)

// This file reads the memory use, the versions and the settings of what runs.

// settleTime is how long a sandbox runs before it is measured. A VM that has just booted is still touching memory.
const settleTime = 5 * time.Second

// Settle waits until a sandbox that has just started can be measured.
func Settle(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(settleTime):
		return nil
	}
}

// InspectCanary returns the kinds of a settled pod's processes. The next baseline census carries its cost,
// its versions and its settings. No census may run meanwhile.
func (n *Node) InspectCanary(ctx context.Context, pod types.UID) (kinds []model.ResourceKind, err error) {
	processes, err := n.probe(ctx, pod)
	var resources []model.Resource
	for _, p := range processes {
		r := p.resource()
		r.Link = p.Link
		resources = append(resources, r)
		if !slices.Contains(kinds, p.kind) {
			kinds = append(kinds, p.kind)
		}
	}
	n.canary = canarySample{cost: n.cost(ctx, resources, 1), versions: n.versions(ctx, resources)}
	if len(resources) > 0 {
		n.canary.settings = n.kata(ctx, resources[0].Sandbox).Settings
	}
	return kinds, err
}

type canarySample struct {
	cost     model.Cost
	versions []string
	settings []string
}

// Kata is zero for a pod whose sandbox is not Kata's, and after a failed call.
func (n *Node) Kata(ctx context.Context, pod types.UID) runtimes.Kata {
	processes, _ := n.probe(ctx, pod)
	if len(processes) == 0 {
		return runtimes.Kata{}
	}
	return n.kata(ctx, processes[0].Sandbox)
}

func (n *Node) kata(ctx context.Context, sandbox string) runtimes.Kata {
	out, _ := n.call(ctx, "files", runtimes.StateFiles(sandbox)...)
	return runtimes.ReadKata([]byte(strings.Join(out["files"], "")))
}

func pidsOf(resources []model.Resource) (pids []string) {
	for _, r := range resources {
		pids = append(pids, strconv.Itoa(r.PID))
	}
	return pids
}

// cost measures the PSS of up to maxSandboxes sandboxes. One that exits meanwhile is left out.
func (n *Node) cost(ctx context.Context, processes []model.Resource, maxSandboxes int) (sum model.Cost) {
	bySandbox := map[string][]model.Resource{}
	var sampled []model.Resource
	for _, r := range processes {
		if bySandbox[r.Sandbox] != nil || len(bySandbox) < maxSandboxes {
			bySandbox[r.Sandbox] = append(bySandbox[r.Sandbox], r)
			sampled = append(sampled, r)
		}
	}
	if len(sampled) == 0 {
		return sum
	}
	out, _ := n.call(ctx, "pss", pidsOf(sampled)...) // A failed call gives no sample.
	pss := map[int]int64{}
	for _, line := range out["pss"] {
		pid, _, text := cutProcFile(line)
		kilobytes, _ := strconv.ParseInt(strings.Trim(text, "Ps: kB"), 10, 64)
		pss[pid] = kilobytes << 10
	}
	for _, sandbox := range bySandbox {
		if slices.ContainsFunc(sandbox, func(r model.Resource) bool { return pss[r.PID] == 0 }) {
			continue
		}
		byKind := map[model.ResourceKind]int64{}
		for _, r := range sandbox {
			byKind[r.Kind] += pss[r.PID]
		}
		sum = sum.Plus(model.Cost{
			Sandboxes:       1,
			ShimBytes:       byKind[model.Shim] + byKind[model.Conmon],
			HypervisorBytes: byKind[model.Hypervisor],
			VirtiofsdBytes:  byKind[model.Virtiofsd],
		})
	}
	return sum
}

// versions asks the runtime and the programs of these processes, each once. Only the census's goroutine may call it.
func (n *Node) versions(ctx context.Context, processes []model.Resource) (versions []string) {
	if runtime := n.daemon(model.RuntimeDaemon); runtime != nil {
		processes = append([]model.Resource{runtime.resource()}, processes...)
	}
	var unasked []model.Resource
	for _, r := range processes {
		isDuplicate := slices.ContainsFunc(unasked, func(other model.Resource) bool { return other.Path == r.Path })
		if !n.askedVersion[r.Path] && !isDuplicate {
			unasked = append(unasked, r)
		}
	}
	if len(unasked) == 0 {
		return nil
	}
	pids := pidsOf(unasked)
	// After a failed call, or for a process that has exited, the next census asks again.
	out, _ := n.call(ctx, "versions", pids...)
	for _, line := range out["versions"] {
		pid, version, _ := strings.Cut(line, " ")
		if i := slices.Index(pids, pid); i >= 0 {
			n.askedVersion[unasked[i].Path] = true
		}
		if strings.TrimSpace(version) != "" {
			versions = append(versions, version)
		}
	}
	return versions
}
