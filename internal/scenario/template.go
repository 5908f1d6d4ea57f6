package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podchurn/internal/input"
	"podchurn/internal/model"
)

// This file makes scenarios of the pods in users' manifests.

// manifest is any object with a spec. Its status is read loosely, since it is thrown away.
type manifest[Spec any] struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       Spec              `json:"spec"`
	Status     ignored           `json:"status"`
}

type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

func templateOf[Spec any](document input.Value, pick func(*manifest[Spec]) corev1.PodTemplateSpec) (corev1.PodTemplateSpec, error) {
	var m manifest[Spec]
	err := input.Decode(document, &m)
	return pick(&m), err
}

// heldPod is the pod of a workload, with its claim templates.
type heldPod struct {
	corev1.PodTemplateSpec
	claims []corev1.PersistentVolumeClaim
}

// extractPod returns the pod that a workload holds, or nil for any other kind.
func extractPod(document input.Value, kind schema.GroupKind) (pod *heldPod, err error) {
	if custom, isCustom := customResources[kind]; isCustom {
		pod, err = custom.read(document)
	} else {
		pod, err = readBuiltinKind(document, kind.Kind)
	}
	if err == nil && pod != nil && len(pod.Spec.Containers) == 0 {
		err = document.Nearest("spec").Errorf("the pod has no containers")
	}
	return pod, err
}

func readBuiltinKind(document input.Value, kind string) (_ *heldPod, err error) {
	var template corev1.PodTemplateSpec
	var claims []corev1.PersistentVolumeClaim
	switch kind {
	case "Pod":
		template, err = templateOf(document, func(m *manifest[corev1.PodSpec]) corev1.PodTemplateSpec {
			return corev1.PodTemplateSpec{ObjectMeta: m.Metadata, Spec: m.Spec}
		})
	case "PodTemplate":
		var m corev1.PodTemplate
		err = input.Decode(document, &m)
		template = m.Template
	case "ReplicationController":
		template, err = templateOf(document, func(m *manifest[corev1.ReplicationControllerSpec]) corev1.PodTemplateSpec {
			return *cmp.Or(m.Spec.Template, &corev1.PodTemplateSpec{})
		})
	case "Deployment":
		template, err = templateOf(document, func(m *manifest[appsv1.DeploymentSpec]) corev1.PodTemplateSpec { return m.Spec.Template })
	case "ReplicaSet":
		template, err = templateOf(document, func(m *manifest[appsv1.ReplicaSetSpec]) corev1.PodTemplateSpec { return m.Spec.Template })
	case "DaemonSet":
		template, err = templateOf(document, func(m *manifest[appsv1.DaemonSetSpec]) corev1.PodTemplateSpec { return m.Spec.Template })
	case "StatefulSet":
		template, err = templateOf(document, func(m *manifest[appsv1.StatefulSetSpec]) corev1.PodTemplateSpec {
			claims = m.Spec.VolumeClaimTemplates
			return m.Spec.Template
		})
	case "Job":
		template, err = templateOf(document, func(m *manifest[batchv1.JobSpec]) corev1.PodTemplateSpec { return m.Spec.Template })
	case "CronJob":
		template, err = templateOf(document, func(m *manifest[batchv1.CronJobSpec]) corev1.PodTemplateSpec {
			return m.Spec.JobTemplate.Spec.Template
		})
	default:
		return nil, nil
	}
	return &heldPod{PodTemplateSpec: template, claims: claims}, err
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (r *manifestReader) uniqueName(wanted string) string {
	base := fmt.Sprintf("%.*s", maxNameLength-4, notInName.ReplaceAllString(strings.ToLower(wanted), "-"))
	base = cmp.Or(strings.Trim(base, "-"), "template")
	name := base
	for r.lastNumber[name] > 0 {
		r.lastNumber[base]++
		name = fmt.Sprintf("%s-%d", base, r.lastNumber[base])
	}
	r.lastNumber[name] = 1
	return name
}

// generatedAnnotation matches what a cluster or a tool writes on a live object, such as its addresses, or a copy of it.
var generatedAnnotation = regexp.MustCompile(`^(` + strings.Join([]string{
	`kubectl\.kubernetes\.io/last-applied`,
	`kapp\.k14s\.io/`,
	`kubernetes\.io/(config\.|limit-ranger)`,
	`cni\.projectcalico\.org/(podIP|containerID)`,
	`k8s\.ovn\.org/pod-networks`,
	`k8s\.v1\.cni\.cncf\.io/networks?-status`,
	`openshift\.io/scc$`,
	`batch\.kubernetes\.io/`,
	`meta\.helm\.sh/`,
	`argocd\.argoproj\.io/`,
	`(pv|volume)\.kubernetes\.io/`,
	`volume\.beta\.kubernetes\.io/storage-provisioner`,
}, "|") + `)`)

func userAnnotations(annotations map[string]string) map[string]string {
	maps.DeleteFunc(annotations, func(key, _ string) bool { return generatedAnnotation.MatchString(key) })
	return annotations
}

// addTemplate makes a scenario of a template, without the fields that belong to one particular pod.
func (r *manifestReader) addTemplate(name string, pod *heldPod) error {
	template := &pod.PodTemplateSpec
	if len(template.Labels) > 0 {
		r.notes.Add(name, "its labels are dropped, so that no controller or Service selects the pods; add any that they need with --label")
	}
	spec := &template.Spec
	if spec.NodeName != "" && spec.Affinity != nil && slices.ContainsFunc(template.OwnerReferences, isDaemonSet) {
		spec.Affinity.NodeAffinity = nil
	}
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.NodeName = ""
	spec.Hostname = ""
	spec.Subdomain = ""
	spec.DeprecatedServiceAccount = ""
	spec.Priority = nil
	spec.PreemptionPolicy = nil
	spec.Overhead = nil
	spec.EphemeralContainers = nil
	if grace := spec.TerminationGracePeriodSeconds; grace != nil && *grace == 0 {
		*grace = 1
		r.notes.Add(name, "its grace period is raised from 0 to 1 s, since 0 is a forced delete")
	}
	if len(spec.SchedulingGates) > 0 {
		spec.SchedulingGates = nil
		r.notes.Add(name, "its scheduling gates are dropped, since nothing would lift them")
	}
	isToken := func(volume string) bool { return strings.HasPrefix(volume, "kube-api-access-") }
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return isToken(v.Name) })
	for _, c := range Containers(spec) {
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return isToken(m.Name) })
	}
	r.convertClaims(name, spec, pod.claims)
	r.Catalog = append(r.Catalog, &Scenario{
		Name: name, Annotations: userAnnotations(template.Annotations), Pod: *spec, fromTemplate: true,
		Expect: model.Expect{Containers: map[string]model.ContainerExpect{}},
	})
	return r.checkUsable(name, template)
}

func isDaemonSet(owner metav1.OwnerReference) bool { return owner.Kind == "DaemonSet" }

// convertClaims turns a workload's claim templates into ephemeral volumes, whose PVCs Kubernetes
// creates and deletes with each pod.
func (r *manifestReader) convertClaims(name string, spec *corev1.PodSpec, claims []corev1.PersistentVolumeClaim) {
	for i := range claims {
		claim := &corev1.PersistentVolumeClaimTemplate{ObjectMeta: claims[i].ObjectMeta, Spec: claims[i].Spec}
		spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		spec.Volumes = append(spec.Volumes, corev1.Volume{
			Name:         claim.Name,
			VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: claim}},
		})
	}
	for i := range spec.Volumes {
		switch volume := &spec.Volumes[i]; {
		case volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil:
		case r.CreateClaims:
			claim := volume.Ephemeral.VolumeClaimTemplate
			claim.ObjectMeta = metav1.ObjectMeta{Annotations: userAnnotations(claim.Annotations)}
			r.clearVolumeBinding(name, claim.Annotations, &claim.Spec)
			size := claim.Spec.Resources.Requests.Storage()
			r.notes.Add(name, fmt.Sprintf("each pod gets a PVC of %s for the volume %s, which may provision a paid disk", size, volume.Name))
		default:
			volume.VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
			r.notes.Add(name, "an emptyDir replaces the claim template "+volume.Name+"; --create-claims gives each pod its own PVC")
		}
	}
}

// clearVolumeBinding drops each way in which a claim asks for a volume that exists, whose data the run could destroy.
func (r *manifestReader) clearVolumeBinding(name string, annotations map[string]string, claim *corev1.PersistentVolumeClaimSpec) {
	// This annotation overrides the field.
	if class, ok := annotations[corev1.BetaStorageClassAnnotation]; ok {
		claim.StorageClassName = &class
		delete(annotations, corev1.BetaStorageClassAnnotation)
	}
	isStatic := claim.StorageClassName != nil && *claim.StorageClassName == ""
	if claim.VolumeName != "" || claim.Selector != nil || isStatic {
		r.notes.Add(name, "volumeName, selector and an empty storageClassName are left out of the claim, since they ask for a volume that exists")
	}
	claim.VolumeName = ""
	claim.Selector = nil
	if isStatic {
		claim.StorageClassName = nil
	}
}
