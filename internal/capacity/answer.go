package capacity

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
)

// Answer is size.json. With several node types, its Rate and NodesNeeded are those of the type
// that is slowest per node.
type Answer struct {
	SchemaVersion int            `json:"schemaVersion"`
	Verdict       result.Verdict `json:"verdict"`
	Finished      bool           `json:"finished"`
	Interrupted   bool           `json:"interrupted"`
	Simulated     bool           `json:"simulated"`
	Sandbox       model.Sandbox  `json:"sandbox"`
	RunID         string         `json:"runId"`

	Rate
	// NodesNeeded is nil with no --target-qps, or no sustained rate.
	NodesNeeded *int       `json:"nodesNeeded"`
	NodeTypes   []NodeType `json:"nodeTypes"`
	Steps       []Step     `json:"steps"`
	// NodeAgents adds up all steps.
	NodeAgents []model.AgentReport `json:"nodeAgents,omitempty"`

	// Violations are the rules that failed any step.
	Violations  []string          `json:"violations,omitempty"`
	Mishaps     []string          `json:"mishaps,omitempty"`
	Notes       []string          `json:"notes,omitempty"`
	Thresholds  []string          `json:"thresholds"`
	JobDuration model.Duration    `json:"jobDuration"`
	Command     string            `json:"command"`
	Environment model.Environment `json:"environment"`
}

// NodeType is the result for nodes that are alike.
type NodeType struct {
	Name  string   `json:"name"`
	Nodes []string `json:"nodes"`
	Rate
	Density *Density `json:"density,omitempty"`
	Sizing  *Sizing  `json:"sizing,omitempty"`
}

// Density is how many long-lived pods a node took.
type Density struct {
	PodsPerNode int `json:"podsPerNode"`
	// Full says that the nodes ran out of room. Otherwise Reason says what stopped the filling.
	Full   bool           `json:"full"`
	Failed bool           `json:"failed"`
	Reason string         `json:"reason"`
	Curve  []DensityPoint `json:"curve"`
	// MemoryPerPod is the rise in the nodes' working set for each pod, with --node-checks.
	MemoryPerPod int64 `json:"memoryPerPodBytes,omitempty"`
	// SandboxCost is what the pods' processes took on their hosts, with --node-agent.
	SandboxCost model.Cost `json:"sandboxCost,omitzero"`
}

// DensityPoint is the start latency of the pods that brought a node up to that many.
type DensityPoint struct {
	PodsPerNode int     `json:"podsPerNode"`
	StartP50Ms  float64 `json:"startP50Ms"`
	StartMaxMs  float64 `json:"startMaxMs"`
}

// DensityCurve turns start times, in seconds and in order, into at most ten points.
func DensityCurve(starts []float64, nodes int) []DensityPoint {
	var curve []DensityPoint
	pods := 0
	for part := range slices.Chunk(starts, max((len(starts)+9)/10, nodes, 1)) {
		pods += len(part)
		curve = append(curve, DensityPoint{
			PodsPerNode: pods / max(nodes, 1), StartP50Ms: math.Round(1000 * stats.Median(part)), StartMaxMs: math.Round(1000 * slices.Max(part)),
		})
	}
	return curve
}

// GroupNodes puts together the nodes that are alike. Memory is compared to the GiB, since
// machines of one type differ by a little.
func GroupNodes(nodes []room.Node) (names []string, groups [][]room.Node) {
	for _, node := range nodes {
		a := node.Allocatable
		name := fmt.Sprintf("%s: %g CPU, %.0f GiB, %d pods", cmp.Or(node.InstanceType, node.Architecture, "node"), float64(a.MilliCPU)/1000, float64(a.Memory)/(1<<30), a.Pods)
		i := slices.Index(names, name)
		if i < 0 {
			i, names, groups = len(names), append(names, name), append(groups, nil)
		}
		groups[i] = append(groups[i], node)
	}
	return names, groups
}

// Conclude fills in the headline and the verdict from the node types.
func (a *Answer) Conclude() {
	a.Rate, a.NodesNeeded = Rate{LimitedBy: LimitUnknown, Reason: "the search did not finish"}, nil
	perNode := func(t NodeType) float64 { return *cmp.Or(t.PerNodeQPS, new(float64)) }
	if len(a.NodeTypes) > 0 {
		slowest := slices.MinFunc(a.NodeTypes, func(x, y NodeType) int { return cmp.Compare(perNode(x), perNode(y)) })
		if a.Rate = slowest.Rate; slowest.Sizing != nil {
			a.NodesNeeded = &slowest.Sizing.NodesNeeded
		}
	}
	a.Verdict = verdict.Of(len(a.Violations) > 0, !a.Finished || !a.Confirmed || len(a.Mishaps) > 0)
}
