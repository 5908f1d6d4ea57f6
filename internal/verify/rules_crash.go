package verify

import (
	"fmt"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// These rules report the processes of a node that ended though nobody had asked them to.
var _ = register(nodeRules,
	Rule{
		Name:     "daemon-crashed",
		Unit:     nodes,
		Needs:    "a run with --node-agent",
		Expected: "The container runtime and the kubelet keep running under this load.",
		Summary:  "The container runtime or the kubelet got a new process, though podchurn had not restarted it.",
		Cause:    "It panicked or was killed for memory, or someone restarted it. Its log on the node says which.",
		start:    daemonCrashed,
	},
	Rule{
		Name:        "host-oom",
		Unit:        nodes,
		OfWholeLoad: true,
		Needs:       "a run with --node-agent, on a node whose kernel log can be read",
		Expected:    "A sandbox's shim and hypervisor have the memory that they need on their host.",
		Summary:     "The node's kernel killed a shim, a hypervisor or a virtiofsd for memory.",
		Cause:       "The RuntimeClass's overhead is too small for what the VM uses, or the node's VMs together outgrew it.",
		start:       hostOOM,
	},
)

// nodesThat returns a clean result for each node whose agent passes the test.
func nodesThat(run *facts.Run, test func(*facts.NodeAgent) bool) (results []model.Finding) {
	for _, n := range run.Nodes() {
		if n.Agent != nil && test(n.Agent) {
			results = append(results, model.Finding{Node: n.Name})
		}
	}
	return results
}

func daemonCrashed(run *facts.Run) checks {
	return checks{
		observe: func(o *model.Observation) (found []model.Finding) {
			if o.Kind != model.CensusTaken {
				return nil
			}
			n := run.Node(o.Census.Node)
			if n == nil || n.Agent == nil {
				return nil
			}
			for _, restart := range o.Census.Restarts {
				if !n.Agent.Restarts[restart.Daemon].WasPlanned {
					detail := restart.Program + " got a new process, though podchurn had not restarted it"
					found = append(found, model.Finding{Node: o.Census.Node, Detail: detail})
				}
			}
			return found
		},
		conclude: func(*Tables) []model.Finding { return nodesThat(run, (*facts.NodeAgent).FollowedDaemons) },
	}
}

func hostOOM(run *facts.Run) checks {
	return checks{
		observe: func(o *model.Observation) (found []model.Finding) {
			if o.Kind != model.CensusTaken {
				return nil
			}
			for _, victim := range o.Census.OOMKills {
				if p := run.StateOf(victim.Pod); p != nil {
					found = append(found, oomFinding(run, p, victim))
				}
			}
			return found
		},
		conclude: func(*Tables) []model.Finding { return nodesThat(run, (*facts.NodeAgent).FollowedOOMKills) },
	}
}

func oomFinding(run *facts.Run, p *model.PodState, victim model.Resource) model.Finding {
	f := findingAbout(run, p)
	f.Detail = fmt.Sprintf("the node's kernel killed its %s for memory", victim)
	message := fmt.Sprintf("the node's kernel killed the %s for memory", victim.Kind)
	f.Signatures = []model.Signature{{Stage: model.FoundRunning, Message: message}}
	return f
}
