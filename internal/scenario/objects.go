package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"podchurn/internal/input"
)

// This file has the objects that a run creates for its pods to refer to.

// Object is a pod, or one of ObjectKinds.
type Object interface {
	metav1.Object
	runtime.Object
}

// ObjectKind is the kind of an Object.
type ObjectKind string

// The kinds.
const (
	ConfigMap      ObjectKind = "ConfigMap"
	Secret         ObjectKind = "Secret"
	ServiceAccount ObjectKind = "ServiceAccount"
	Claim          ObjectKind = "PersistentVolumeClaim"
)

// ObjectKinds lists them.
var ObjectKinds = []ObjectKind{ConfigMap, Secret, ServiceAccount, Claim}

// Resource is the kind's name in a URL and in RBAC.
func (k ObjectKind) Resource() string { return strings.ToLower(string(k)) + "s" }

// ObjectKey names an object in the run's namespace.
type ObjectKey struct {
	Kind ObjectKind
	Name string
}

func (k ObjectKey) String() string { return string(k.Kind) + " " + k.Name }

// KeyOf goes by the Go type, since a client clears the kind of what it decodes.
func KeyOf(object Object) ObjectKey {
	key := ObjectKey{Claim, object.GetName()}
	switch object.(type) {
	case *corev1.ConfigMap:
		key.Kind = ConfigMap
	case *corev1.Secret:
		key.Kind = Secret
	case *corev1.ServiceAccount:
		key.Kind = ServiceAccount
	case *corev1.Pod:
		key.Kind = "Pod"
	}
	return key
}

// HasKey reports whether a ConfigMap or a Secret has an entry.
func HasKey(object Object, key string) (has bool) {
	switch o := object.(type) {
	case *corev1.ConfigMap:
		_, isText := o.Data[key]
		_, isBinary := o.BinaryData[key]
		has = isText || isBinary
	case *corev1.Secret:
		_, has = o.Data[key]
	}
	return has
}

// decodeObject returns nil for an object that is skipped. It keeps no label, and of ConfigMaps and Secrets no
// annotation: operators use those to copy an object to other namespaces or to load it.
func (r *manifestReader) decodeObject(document input.Value, key ObjectKey) (Object, error) {
	meta := metav1.ObjectMeta{Name: key.Name}
	switch key.Kind {
	case ConfigMap:
		var o corev1.ConfigMap
		err := input.Decode(document, &o)
		return &corev1.ConfigMap{ObjectMeta: meta, Immutable: o.Immutable, Data: o.Data, BinaryData: o.BinaryData}, err
	case Secret:
		var o corev1.Secret
		err := input.Decode(document, &o)
		secret := &corev1.Secret{ObjectMeta: meta, Immutable: o.Immutable, Type: o.Type, Data: WithMissing(Data(o.StringData).bytes(), o.Data)}
		isToken := o.Type == corev1.SecretTypeServiceAccountToken || o.Type == corev1.SecretTypeBootstrapToken
		if err == nil && isToken {
			r.notes.Add(key.String(), "skipped, since a Secret of its type would create a cluster credential")
			return nil, nil
		}
		return secret, err
	case ServiceAccount:
		var o corev1.ServiceAccount
		err := input.Decode(document, &o)
		meta.Annotations = userAnnotations(o.Annotations)
		return &corev1.ServiceAccount{
			ObjectMeta:                   meta,
			ImagePullSecrets:             o.ImagePullSecrets,
			AutomountServiceAccountToken: o.AutomountServiceAccountToken,
		}, err
	default:
		if !r.CreateClaims {
			r.notes.Add(key.String(), "skipped, since a PVC may provision a paid disk; --create-claims creates it")
			return nil, nil
		}
		var o manifest[corev1.PersistentVolumeClaimSpec]
		err := input.Decode(document, &o)
		meta.Annotations = userAnnotations(o.Metadata.Annotations)
		r.clearVolumeBinding(key.String(), meta.Annotations, &o.Spec)
		return &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: o.Spec}, err
	}
}

// Data is the entries of a ConfigMap or a Secret.
type Data map[string]string

func (d Data) bytes() map[string][]byte {
	entries := make(map[string][]byte, len(d))
	for key, text := range d {
		entries[key] = []byte(text)
	}
	return entries
}

// ObjectName is what one of a scenario's own ConfigMaps or Secrets is called on the cluster.
func ObjectName(scenario, name string, o Options) string {
	return scenario + "." + name + "." + cmp.Or(o.ObjectSuffix, "run")
}

// objectName is the same in all generated scenarios, since a run creates its objects before it generates its pods.
func (s *Scenario) objectName(name string, o Options) string {
	if s.IsGenerated() {
		return ObjectName(GeneratedGroup, name, o)
	}
	return ObjectName(s.Name, name, o)
}

// Objects returns the scenario's own ConfigMaps and Secrets.
func (s *Scenario) Objects(o Options) (objects []Object) {
	for _, name := range slices.Sorted(maps.Keys(s.ConfigMaps)) {
		objects = append(objects, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.objectName(name, o)}, Data: s.ConfigMaps[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Secrets)) {
		objects = append(objects, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: s.objectName(name, o)}, Data: s.Secrets[name].bytes()})
	}
	return objects
}

func (s *Scenario) renameObjectReferences(spec *corev1.PodSpec, o Options) {
	own := map[ObjectKind]map[string]Data{ConfigMap: s.ConfigMaps, Secret: s.Secrets}
	for _, reference := range References(spec) {
		if _, isOwn := own[reference.Kind][*reference.name]; isOwn {
			*reference.name = s.objectName(*reference.name, o)
		}
	}
}
