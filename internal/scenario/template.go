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

	"podchurn/internal/input"
	"podchurn/internal/model"
)

// Templates are users' own pods, as scenarios.
type Templates struct {
	Catalog Catalog
	// Notes say what was changed so that the pods are safe to churn.
	Notes []string
}

// ReadTemplates takes the pods out of manifests, and passes over objects that hold none.
// exits gives the known outcomes, by container name.
func ReadTemplates(paths []string, exits map[string]model.Exit) (*Templates, error) {
	templates := &Templates{}
	for _, path := range paths {
		documents, err := input.ReadFile(path)
		if err != nil {
			return nil, err
		}
		before := len(templates.Catalog)
		if err := templates.addAll(documents); err != nil {
			return nil, err
		}
		if len(templates.Catalog) == before {
			return nil, fmt.Errorf("%s holds no Pod, Deployment, Job, CronJob, StatefulSet or DaemonSet", path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(exits)) {
		if err := templates.expectExit(name, exits[name]); err != nil {
			return nil, err
		}
	}
	return templates, nil
}

func (t *Templates) expectExit(container string, exit model.Exit) error {
	var all []string
	for _, s := range t.Catalog {
		all = append(all, s.containerNames()...)
		if slices.Contains(s.containerNames(), container) {
			s.Expect.Containers[container] = model.ContainerExpect{Exit: &exit}
		}
	}
	if !slices.Contains(all, container) {
		return fmt.Errorf("--expect-exit names the container %q, but the templates have: %s", container, strings.Join(all, ", "))
	}
	return nil
}

func (t *Templates) addAll(documents []input.Value) (err error) {
	for i := 0; err == nil && i < len(documents); i++ {
		if items, isList := documents[i].Items(); isList {
			err = t.addAll(items)
		} else if items, isList := documents[i].Get("items").Items(); isList {
			err = t.addAll(items)
		} else {
			err = t.add(documents[i])
		}
	}
	return err
}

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

func (t *Templates) add(document input.Value) error {
	var template corev1.PodTemplateSpec
	var claims []corev1.PersistentVolumeClaim
	var err error
	switch kind, _ := document.Get("kind").Text(); kind {
	case "":
		return document.Errorf("this has no kind, so it is not a Kubernetes manifest; for a scenario, use --scenario-file")
	case "Pod":
		template, err = templateOf(document, func(m *manifest[corev1.PodSpec]) corev1.PodTemplateSpec {
			return corev1.PodTemplateSpec{ObjectMeta: m.Metadata, Spec: m.Spec}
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
		t.Notes = append(t.Notes, fmt.Sprintf("%s: passed over a %s, which holds no pod", document.Place(), kind))
		return nil
	}
	if err != nil {
		return err
	}
	if len(template.Spec.Containers) == 0 {
		return document.Nearest("spec").Errorf("the pod has no containers")
	}
	name, _ := document.Get("metadata", "name").Text()
	t.adopt(t.freeName(name), &template, claims)
	return nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (t *Templates) freeName(wanted string) string {
	base := fmt.Sprintf("%.*s", maxNameLength-4, notInName.ReplaceAllString(strings.ToLower(wanted), "-"))
	base = cmp.Or(strings.Trim(base, "-"), "template")
	name := base
	for n := 2; slices.Contains(t.Catalog.Names(), name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// generatedAnnotation matches what a cluster writes on a live pod, such as its addresses.
var generatedAnnotation = regexp.MustCompile(`^(kubectl\.kubernetes\.io/last-applied|kubernetes\.io/(config\.|limit-ranger)|cni\.projectcalico\.org/(podIP|containerID)|k8s\.ovn\.org/pod-networks|k8s\.v1\.cni\.cncf\.io/networks?-status|openshift\.io/scc$|batch\.kubernetes\.io/)`)

// adopt makes a scenario of a template, less all that belongs to one particular pod.
func (t *Templates) adopt(name string, template *corev1.PodTemplateSpec, claims []corev1.PersistentVolumeClaim) {
	note := func(text string) { t.Notes = append(t.Notes, name+": "+text) }
	if len(template.Labels) > 0 {
		note("its labels are left off, so that no controller or Service takes the pods; add any that they need with --label")
	}
	maps.DeleteFunc(template.Annotations, func(key, _ string) bool { return generatedAnnotation.MatchString(key) })

	spec := &template.Spec
	if spec.NodeName != "" && spec.Affinity != nil && slices.ContainsFunc(template.OwnerReferences, isDaemonSet) {
		spec.Affinity.NodeAffinity = nil
	}
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.NodeName, spec.Hostname, spec.Subdomain, spec.DeprecatedServiceAccount = "", "", "", ""
	spec.Priority, spec.PreemptionPolicy, spec.Overhead, spec.EphemeralContainers = nil, nil, nil, nil
	if grace := spec.TerminationGracePeriodSeconds; grace != nil && *grace == 0 {
		*grace = 1
		note("its grace period is raised from 0 to 1 s, since 0 is a forced delete")
	}
	isToken := func(volume string) bool { return strings.HasPrefix(volume, "kube-api-access-") }
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return isToken(v.Name) })
	for _, c := range containers(spec) {
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return isToken(m.Name) })
	}
	for i := range claims {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: claims[i].Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		note("an emptyDir stands in for the claim template " + claims[i].Name)
	}
	t.Catalog = append(t.Catalog, &Scenario{
		Name: name, Annotations: template.Annotations, Pod: *spec, fromTemplate: true,
		Expect: model.Expect{Containers: map[string]model.ContainerExpect{}},
	})
}

func isDaemonSet(owner metav1.OwnerReference) bool { return owner.Kind == "DaemonSet" }
