package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
)

// shortShare of the time is enough to name a resource: a load also has a start and a drain.
const shortShare = 0.25

// Bottleneck names what gave out on the nodes of a load that they could not take, or returns nil. A resource comes
// before a CRI call, since every call is slow on a node that lacks one.
func Bottleneck(s *result.Summary) *result.Bottleneck {
	return cmp.Or(ShortResource(s), slowestCall(s))
}

// ShortResource names the resource that the agents saw run short, or returns nil. Those that kill come first.
func ShortResource(s *result.Summary) *result.Bottleneck {
	for _, resource := range shortages {
		// A full /dev/shm slows nothing. It kills VMs, and only those that have their memory in it.
		if resource.name == result.GaveOutSharedMemory && (s.Environment.VM.Backing != room.SharedMemory || s.Pods.Anomalous == 0) {
			continue
		}
		for i := range s.NodeAgents {
			agent := &s.NodeAgents[i]
			if evidence := resource.evidence(&agent.Saturation); evidence != "" {
				return &result.Bottleneck{Name: resource.name, Evidence: "on " + agent.Node + ", " + evidence}
			}
		}
	}
	return nil
}

var shortages = []struct {
	name     string
	evidence func(*model.Saturation) string
}{
	{name: result.GaveOutHostOOM, evidence: func(s *model.Saturation) string {
		if s.OOMKills == 0 {
			return ""
		}
		return fmt.Sprintf("the kernel killed %d of the sandboxes' processes for memory", s.OOMKills)
	}},
	// A VM that finds it full is killed at once, and frees its part.
	{name: result.GaveOutSharedMemory, evidence: func(s *model.Saturation) string {
		return lasted(s.SharedMemory, s.Seconds, 0, fmt.Sprintf("under %.0f%% of it was free", 100*model.LowSharedMemory))
	}},
	// Reclaim takes CPU and I/O too.
	{name: result.GaveOutMemory, evidence: func(s *model.Saturation) string {
		return lasted(s.Memory, s.Seconds, shortShare, "tasks stalled on memory, or little was available,")
	}},
	{name: result.GaveOutCPU, evidence: func(s *model.Saturation) string {
		return lasted(s.CPU, s.Seconds, shortShare, fmt.Sprintf("the CPUs were over %.0f%% busy", 100*model.BusyCPU))
	}},
	{name: result.GaveOutIO, evidence: func(s *model.Saturation) string {
		return lasted(s.IO, s.Seconds, shortShare, "tasks stalled on I/O")
	}},
}

// lasted describes a state that held for more than a share of the time, or returns "".
func lasted(seconds, of, share float64, state string) string {
	if seconds <= share*of {
		return ""
	}
	return fmt.Sprintf("%s for %.0f of %.0f s", state, seconds, of)
}

// criCall is a stage that is the runtime's work. usual is how much it varies on an idle node: some include the
// kubelet's relist.
type criCall struct {
	name  string
	stage model.Latency
	usual time.Duration
}

var (
	startCalls = []criCall{
		{name: "RunPodSandbox", stage: model.SandboxLatency, usual: 500 * time.Millisecond},
		{name: "PullImage", stage: model.PullLatency, usual: 500 * time.Millisecond},
		{name: "CreateContainer and StartContainer", stage: model.LaunchLatency, usual: 500 * time.Millisecond},
		{name: "ListContainers and ContainerStatus", stage: model.StatusLag, usual: 2 * time.Second},
	}
	// wholeStart stands in for startCalls where no Events divide a start.
	wholeStart = criCall{name: "a call from RunPodSandbox to StartContainer", stage: model.StartLatency, usual: 2 * time.Second}
)

// growth is that of a stage, from its quickest pod to its 90th percentile.
type growth struct {
	criCall
	pods           int64
	quickest, slow time.Duration
}

func (c criCall) growthIn(s *result.Summary) growth {
	h, err := s.LatencyUnderTest(c.stage).Decode()
	if err != nil {
		return growth{criCall: c}
	}
	return growth{
		criCall:  c,
		pods:     h.TotalCount(),
		quickest: time.Duration(h.Min()).Round(10 * time.Millisecond),
		slow:     time.Duration(h.ValueAtPercentile(90)).Round(10 * time.Millisecond),
	}
}

func (g growth) beyondUsual() time.Duration { return g.slow - g.quickest - max(g.usual, g.quickest/2) }

// slowestCall names the call whose stage grew most.
func slowestCall(s *result.Summary) *result.Bottleneck {
	// The terminate latency would not do: it has grace periods in it, and the starts that deleted pods waited for.
	if w := s.Waits; w.NodeStops > w.Node/2 {
		const format = "of the %.0f s that pods waited for their nodes, stops took %.0f s, %s"
		evidence := fmt.Sprintf(format, w.Node, w.NodeStops, describeResources(s))
		return &result.Bottleneck{Name: "StopContainer and StopPodSandbox", Evidence: evidence}
	}
	stages := []growth{wholeStart.growthIn(s)}
	if !s.Stages.IsDistorted() && startCalls[0].growthIn(s).pods > 0 {
		stages = nil
		for _, call := range startCalls {
			stages = append(stages, call.growthIn(s))
		}
	}
	most := slices.MaxFunc(stages, func(a, b growth) int { return cmp.Compare(a.beyondUsual(), b.beyondUsual()) })
	if most.beyondUsual() <= 0 {
		return nil
	}
	evidence := fmt.Sprintf("the %s latency grew from %s to %s (p90), %s", most.stage, most.quickest, most.slow, describeResources(s))
	return &result.Bottleneck{Name: most.name, Evidence: evidence}
}

func describeResources(s *result.Summary) string {
	var all model.Saturation
	for i := range s.NodeAgents {
		all = all.Plus(s.NodeAgents[i].Saturation)
	}
	switch {
	case all.Seconds == 0:
		return "and --node-agent would show whether CPU, memory or I/O was short"
	case all.LacksStalls:
		return "while CPU and free memory were not short; the kernel has no pressure stall information for I/O"
	}
	return "while CPU, memory and I/O were not short"
}
