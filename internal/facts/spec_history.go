package facts

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// SpecHistory is what containers of one spec have done in this run, in any pod.
type SpecHistory struct {
	Started bool
	// Initialised is true once an init container has succeeded, or a sidecar has passed its startup probe.
	Initialised bool
	// OwnExits has the codes that they exited with when nothing was stopping them.
	OwnExits []int32

	// stops counts the terminations that the kubelet may have caused, where the exit code on SIGTERM is not known.
	stops int
	// stopsWith counts those by suspect code.
	stopsWith map[int32]int
}

type specKey struct{ scenario, container, image, command string }

// maxSpecs bounds the memory of a stream in which every pod is different.
const maxSpecs = 10_000

func (r *Run) historyOf(p *Pod, spec *corev1.Container) *SpecHistory {
	key := specKey{scenario: p.Scenario, container: spec.Name}
	if p.Scenario == "" {
		key.image = spec.Image
		key.command = strings.Join(slices.Concat(spec.Command, spec.Args), " ")
	}
	if history := r.specs[key]; history != nil {
		return history
	}
	tried := slices.Contains(r.Config.Tried, p.Scenario)
	history := &SpecHistory{Started: tried, Initialised: tried}
	if len(r.specs) < maxSpecs {
		r.specs[key] = history
	}
	return history
}
