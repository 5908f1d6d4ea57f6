package agent

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// sandboxProcess is a process of a sandbox that the runtime's config gives to a pod at this moment.
type sandboxProcess struct {
	*process
	model.Link
}

// probe returns the processes of the pod's newest sandbox. It relies on no earlier census.
func (n *Node) probe(ctx context.Context, pod types.UID) (found []sandboxProcess, err error) {
	out, err := n.call(ctx, "probe", string(pod))
	if err != nil {
		return nil, err
	}
	live := newLinks()
	now := time.Now()
	for _, line := range out["configs"] {
		if c, ok := parseConfig(line); ok && c.Pod == pod {
			live.learn(c, now)
		}
	}
	for _, p := range out.processes() {
		link, _ := live.resolve(strings.Join(p.args[1:], " "), now)
		if p.kind != "" && !p.isShimHelper() && link.Sandbox != "" {
			found = append(found, sandboxProcess{p, link})
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	newest := found[len(found)-1].Link
	return slices.DeleteFunc(found, func(p sandboxProcess) bool { return p.Link != newest }), nil
}

// inject signals the fault's targets in the pod's newest sandbox.
func (n *Node) inject(ctx context.Context, pod types.UID, fault model.Fault) (done model.Injection) {
	kind := model.FaultTargets[fault]
	processes, err := n.probe(ctx, pod)
	if err != nil {
		return model.Injection{Error: err.Error()}
	}
	processes = slices.DeleteFunc(processes, func(p sandboxProcess) bool { return p.kind != kind })
	if len(processes) == 0 {
		return done
	}
	link := processes[0].Link
	args := []string{fault.Signal(), string(pod), link.Sandbox}
	for _, p := range processes {
		args = append(args, p.id().String())
	}
	out, err := n.call(ctx, "signal", args...)
	if err != nil {
		return model.Injection{Error: err.Error(), Unknown: true}
	}
	for _, p := range processes {
		if slices.Contains(out["signalled"], strconv.Itoa(p.pid)) {
			killed := p.resource()
			killed.Link = link
			done.Killed = append(done.Killed, killed)
		}
	}
	if len(done.Killed) == 0 {
		return done
	}
	done.NodeTime = time.Unix(int64(out.number("time")), 0).UTC()
	for _, line := range out["configs"] {
		if c, ok := parseConfig(line); ok && c.Link == link && c.id != link.Sandbox {
			done.Containers = append(done.Containers, c.id)
		}
	}
	return done
}
