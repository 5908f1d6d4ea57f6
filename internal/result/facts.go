package result

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

// Fact is a setting or a part of the environment, as text. Its value is empty where it is not known.
type Fact struct {
	Name, Value string
	// ShapesLoad says that runs which differ in it cannot be compared.
	ShapesLoad bool
}

// The names of the facts that other packages single out.
const (
	ContextFact      = "context"
	MaxInFlightFact  = "cap"
	RuntimeClassFact = "RuntimeClass"
)

// EnvironmentFacts lists an environment. Every environment gives the same names in the same order.
func EnvironmentFacts(e *model.Environment) []Fact {
	ofNodes := func(pick func(*room.Node) string) string {
		distinct := map[string]bool{}
		for i := range e.Nodes {
			distinct[pick(&e.Nodes[i])] = true
		}
		return strings.Join(slices.Sorted(maps.Keys(distinct)), ", ")
	}
	return []Fact{
		{Name: ContextFact, Value: e.Context},
		{Name: "server", Value: e.Server},
		{Name: "kubelet", Value: ofNodes(func(n *room.Node) string { return n.KubeletVersion })},
		{Name: "runtime", Value: ofNodes(func(n *room.Node) string { return n.RuntimeVersion })},
		{Name: "kernel", Value: ofNodes(func(n *room.Node) string { return n.KernelVersion })},
		{Name: "pod's kernel", Value: e.GuestKernel},
		{Name: "pod's VM", Value: textIfSet(e.VM.Memory, fmt.Sprintf("%d CPU, %d MiB", e.VM.CPUs, e.VM.Memory>>20))},
		{Name: RuntimeClassFact, Value: e.RuntimeClass},
		{Name: "handler", Value: e.Handler},
		{Name: "overhead", Value: textIfSet(!e.Overhead.IsZero(), e.Overhead.String())},
		{Name: "nodes", Value: textIfSet(len(e.Nodes), strconv.Itoa(len(e.Nodes)))},
		{Name: "node size", Value: ofNodes(func(n *room.Node) string { return n.Allocatable.String() })},
		{Name: "podchurn", Value: e.Podchurn},
	}
}

func textIfSet[T comparable](value T, text string) string {
	if value == *new(T) {
		return ""
	}
	return text
}

// Facts lists the settings and then the environment.
func (s *Summary) Facts() []Fact {
	set := &s.Settings
	var mix, faults, wear, allowed, thresholds []string
	for _, share := range set.Mix {
		mix = append(mix, fmt.Sprintf("%s %s%%", share.Scenario, Number(100*share.Share)))
	}
	slices.Sort(mix)
	for _, rule := range slices.Sorted(maps.Keys(set.Allow)) {
		allowed = append(allowed, fmt.Sprintf("%s up to %s%%", rule, Number(100*set.Allow[rule])))
	}
	for _, fault := range slices.Sorted(maps.Keys(set.Chaos)) {
		if set.Chaos[fault] == 0 {
			faults = append(faults, string(fault)+" where a scenario has it")
			continue
		}
		stage := textIfSet(set.ChaosStages[fault], " while "+string(set.ChaosStages[fault]))
		faults = append(faults, fmt.Sprintf("%s %s%%%s", fault, Number(100*set.Chaos[fault]), stage))
	}
	for _, daemon := range slices.Sorted(maps.Keys(set.RestartEvery)) {
		faults = append(faults, fmt.Sprintf("a restart of the %s every %s", daemon, set.RestartEvery[daemon]))
	}
	for _, action := range slices.Sorted(maps.Keys(set.Wear)) {
		wear = append(wear, fmt.Sprintf("%s %s/s", action, Number(set.Wear[action])))
	}
	if set.BackgroundLoad != "" {
		wear = append(wear, string(set.BackgroundLoad)+" load")
	}
	for _, threshold := range s.Thresholds {
		thresholds = append(thresholds, threshold.Threshold)
	}
	deletes := cmp.Or(set.DeleteAfter, "aimed")
	if set.Keep != nil {
		deletes += fmt.Sprintf(", with %s%% kept", Number(100**set.Keep))
	}
	rate := textIfSet(s.Rate.Requested, Number(s.Rate.Requested)+" pods/s")
	shape := set.Shape.String()
	chosenRate := ""
	if set.AutoRate != nil {
		// Nights of --qps auto are one load, whatever each has chosen.
		chosenRate = rate
		rate = "auto"
		shape = textIfSet(set.Shape, set.Shape.WithStream("a stream"))
	}
	return append([]Fact{
		{Name: "kind", Value: string(s.Kind) + textIfSet(s.Simulated, ", simulated"), ShapesLoad: true},
		{Name: "rate", Value: rate, ShapesLoad: true},
		{Name: "chosen rate", Value: chosenRate},
		{Name: "shape", Value: shape, ShapesLoad: true},
		{Name: "mix", Value: strings.Join(mix, ", "), ShapesLoad: true},
		{Name: "deletes", Value: textIfSet(s.Kind == model.Churn, deletes), ShapesLoad: true},
		{Name: "versus", Value: strings.Join(s.Environment.ClassNames()[1:], ", "), ShapesLoad: true},
		{Name: "chaos", Value: strings.Join(faults, ", "), ShapesLoad: true},
		{Name: "wear", Value: strings.Join(wear, ", "), ShapesLoad: true},
		{Name: "duration", Value: textIfSet(set.Duration, set.Duration.String())},
		{Name: "count", Value: textIfSet(set.Count, strconv.Itoa(set.Count))},
		{Name: MaxInFlightFact, Value: textIfSet(set.MaxInFlight, strconv.Itoa(set.MaxInFlight))},
		{Name: "image", Value: set.Image},
		{Name: "annotations", Value: strings.Join(set.Annotations, ", ")},
		{Name: "time-outs", Value: textIfSet(set.StartTimeout, fmt.Sprintf("start %s, delete %s", set.StartTimeout, set.DeleteTimeout))},
		{Name: "allowed", Value: strings.Join(allowed, ", ")},
		{Name: "thresholds", Value: strings.Join(thresholds, ", ")},
		{Name: "sandbox", Value: string(s.Sandbox)},
		VersionsFact(s.NodeAgents),
	}, EnvironmentFacts(&s.Environment)...)
}

// VersionsFact lists what the programs on the nodes say of themselves.
func VersionsFact(agents []model.AgentReport) Fact {
	var all model.AgentReport
	for i := range agents {
		all.AddVersions(agents[i].Versions)
	}
	return Fact{Name: "node programs", Value: strings.Join(slices.Sorted(slices.Values(all.Versions)), "; ")}
}
