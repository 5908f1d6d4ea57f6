// Package scenario says what a pod does, when it is deleted, and what must be seen of it.
// Built-in scenarios are embedded files in the format that users write.
package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/model"
)

// FormatVersion is the newest scenario format that this build reads. It only adds keys to the first.
const FormatVersion = 3

// Scenario is one document of a scenario file. docs/reference/scenarios.md describes each key.
type Scenario struct {
	Version     int    `json:"version,omitempty"`
	Name        string `json:"name"`
	Group       string `json:"group,omitempty"`
	Description string `json:"description,omitempty"`
	// Upstream names the Kubernetes e2e test that the scenario stands for.
	Upstream string `json:"upstream,omitempty"`
	// AlsoAsSidecar adds the scenario NAME-sidecar, in which the container is a sidecar.
	AlsoAsSidecar bool   `json:"alsoAsSidecar,omitempty"`
	MinKubelet    string `json:"minKubelet,omitempty"`
	// FeatureGates must not be turned off in the kubelet.
	FeatureGates []string `json:"featureGates,omitempty"`
	// MinCPUs is what each node must have, and MinLogSize what its kubelet must keep of a log before it rotates it.
	MinCPUs    int64              `json:"minCPUs,omitempty"`
	MinLogSize *resource.Quantity `json:"minLogSize,omitempty"`
	// MaxLogSize is the size by which its kubelet must be known to rotate a log.
	MaxLogSize *resource.Quantity `json:"maxLogSize,omitempty"`
	// ConfigMaps and Secrets are created for the run, by name.
	ConfigMaps  map[string]Data   `json:"configMaps,omitempty"`
	Secrets     map[string]Data   `json:"secrets,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Pod         corev1.PodSpec    `json:"pod"`
	Delete      Delete            `json:"delete,omitzero"`
	// Chaos is a fault that each pod gets.
	Chaos model.FaultPlan `json:"chaos,omitzero"`
	// Tries is how many pods a check sends, for a finding that not every pod shows.
	Tries  int          `json:"tries,omitempty"`
	Expect model.Expect `json:"expect,omitzero"`

	// fromTemplate pods are the user's own, and get none of a scenario's defaults.
	fromTemplate bool
	// fromFile scenarios are from --scenario-file.
	fromFile bool
}

// GeneratedGroup has the scenarios of podchurn explore.
const GeneratedGroup = "generated"

// Delete is when and how a scenario's pods are deleted.
type Delete struct {
	// After is a plain delay from the create, in place of deletes that are timed by the start latency.
	After *Range `json:"after,omitempty"`
	// At is one moment in the pod's life. A check uses it too.
	At *model.DeletePlan `json:"at,omitempty"`
	// Keep is the share of pods that are not deleted until their expectations are decided.
	Keep float64 `json:"keep,omitempty"`
	// GraceSeconds replaces the pod's own grace period.
	GraceSeconds *int64 `json:"graceSeconds,omitempty"`
	// EarlyGraceSeconds replaces it for a pod that has not met its expectations yet.
	EarlyGraceSeconds *int64 `json:"earlyGraceSeconds,omitempty"`
}

// Grace is the grace period that a delete is sent with, or nil for the pod's own.
func (d *Delete) Grace(isEarly bool) *int64 {
	if isEarly {
		return cmp.Or(d.EarlyGraceSeconds, d.GraceSeconds)
	}
	return d.GraceSeconds
}

// Range is a span of delays, written "0s..2s", or "2s" for exactly that.
type Range struct{ Min, Max time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Range) UnmarshalText(text []byte) error {
	low, high, isSpan := strings.Cut(string(text), "..")
	if !isSpan {
		high = low
	}
	var from, to model.Duration
	if from.UnmarshalText([]byte(low)) != nil || to.UnmarshalText([]byte(high)) != nil || to < from || time.Duration(to) > 24*time.Hour {
		return fmt.Errorf("%q is not a delay such as 2s, or a rising range such as 0s..2s, of at most 24h", text)
	}
	*r = Range{Min: time.Duration(from), Max: time.Duration(to)}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (r Range) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

func (r Range) String() string {
	return model.Duration(r.Min).String() + ".." + model.Duration(r.Max).String()
}

// Containers returns pointers to the init containers and then the regular ones.
func Containers(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for i := range spec.InitContainers {
		all = append(all, &spec.InitContainers[i])
	}
	for i := range spec.Containers {
		all = append(all, &spec.Containers[i])
	}
	return all
}

func (s *Scenario) anyContainer(test func(*corev1.Container) bool) bool {
	return slices.ContainsFunc(Containers(&s.Pod), test)
}

// IsTemplate reports whether the scenario is a user's own pod, from --pod-template.
func (s *Scenario) IsTemplate() bool { return s.fromTemplate }

// IsUsers reports whether a user wrote the pod, so that it may hold secrets.
func (s *Scenario) IsUsers() bool { return s.fromTemplate || s.fromFile }

// IsGenerated reports whether this process has generated the scenario.
func (s *Scenario) IsGenerated() bool { return s.Group == GeneratedGroup && !s.IsUsers() }

// NeedsGRPC reports whether the scenario uses the image of --grpc-image.
func (s *Scenario) NeedsGRPC() bool {
	return s.anyContainer(func(c *corev1.Container) bool { return c.Image == grpcImage })
}

// Handlers returns what a container's probes and hooks do. Each shares its action with the container.
func Handlers(c *corev1.Container) (all []corev1.ProbeHandler) {
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
		if probe != nil {
			all = append(all, probe.ProbeHandler)
		}
	}
	hooks := cmp.Or(c.Lifecycle, &corev1.Lifecycle{})
	for _, hook := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
		if hook != nil {
			all = append(all, corev1.ProbeHandler{Exec: hook.Exec, HTTPGet: hook.HTTPGet})
		}
	}
	return all
}

// RunsCommands reports whether the kubelet is to run a command in the container, for a probe or a hook.
func RunsCommands(c *corev1.Container) bool {
	return slices.ContainsFunc(Handlers(c), func(h corev1.ProbeHandler) bool { return h.Exec != nil })
}

// HasExecHook reports whether any container has an exec probe or hook.
func (s *Scenario) HasExecHook() bool { return s.anyContainer(RunsCommands) }

// SizesItself reports whether a container names its own requests or limits.
func (s *Scenario) SizesItself() bool {
	return s.anyContainer(func(c *corev1.Container) bool { return len(c.Resources.Requests)+len(c.Resources.Limits) > 0 })
}

// NeedsRoot reports whether a container asks to run as root.
func (s *Scenario) NeedsRoot() bool {
	return s.anyContainer(func(c *corev1.Container) bool { return isRoot(runAsUser(&s.Pod, c)) })
}

// OldestKubelet is the first kubelet version that can run the scenario, or nil for any.
func (s *Scenario) OldestKubelet() *version.Version {
	oldest, _ := version.ParseGeneric(s.MinKubelet) // Checked on loading; empty gives nil.
	sidecars := version.MajorMinor(1, 29)
	if s.anyContainer(model.IsSidecar) && (oldest == nil || oldest.LessThan(sidecars)) {
		return sidecars
	}
	return oldest
}

// MayRunOn is false for a pod that is known to end by itself.
func (s *Scenario) MayRunOn() bool { return !model.IsTerminal(s.Expect.Phase) }
