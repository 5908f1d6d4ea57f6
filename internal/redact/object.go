package redact

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// nameFields are the JSON keys whose values only name something. The keys of maps are names too.
var nameFields = []string{
	"apiVersion", "kind", "name", "generateName", "namespace", "key", "nodeName", "containerName", "secretName", "claimName",
	"serviceAccountName", "runtimeClassName", "priorityClassName", "storageClassName",
}

// stringField is one string in an API object.
type stringField struct {
	// key is its JSON key, or that of the list that it is in. It is empty for the value of a map's entry.
	key string
	// mapKey is the key of that entry.
	mapKey string
	value  string
	// isEnum says that it has a type of its own, such as RestartPolicy.
	isEnum bool
}

// AllowNamesIn adds the names in an object to those that are safe.
func (r *Redactor) AllowNamesIn(object scenario.Object) {
	if r == nil {
		return
	}
	rewrite(reflect.ValueOf(object.DeepCopyObject()), stringField{}, func(f stringField) string {
		r.Allow(validName(f.mapKey))
		if f.key == "image" {
			r.Allow(validImage(f.value))
		}
		if slices.Contains(nameFields, f.key) {
			r.Allow(validName(f.value))
		}
		return f.value
	})
}

// Object returns a copy that can be shown. Of a user's object, that has the names, the numbers and the enums.
func (r *Redactor) Object(object scenario.Object) scenario.Object {
	shown, _ := object.DeepCopyObject().(scenario.Object)
	switch o := shown.(type) {
	case *corev1.Pod:
		r.pod(o)
		return o
	case *corev1.Secret:
		o.StringData = markedValues(o.Data)
		o.Data = nil
	case *corev1.ConfigMap:
		if r != nil {
			o.Data = scenario.WithMissing(o.Data, markedValues(o.BinaryData))
			o.BinaryData = nil
		}
	}
	if r != nil {
		r.mask(reflect.ValueOf(shown))
	}
	return shown
}

func (r *Redactor) pod(p *corev1.Pod) {
	if r.Covers(p) {
		p.ManagedFields = nil
		r.mask(reflect.ValueOf(p))
		return
	}
	if p.Labels[model.AgentLabel] != "" {
		// Its environment holds the scripts that it runs as root, which a user will want to read.
		return
	}
	if r.CoversMessages(p) {
		r.mask(reflect.ValueOf(&p.Annotations))
	}
	// A webhook can put credentials in the environment of podchurn's own pod.
	for _, c := range scenario.Containers(&p.Spec) {
		for i := range c.Env {
			c.Env[i].Value = markIfSet(c.Env[i].Value)
		}
	}
	if name := p.Labels[model.ScenarioLabel]; r != nil && (name == model.ControlScenario || name == model.BackgroundScenario) {
		// These come from the user's pod.
		r.mask(reflect.ValueOf(&p.Spec.NodeSelector))
		r.mask(reflect.ValueOf(&p.Spec.Tolerations))
		r.mask(reflect.ValueOf(p.Spec.Affinity))
	}
}

func (r *Redactor) mask(object reflect.Value) {
	rewrite(object, stringField{}, func(f stringField) string {
		switch {
		case f.key == "image":
			return validImage(f.value)
		case slices.Contains(nameFields, f.key):
			return validName(f.value)
		case isOwnKey(f.mapKey), f.isEnum && isInVocabulary(f.value):
			return f.value
		case slices.Contains(referenceFields, f.key) && r.isName(f.value):
			return f.value
		default:
			return Annotation(f.mapKey, f.value)
		}
	})
}

var nameSyntax = regexp.MustCompile(`^[\w./-]*$`)

// validName withholds what is not a name, as when a typo has joined a value to its key.
func validName(name string) string {
	if nameSyntax.MatchString(name) {
		return name
	}
	return Mark
}

// referenceFields can hold a name that is defined elsewhere: a node's in an affinity, a port's, or the ServiceAccount's.
var referenceFields = []string{"values", "port", "serviceAccount"}

func markedValues(entries map[string][]byte) map[string]string {
	marks := map[string]string{}
	for key := range entries {
		marks[key] = Mark
	}
	return marks
}

// rewrite replaces each string under v. It goes by reflection, so that a field which Kubernetes adds is covered.
func rewrite(v reflect.Value, place stringField, replace func(stringField) string) {
	switch v.Kind() {
	case reflect.String:
		place.value = v.String()
		place.isEnum = v.Type() != reflect.TypeFor[string]()
		v.SetString(replace(place))
	case reflect.Pointer:
		rewrite(v.Elem(), place, replace)
	case reflect.Slice:
		for i := range v.Len() {
			rewrite(v.Index(i), place, replace)
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			replace(stringField{mapKey: key.String()})
			entry := reflect.New(v.Type().Elem()).Elem()
			entry.Set(v.MapIndex(key))
			rewrite(entry, stringField{mapKey: key.String()}, replace)
			v.SetMapIndex(key, reflect.Value{})
			v.SetMapIndex(reflect.ValueOf(validName(key.String())).Convert(key.Type()), entry)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[resource.Quantity]() {
			return
		}
		for field, value := range v.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if key == "" {
				// An embedded struct, or a half of an IntOrString.
				key = place.key
			}
			if field.IsExported() {
				rewrite(value, stringField{key: key}, replace)
			}
		}
	default:
	}
}
