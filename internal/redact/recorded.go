package redact

import (
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Recorded returns what a recording keeps of any pod: its status, and the fields that the rules read.
// That holds for podchurn's own pods too, since a webhook can put credentials in them.
func Recorded(p *corev1.Pod) *corev1.Pod {
	if p == nil {
		return nil
	}
	labels := maps.Clone(p.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return !isOwnKey(key) })
	recorded := &corev1.Pod{
		TypeMeta: p.TypeMeta,
		ObjectMeta: metav1.ObjectMeta{
			Name:                       p.Name,
			Namespace:                  p.Namespace,
			UID:                        p.UID,
			ResourceVersion:            p.ResourceVersion,
			CreationTimestamp:          p.CreationTimestamp,
			DeletionTimestamp:          p.DeletionTimestamp,
			DeletionGracePeriodSeconds: p.DeletionGracePeriodSeconds,
			Finalizers:                 p.Finalizers,
			Labels:                     labels,
		},
		Spec: corev1.PodSpec{
			NodeName:                      p.Spec.NodeName,
			RuntimeClassName:              p.Spec.RuntimeClassName,
			RestartPolicy:                 p.Spec.RestartPolicy,
			TerminationGracePeriodSeconds: p.Spec.TerminationGracePeriodSeconds,
			ActiveDeadlineSeconds:         p.Spec.ActiveDeadlineSeconds,
			HostNetwork:                   p.Spec.HostNetwork,
		},
		Status: p.Status,
	}
	spec := &recorded.Spec
	if p.Spec.Resources != nil {
		spec.Resources = new(requestsAndLimits(p.Spec.Resources))
	}
	for i := range p.Spec.InitContainers {
		spec.InitContainers = append(spec.InitContainers, recordedContainer(&p.Spec.InitContainers[i]))
	}
	for i := range p.Spec.Containers {
		spec.Containers = append(spec.Containers, recordedContainer(&p.Spec.Containers[i]))
	}
	for i := range p.Spec.EphemeralContainers {
		container := recordedContainer((*corev1.Container)(&p.Spec.EphemeralContainers[i].EphemeralContainerCommon))
		spec.EphemeralContainers = append(spec.EphemeralContainers, corev1.EphemeralContainer{
			EphemeralContainerCommon: corev1.EphemeralContainerCommon(container),
		})
	}
	return recorded
}

func recordedContainer(c *corev1.Container) corev1.Container {
	recorded := corev1.Container{
		Name:               c.Name,
		Image:              validImage(c.Image),
		Resources:          requestsAndLimits(&c.Resources),
		ResizePolicy:       c.ResizePolicy,
		RestartPolicy:      c.RestartPolicy,
		RestartPolicyRules: c.RestartPolicyRules,
		StartupProbe:       recordedProbe(c.StartupProbe),
		ReadinessProbe:     recordedProbe(c.ReadinessProbe),
		LivenessProbe:      recordedProbe(c.LivenessProbe),
	}
	if c.Lifecycle != nil {
		recorded.Lifecycle = &corev1.Lifecycle{
			PostStart: emptyIfSet(c.Lifecycle.PostStart),
			PreStop:   emptyIfSet(c.Lifecycle.PreStop),
		}
	}
	return recorded
}

// emptyIfSet keeps only that a field is there.
func emptyIfSet[T any](field *T) *T {
	if field == nil {
		return nil
	}
	return new(T)
}

func requestsAndLimits(resources *corev1.ResourceRequirements) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: resources.Requests, Limits: resources.Limits}
}

func isOwnKey(key string) bool { return strings.HasPrefix(key, "podchurn/") }

var imageReference = regexp.MustCompile(`^([\w.-]+:\d+/)?[\w./-]*(:[\w.-]+)?(@sha\d+:[0-9a-f]+)?$`)

// validImage withholds what is not an image reference, such as a URL with a password.
func validImage(image string) string {
	if imageReference.MatchString(image) {
		return image
	}
	return Mark
}

func recordedProbe(probe *corev1.Probe) *corev1.Probe {
	if probe == nil {
		return nil
	}
	return &corev1.Probe{TerminationGracePeriodSeconds: probe.TerminationGracePeriodSeconds}
}
