package scenario

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Reference is a place where a pod names an object.
type Reference struct {
	Kind ObjectKind
	name *string
	// Keys are the entries that the object must have.
	Keys []string
	// Where is the place, such as "the volume config".
	Where string
	// Optional objects may be missing. A pull secret may too, but a pull may then fail.
	Optional, IsPullSecret bool
}

// Object is the one that is referred to.
func (r Reference) Object() ObjectKey { return ObjectKey{r.Kind, *r.name} }

// References lists what a pod refers to.
func References(spec *corev1.PodSpec) []Reference {
	all := []Reference{{Kind: ServiceAccount, name: &spec.ServiceAccountName, Where: "serviceAccountName"}}
	for i := range spec.ImagePullSecrets {
		all = append(all, Reference{Kind: Secret, name: &spec.ImagePullSecrets[i].Name, Where: "imagePullSecrets", IsPullSecret: true})
	}
	for i := range spec.Volumes {
		all = append(all, volumeReferences(&spec.Volumes[i])...)
	}
	for _, c := range Containers(spec) {
		all = append(all, envReferences(c)...)
	}
	return slices.DeleteFunc(all, func(r Reference) bool { return *r.name == "" })
}

// references are those of one place.
type references struct {
	where string
	all   []Reference
}

func (r *references) add(kind ObjectKind, name *string, optional *bool, items ...corev1.KeyToPath) {
	reference := Reference{Kind: kind, name: name, Where: r.where, Optional: ptr.Deref(optional, false)}
	for _, item := range items {
		reference.Keys = append(reference.Keys, item.Key)
	}
	r.all = append(r.all, reference)
}

func volumeReferences(v *corev1.Volume) []Reference {
	r := references{where: "the volume " + v.Name}
	switch {
	case v.ConfigMap != nil:
		r.add(ConfigMap, &v.ConfigMap.Name, v.ConfigMap.Optional, v.ConfigMap.Items...)
	case v.Secret != nil:
		r.add(Secret, &v.Secret.SecretName, v.Secret.Optional, v.Secret.Items...)
	case v.PersistentVolumeClaim != nil:
		r.add(Claim, &v.PersistentVolumeClaim.ClaimName, nil)
	case v.CSI != nil && v.CSI.NodePublishSecretRef != nil:
		r.add(Secret, &v.CSI.NodePublishSecretRef.Name, nil)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if from := source.ConfigMap; from != nil {
				r.add(ConfigMap, &from.Name, from.Optional, from.Items...)
			}
			if from := source.Secret; from != nil {
				r.add(Secret, &from.Name, from.Optional, from.Items...)
			}
		}
	}
	return r.all
}

func envReferences(c *corev1.Container) []Reference {
	r := references{where: "the environment of container " + c.Name}
	for _, source := range c.EnvFrom {
		if from := source.ConfigMapRef; from != nil {
			r.add(ConfigMap, &from.Name, from.Optional)
		}
		if from := source.SecretRef; from != nil {
			r.add(Secret, &from.Name, from.Optional)
		}
	}
	for _, variable := range c.Env {
		source := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if from := source.ConfigMapKeyRef; from != nil {
			r.add(ConfigMap, &from.Name, from.Optional, corev1.KeyToPath{Key: from.Key})
		}
		if from := source.SecretKeyRef; from != nil {
			r.add(Secret, &from.Name, from.Optional, corev1.KeyToPath{Key: from.Key})
		}
	}
	return r.all
}
