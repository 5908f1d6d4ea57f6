package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podchurn/internal/input"
)

// This file takes the pod out of a custom resource, as the resource's controller would make it.

// customResource is a kind that holds one pod.
type customResource struct {
	read func(document input.Value) (*heldPod, error)
	// note says what the controller would add.
	note string
}

const (
	sandboxExtensions = "extensions.agents.x-k8s.io"
	knativeServing    = "serving.knative.dev"
	withoutQueueProxy = "it runs without Knative's queue-proxy, and the kubelet runs its probes"
)

var customResources = map[schema.GroupKind]customResource{
	{Group: "agents.x-k8s.io", Kind: "Sandbox"}:         {read: readSandbox},
	{Group: sandboxExtensions, Kind: "SandboxTemplate"}: {read: readSandboxTemplate, note: "it runs without the template's NetworkPolicy"},
	{Group: knativeServing, Kind: "Service"}:            {read: readKnative, note: withoutQueueProxy},
	{Group: knativeServing, Kind: "Configuration"}:      {read: readKnative, note: withoutQueueProxy},
}

// readSandbox reads only the fields that make the pod, since the others change from version to version.
func readSandbox(document input.Value) (*heldPod, error) {
	pod := &heldPod{}
	return pod, cmp.Or(
		input.Decode(document.Get("spec", "podTemplate"), &pod.PodTemplateSpec),
		input.Decode(document.Get("spec", "volumeClaimTemplates"), &pod.claims),
	)
}

func readSandboxTemplate(document input.Value) (*heldPod, error) {
	pod, err := readSandbox(document)
	// A template's pods get no token unless they ask for one.
	pod.Spec.AutomountServiceAccountToken = cmp.Or(pod.Spec.AutomountServiceAccountToken, new(false))
	return pod, err
}

// knativeTemplate is the template of a Revision.
type knativeTemplate struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		corev1.PodSpec              `json:",inline"`
		TimeoutSeconds              int64   `json:"timeoutSeconds"`
		ContainerConcurrency        ignored `json:"containerConcurrency"`
		ResponseStartTimeoutSeconds ignored `json:"responseStartTimeoutSeconds"`
		IdleTimeoutSeconds          ignored `json:"idleTimeoutSeconds"`
	} `json:"spec"`
}

func readKnative(document input.Value) (*heldPod, error) {
	var template knativeTemplate
	if err := input.Decode(document.Get("spec", "template"), &template); err != nil {
		return nil, err
	}
	spec := template.Spec.PodSpec
	if timeout := template.Spec.TimeoutSeconds; timeout > 0 {
		spec.TerminationGracePeriodSeconds = &timeout
	}
	nameContainers(&spec, spec.Containers, "user-container")
	nameContainers(&spec, spec.InitContainers, "init-container")
	name, _ := document.Get("metadata", "name").Text()
	for i := range spec.Containers {
		c := &spec.Containers[i]
		if len(spec.Containers) == 1 || len(c.Ports) > 0 {
			setKnativePort(c)
		}
		c.Env = append(c.Env,
			corev1.EnvVar{Name: "K_SERVICE", Value: name},
			corev1.EnvVar{Name: "K_CONFIGURATION", Value: name},
			corev1.EnvVar{Name: "K_REVISION", Value: cmp.Or(template.Metadata.Name, name+"-00001")},
		)
	}
	return &heldPod{PodTemplateSpec: corev1.PodTemplateSpec{ObjectMeta: template.Metadata, Spec: spec}}, nil
}

// nameContainers names those that have no name. Where there are several, each gets a number.
func nameContainers(spec *corev1.PodSpec, containers []corev1.Container, base string) {
	isTaken := func(name string) bool {
		return slices.ContainsFunc(Containers(spec), func(c *corev1.Container) bool { return c.Name == name })
	}
	for i := range containers {
		if containers[i].Name != "" {
			continue
		}
		name := base
		if len(containers) > 1 {
			name = base + "-0"
		}
		for n := 1; isTaken(name); n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
		containers[i].Name = name
	}
}

// setKnativePort gives the serving container and its probes the port that a Revision may leave out.
func setKnativePort(c *corev1.Container) {
	const defaultPort = 8080
	if len(c.Ports) == 0 {
		c.Ports = []corev1.ContainerPort{{}}
	}
	port := cmp.Or(c.Ports[0].ContainerPort, defaultPort)
	c.Ports[0].ContainerPort = port
	c.Env = append(c.Env, corev1.EnvVar{Name: "PORT", Value: strconv.Itoa(int(port))})
	for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
		switch {
		case probe == nil || probe.Exec != nil:
		case probe.HTTPGet != nil:
			probe.HTTPGet.Port = cmp.Or(probe.HTTPGet.Port, intstr.FromInt32(port))
		case probe.GRPC != nil:
			probe.GRPC.Port = cmp.Or(probe.GRPC.Port, port)
		default:
			probe.TCPSocket = cmp.Or(probe.TCPSocket, &corev1.TCPSocketAction{})
			probe.TCPSocket.Port = cmp.Or(probe.TCPSocket.Port, intstr.FromInt32(port))
		}
	}
}

// findPodSpec returns the first part of a document that has a list of containers with an image.
func findPodSpec(value input.Value) (spec input.Value, found bool) {
	containers, _ := value.Get("containers").Items()
	if slices.ContainsFunc(containers, func(c input.Value) bool { return !c.Get("image").IsNull() }) {
		return value, true
	}
	children, _ := value.Items()
	fields, _ := value.Fields()
	for _, field := range fields {
		children = append(children, field.Value)
	}
	for _, child := range children {
		if spec, found := findPodSpec(child); found {
			return spec, true
		}
	}
	return input.Value{}, false
}
