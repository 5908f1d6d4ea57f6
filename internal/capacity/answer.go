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

// Answer is size.json. With several node types, its Rate, Wave and NodesNeeded are those of the type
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
	Wave *WaveSize `json:"wave,omitempty"`
	// NodesNeeded is nil with no target, or where the measurements cannot answer it.
	NodesNeeded *int       `json:"nodesNeeded"`
	NodeTypes   []NodeType `json:"nodeTypes"`
	Steps       []Step     `json:"steps"`
	// NodeAgents adds up all steps.
	NodeAgents []model.AgentReport `json:"nodeAgents,omitempty"`

	// Violations are the rules that failed any step.
	Violations []string `json:"violations,omitempty"`
	RunErrors  []string `json:"mishaps,omitempty"`
	// OutOfReach says what the stored measurements lack for the target.
	OutOfReach []string `json:"outOfReach,omitempty"`
	Notes      []string `json:"notes,omitempty"`
	// PerPod is what the measured pod takes, overhead included. QuotaRoom is zero under no quota.
	PerPod      room.Resources    `json:"perPod,omitzero"`
	QuotaRoom   int               `json:"quotaRoom,omitempty"`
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
	Wave *WaveSize `json:"wave,omitempty"`
	// Unevenness names the nodes that got too few of the last confirmed step's pods.
	Unevenness []string `json:"unevenness,omitempty"`
	Density    *Density `json:"density,omitempty"`
	Sizing     *Sizing  `json:"sizing,omitempty"`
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
		for _, other := range a.OtherNames() {
			if room.IsExtended(other) {
				name += fmt.Sprintf(", %d %s", a.Other[other], other)
			}
		}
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
	a.Rate, a.Wave, a.NodesNeeded = Rate{Outcome: unfinished}, nil, nil
	if len(a.NodeTypes) > 0 {
		slowest := slices.MinFunc(a.NodeTypes, func(x, y NodeType) int { return cmp.Compare(x.perNode(), y.perNode()) })
		if a.Rate, a.Wave = slowest.Rate, slowest.Wave; slowest.Sizing != nil {
			a.NodesNeeded = &slowest.Sizing.NodesNeeded
		}
	}
	isConfirmed := len(a.NodeTypes) > 0 && !slices.ContainsFunc(a.NodeTypes, func(t NodeType) bool { return !t.isConfirmed() })
	a.Verdict = verdict.Of(len(a.Violations) > 0, !a.Finished || !isConfirmed || len(a.RunErrors)+len(a.OutOfReach) > 0)
}

func (t *NodeType) isConfirmed() bool {
	return (t.Confirmed || t.LimitedBy == NotMeasured) && (t.Wave == nil || t.Wave.Confirmed)
}

// perNode is the rate, or where none was measured, the wave.
func (t *NodeType) perNode() float64 {
	return *cmp.Or(t.PerNodeQPS, cmp.Or(t.Wave, &WaveSize{}).PerNode, new(float64))
}
