package scenario

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podchurn/internal/model"
)

// This file has the pods that flags ask for, and that are in no catalogue.

// forever is the longest sleep that busybox takes.
const forever = "2147483647"

// Job returns the scenario of a pod that works for length and then succeeds.
func Job(length, startTimeout time.Duration) *Scenario {
	s := sleeper("job", strconv.FormatFloat(length.Seconds(), 'f', -1, 64), model.Exit{0})
	s.Expect.Phase = corev1.PodSucceeded
	s.Expect.Within = model.Duration(length + startTimeout)
	return s
}

// Resident returns the scenario of a pod that stays until it is deleted.
func Resident() *Scenario { return sleeper("resident", forever, model.Exit{}) }

func sleeper(name, seconds string, exit model.Exit) *Scenario {
	return &Scenario{
		Name:   name,
		Pod:    corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Command: []string{"sleep", seconds}}}},
		Expect: model.Expect{Containers: map[string]model.ContainerExpect{"main": {Exit: &exit}}},
	}
}

// Background returns the scenario of a pod that stays beside the pods of another, on the same nodes. Its
// probe shows a guest that hangs, with thresholds high enough that a busy node does not fail it.
func Background(beside *Scenario) *Scenario {
	const port = 8080
	s := &Scenario{Name: model.BackgroundScenario, Pod: corev1.PodSpec{
		Containers: []corev1.Container{{
			Name:    "main",
			Command: []string{"sh", "-c", "mkdir /tmp/www && echo ok >/tmp/www/up && exec httpd -f -h /tmp/www -p " + strconv.Itoa(port)},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/up", Port: intstr.FromInt32(port)}},
				PeriodSeconds: 5, TimeoutSeconds: 5, FailureThreshold: 4,
			},
		}},
	}}
	s.copyPlacement(beside)
	s.Expect.Containers = map[string]model.ContainerExpect{"main": {Exit: &model.Exit{}, Ready: &model.Readiness{Becomes: true}}}
	return s
}

// copyPlacement lets the pod be scheduled on the nodes of another, and pull from its registry.
func (s *Scenario) copyPlacement(other *Scenario) {
	s.Pod.NodeSelector = other.Pod.NodeSelector
	s.Pod.Tolerations = other.Pod.Tolerations
	s.Pod.ImagePullSecrets = other.Pod.ImagePullSecrets
	if affinity := other.Pod.Affinity; affinity != nil {
		s.Pod.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
}
