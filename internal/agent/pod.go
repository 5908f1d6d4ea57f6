package agent

import (
	"embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

//go:embed script/*.sh
var scriptFiles embed.FS

// script has the files that only define functions before the one that calls them.
var script = func() string {
	var text []byte
	for _, name := range []string{"base", "watch", "census", "usage", "footprint", "evidence", "chaos", "restart", "main"} {
		part, _ := scriptFiles.ReadFile("script/" + name + ".sh") // They are embedded.
		text = append(text, part...)
	}
	return string(text)
}()

// Container is the name of an agent's one container.
const Container = "agent"

// command runs one operation of the agent's script, which is in the environment so that it is sent only once.
func command(operation string, args ...string) []string {
	return append([]string{"sh", "-c", `eval "$SCRIPT"`, "podchurn-agent", operation}, args...)
}

func variables(host, state string, idle time.Duration) map[string]string {
	env := layoutVariables()
	env["SCRIPT"] = script
	env["HOST"] = host
	env["STATE"] = state
	env["IDLE"] = strconv.Itoa(int(idle.Seconds()))
	return env
}

// cpuRequest is more than the agent uses. The request sets its CPU weight, and with less of it a census
// times out on a node whose VMs are busy.
func cpuRequest(limits corev1.ResourceList) resource.Quantity {
	request := resource.MustParse("50m")
	if limit, isLimited := limits[corev1.ResourceCPU]; isLimited && limit.Cmp(request) < 0 {
		return limit
	}
	return request
}

// Pod returns a node's agent, with no name. It ends when it has not been called for idle.
func Pod(node string, o scenario.Options, idle time.Duration) *corev1.Pod {
	const host, state = "/host", "/state"
	container := corev1.Container{
		Name: Container, Image: o.Image, ImagePullPolicy: corev1.PullIfNotPresent, Command: command("watch"),
		SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), ReadOnlyRootFilesystem: new(true)},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: cpuRequest(o.Limits), corev1.ResourceMemory: resource.MustParse("10Mi")},
			Limits:   o.Limits,
		},
		VolumeMounts: []corev1.VolumeMount{
			// Without the propagation, the agent would hold on to every mount that the node had at its start.
			{Name: "host", MountPath: host, ReadOnly: true, MountPropagation: new(corev1.MountPropagationHostToContainer)},
			{Name: "state", MountPath: state},
		},
	}
	env := variables(host, state, idle)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		// The kubelet expands $(NAME), and turns $$ into $.
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(env[name], "$", "$$")})
	}
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(o.Labels, labels.Set{model.AgentLabel: "true", model.HelperLabel: "true"})},
		Spec: corev1.PodSpec{
			// Kata's CI webhook gives no RuntimeClass to a pod on the host's network.
			NodeName: node, HostPID: true, HostNetwork: true, Containers: []corev1.Container{container},
			// On SIGTERM it continues what it has frozen, and then exits at once.
			RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(10)),
			ServiceAccountName: o.ServiceAccount, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			// A node in trouble is when it is needed most.
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Volumes: []corev1.Volume{
				{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}},
				{Name: "state", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}},
			},
		},
	}
	for _, secret := range o.PullSecrets {
		p.Spec.ImagePullSecrets = append(p.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	return p
}
