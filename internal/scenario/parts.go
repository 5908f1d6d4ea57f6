package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// Part is something that a scenario's pod could do without.
type Part struct {
	// Name is such as "the container proxy".
	Name   string
	remove func(*Scenario)
}

// Parts lists those that no expectation plainly rests on. Limits and security settings are never among them,
// since they keep the pod from harming its node.
func (s *Scenario) Parts() (parts []Part) {
	containers := Containers(&s.Pod)
	checksItself := false
	for _, c := range slices.Backward(containers) {
		expect := s.Expect.Containers[c.Name]
		checksItself = checksItself || expect.Report != "" || expect.ExitOnFailedCheck != nil || expect.FailsToStart
		if len(containers) > 1 {
			parts = append(parts, Part{"the container " + c.Name, func(s *Scenario) { s.removeContainer(c.Name) }})
		}
		testsHandlers := expect.Ready != nil || expect.Restarts != nil || expect.Exit.Has(killCode) || s.Expect.NeedsEvents()
		if !testsHandlers {
			parts = append(parts, handlersOf(c)...)
		}
	}
	for _, volume := range s.Pod.Volumes {
		// What a user's program writes would go to the node's disk, with no bound.
		isReadOnly := volume.ConfigMap != nil || volume.Secret != nil || volume.Projected != nil || volume.DownwardAPI != nil
		if !checksItself && (isReadOnly || !s.IsUsers()) {
			parts = append(parts, Part{"the volume " + volume.Name, func(s *Scenario) { s.removeVolume(volume.Name) }})
		}
	}
	if len(s.Expect.Actions) > 0 {
		parts = append(parts, Part{"the actions", func(s *Scenario) { s.Expect.Actions = nil }})
	}
	return parts
}

const killCode = 137

func handlersOf(c *corev1.Container) (parts []Part) {
	add := func(isSet bool, what string, remove func(*corev1.Container)) {
		if !isSet {
			return
		}
		parts = append(parts, Part{fmt.Sprintf("the %s of %s", what, c.Name), func(s *Scenario) {
			for _, own := range Containers(&s.Pod) {
				if own.Name == c.Name {
					remove(own)
				}
			}
		}})
	}
	hooks := cmp.Or(c.Lifecycle, &corev1.Lifecycle{})
	add(c.ReadinessProbe != nil, "readiness probe", func(c *corev1.Container) { c.ReadinessProbe = nil })
	add(c.LivenessProbe != nil, "liveness probe", func(c *corev1.Container) { c.LivenessProbe = nil })
	add(c.StartupProbe != nil, "startup probe", func(c *corev1.Container) { c.StartupProbe = nil })
	add(hooks.PostStart != nil, "postStart hook", func(c *corev1.Container) { c.Lifecycle.PostStart = nil })
	add(hooks.PreStop != nil, "preStop hook", func(c *corev1.Container) { c.Lifecycle.PreStop = nil })
	return parts
}

// Without returns a copy that lacks these parts. It returns nil if that leaves no regular container.
func (s *Scenario) Without(parts []Part) *Scenario {
	smaller := *s
	smaller.Pod = *s.Pod.DeepCopy()
	smaller.Expect.Containers = maps.Clone(s.Expect.Containers)
	smaller.Expect.Actions = slices.Clone(s.Expect.Actions)
	for _, part := range parts {
		part.remove(&smaller)
	}
	if len(smaller.Pod.Containers) == 0 {
		return nil
	}
	return &smaller
}

func (s *Scenario) removeContainer(name string) {
	isNamed := func(c corev1.Container) bool { return c.Name == name }
	s.Pod.InitContainers = slices.DeleteFunc(s.Pod.InitContainers, isNamed)
	s.Pod.Containers = slices.DeleteFunc(s.Pod.Containers, isNamed)
	delete(s.Expect.Containers, name)
	s.Expect.Actions = slices.DeleteFunc(s.Expect.Actions, func(a model.Action) bool { return a.Container == name })
	// That container may have decided it.
	s.Expect.Phase = ""
}

func (s *Scenario) removeVolume(name string) {
	s.Pod.Volumes = slices.DeleteFunc(s.Pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })
	for _, c := range Containers(&s.Pod) {
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == name })
		c.VolumeDevices = slices.DeleteFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == name })
	}
}
