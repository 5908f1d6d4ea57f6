package scenario

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
)

// The images of the Kubernetes e2e tests, which test clusters often cache or mirror.
const (
	DefaultImage     = "registry.k8s.io/e2e-test-images/busybox:1.37.0-1"
	DefaultGRPCImage = "registry.k8s.io/e2e-test-images/agnhost:2.56"
)

// grpcImage in a scenario stands for the image of --grpc-image.
const grpcImage = "$(grpc)"

// Options are what a run adds to every pod.
type Options struct {
	Image, GRPCImage string
	PullSecrets      []string
	ServiceAccount   string
	Labels           map[string]string
	// Annotations replace a pod's own, key by key.
	Annotations      map[string]string
	Requests, Limits corev1.ResourceList

	// RuntimeClass is empty for the default runtime.
	RuntimeClass string
	Nodes        []string
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	// User is the UID of containers that name none. Nil leaves it to OpenShift to assign one.
	User *int64
	// ObjectSuffix keeps the ConfigMaps and Secrets of scenarios apart from all others in the namespace.
	ObjectSuffix string
}

// OfVariant returns the options for the pods of a class of --versus.
func (o Options) OfVariant(variant string) Options {
	switch variant {
	case "":
	case model.NoRuntimeClass:
		// The annotations are for Kata. One that names a handler would make containerd pull the image for a guest.
		o.RuntimeClass = ""
		o.Annotations = nil
	default:
		o.RuntimeClass = variant
	}
	return o
}

// Build returns the scenario's pod, with no name yet.
func (s *Scenario) Build(o Options) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{model.ScenarioLabel: s.Name}},
		Spec:       *s.Pod.DeepCopy(),
	}
	maps.Copy(p.Labels, o.Labels)
	p.Annotations = WithMissing(maps.Clone(o.Annotations), s.Annotations)
	spec := &p.Spec
	for _, c := range Containers(spec) {
		if !s.fromTemplate {
			defaultContainer(spec, c, o)
		}
		c.Resources.Limits = WithMissing(c.Resources.Limits, o.Limits)
	}
	if !s.fromTemplate {
		defaultPod(spec)
	}
	s.renameObjectReferences(spec, o)
	for _, volume := range spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			claim := volume.Ephemeral.VolumeClaimTemplate
			claim.Labels = WithMissing(claim.Labels, map[string]string{model.RunLabel: o.Labels[model.RunLabel]})
		}
	}
	for _, secret := range o.PullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	spec.ServiceAccountName = cmp.Or(o.ServiceAccount, spec.ServiceAccountName)
	setScheduling(spec, o)
	return p
}

// WithMissing returns own, with the entries of defaults that it lacks.
func WithMissing[M ~map[K]V, K comparable, V any](own, defaults M) M {
	if len(defaults) == 0 {
		return own
	}
	merged := maps.Clone(defaults)
	maps.Copy(merged, own)
	return merged
}

func defaultPod(spec *corev1.PodSpec) {
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyNever)
	spec.TerminationGracePeriodSeconds = cmp.Or(spec.TerminationGracePeriodSeconds, new(int64(1)))
	spec.AutomountServiceAccountToken = cmp.Or(spec.AutomountServiceAccountToken, new(false))
	spec.EnableServiceLinks = cmp.Or(spec.EnableServiceLinks, new(false))
	spec.SecurityContext = cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	if spec.SecurityContext.SeccompProfile == nil {
		spec.SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
}

// defaultContainer fills in what the Pod Security level "restricted" asks for. It sets no
// limits: with Kata's runtime-rs a limit also sizes the VM.
func defaultContainer(spec *corev1.PodSpec, c *corev1.Container, o Options) {
	switch c.Image {
	case "":
		c.Image = o.Image
	case grpcImage:
		c.Image = o.GRPCImage
	}
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, corev1.PullIfNotPresent)
	c.Resources.Requests = WithMissing(WithMissing(c.Resources.Requests, o.Requests), corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("5m"), corev1.ResourceMemory: resource.MustParse("10Mi"),
	})

	user := runAsUser(spec, c)
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	security := c.SecurityContext
	if security.Privileged != nil && *security.Privileged {
		return
	}
	if user == nil {
		security.RunAsUser = o.User
	}
	if security.RunAsNonRoot == nil && !isRoot(user) {
		security.RunAsNonRoot = new(true)
	}
	security.AllowPrivilegeEscalation = cmp.Or(security.AllowPrivilegeEscalation, new(false))
	security.Capabilities = cmp.Or(security.Capabilities, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}})
}

func runAsUser(spec *corev1.PodSpec, c *corev1.Container) *int64 {
	if c.SecurityContext != nil && c.SecurityContext.RunAsUser != nil {
		return c.SecurityContext.RunAsUser
	}
	if spec.SecurityContext != nil {
		return spec.SecurityContext.RunAsUser
	}
	return nil
}

func isRoot(user *int64) bool { return user != nil && *user == 0 }

// setScheduling steers the pod by node affinity, never by nodeName, so that the scheduler stays in the path.
func setScheduling(spec *corev1.PodSpec, o Options) {
	spec.RuntimeClassName = nil
	if o.RuntimeClass != "" {
		spec.RuntimeClassName = &o.RuntimeClass
	}
	spec.NodeSelector = WithMissing(o.NodeSelector, spec.NodeSelector)
	spec.Tolerations = append(spec.Tolerations, o.Tolerations...)
	Pin(spec, o.Nodes)
}

// Pin adds a required node affinity for these nodes, if any are given, to the pod's own.
func Pin(spec *corev1.PodSpec, nodes []string) {
	requireNodeName(spec, corev1.NodeSelectorOpIn, nodes...)
}

// Avoid adds a required node affinity that excludes a node.
func Avoid(spec *corev1.PodSpec, node string) {
	requireNodeName(spec, corev1.NodeSelectorOpNotIn, node)
}

func requireNodeName(spec *corev1.PodSpec, operator corev1.NodeSelectorOperator, nodes ...string) {
	if len(nodes) == 0 {
		return
	}
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	own := []corev1.NodeSelectorTerm{{}}
	if required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		own = required.NodeSelectorTerms
	}
	// A field requirement takes one value, so each node needs its own copy of each term.
	var terms []corev1.NodeSelectorTerm
	for _, node := range nodes {
		for _, term := range own {
			term.MatchFields = append(slices.Clone(term.MatchFields), corev1.NodeSelectorRequirement{
				Key: metav1.ObjectNameField, Operator: operator, Values: []string{node},
			})
			terms = append(terms, term)
		}
	}
	spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
}
