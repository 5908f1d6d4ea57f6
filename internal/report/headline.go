package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/runtimes"
)

// runHeadline says in one line what was sent, what it ran on, and what was done to it.
func runHeadline(s *result.Summary) string {
	parts := []string{loadText(s) + prefixed(" on ", runtimeText(s))}
	if knowsCluster(s) || s.Simulated {
		parts = append(parts, sandboxText(s.Simulated, s.Sandbox))
	}
	for _, fault := range slices.Sorted(maps.Keys(s.Chaos.Faults)) {
		parts = append(parts, fmt.Sprintf("%s injected into %s", fault, plural(s.Chaos.Faults[fault].Injected, "pod")))
	}
	for _, daemon := range slices.Sorted(maps.Keys(s.Restarts)) {
		r := s.Restarts[daemon]
		parts = append(parts, fmt.Sprintf("%s of the %s", plural(int(r.Recovery.Count)+r.NotRecovered, "restart"), daemon))
	}
	if s.Interrupted {
		parts = append(parts, "interrupted")
	}
	return strings.Join(parts, "; ")
}

// knowsCluster is false for a stream that podchurn did not record, and for a recording of format 1.
func knowsCluster(s *result.Summary) bool {
	return s.Kind != model.Verify || s.Environment.Server != ""
}

func loadText(s *result.Summary) string {
	switch {
	case s.Repro != nil:
		return reproHeadline(s)
	case s.Explore != nil:
		return plural(s.Explore.Pods, "generated pod")
	case s.Kind == model.Verify && !s.Simulated:
		return "a saved stream of " + plural(s.Pods.Created, "pod")
	case s.Settings.AutoRate != nil && s.Rate.Requested == 0:
		return plural(s.Pods.Churned(), "pod") + " in the search for a rate,"
	case s.Kind == model.Churn && s.Settings.Shape != model.Shape{}:
		return fmt.Sprintf("%s, as %s,", plural(s.Pods.Churned(), "pod"), s.Settings.Shape)
	case s.Kind == model.Churn:
		return fmt.Sprintf("%s at %s of %s pods/s",
			plural(s.Pods.Created, "pod"), result.Number(s.Rate.Achieved), result.Number(s.Rate.Requested))
	}
	return plural(s.Pods.Created, "pod")
}

// runtimeText names the classes, and Kata's version where a node agent has read it: the run's own, or else one of
// an earlier run on the same class.
func runtimeText(s *result.Summary, earlier ...model.AgentReport) string {
	if !knowsCluster(s) {
		return ""
	}
	agents := s.NodeAgents
	if len(agents) == 0 {
		agents = earlier
	}
	var versions []string
	for i := range agents {
		for _, program := range agents[i].Versions {
			if version := runtimes.KataVersion(program); version != "" && !slices.Contains(versions, version) {
				versions = append(versions, version)
			}
		}
	}
	names := s.Environment.ClassNames()
	for i := range names {
		if names[i] == model.NoRuntimeClass {
			names[i] = "the default runtime"
		}
	}
	if len(versions) > 0 {
		names[0] += " (" + strings.Join(versions, " and ") + ")"
	}
	if s.Repro != nil || s.Explore != nil {
		return names[0]
	}
	return strings.Join(names, " against ")
}

func sandboxText(simulated bool, sandbox model.Sandbox) string {
	switch {
	case sandbox == model.NoSandbox:
		return "SIMULATED: kwok simulated the nodes, so no runtime was tested"
	case simulated:
		return "SIMULATED: no real cluster was tested"
	case sandbox == model.InVM:
		return "the pods ran in VMs"
	case sandbox == model.OnHost:
		return "the pods did NOT run in a VM"
	default:
		return "it is not known whether the pods ran in a VM"
	}
}
