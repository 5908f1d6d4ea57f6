package cleanup

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file decides whether podchurn may still delete an object. Its label is not enough:
// kubectl apply keeps the labels of the object that it overwrites.

const (
	// SharingTries allows for conflicts between processes that start or end together.
	SharingTries = 8
	// usedByPrefix begins one annotation for each process that uses an object. Its value is the run's ID.
	usedByPrefix = "podchurn/used-by-"
	// entriesAnnotation counts an object's entries when it was created. Removing one leaves no field manager behind.
	entriesAnnotation = "podchurn/entries"
)

// controllerFields are the paths that controllers fill in on every object of a kind, or their prefixes.
var controllerFields = map[scenario.ObjectKind][]string{
	scenario.ServiceAccount: {"secrets", "imagePullSecrets", "metadata.annotations.openshift.io/"},
	scenario.Claim: {
		"status", "spec.volumeName", "metadata.finalizers", "metadata.annotations.pv.kubernetes.io/",
		"metadata.annotations.volume.kubernetes.io/", "metadata.annotations.volume.beta.kubernetes.io/storage-provisioner",
	},
}

// IsShareable reports whether another podchurn process created the object, and still uses it.
func IsShareable(object scenario.Object) bool {
	return isUnchanged(object) && len(users(object)) > 0
}

// isUnchanged reports whether podchurn created the object, and nobody else has written to it since.
func isUnchanged(object scenario.Object) bool {
	entriesAtCreation, _ := strconv.Atoi(object.GetAnnotations()[entriesAnnotation]) // Older releases did not count.
	if countEntries(object) < entriesAtCreation || object.GetLabels()[model.RunLabel] == "" {
		return false
	}
	isOurs := false
	for _, entry := range object.GetManagedFields() {
		if entry.Manager == kube.FieldManager {
			isOurs = true
			continue
		}
		for _, path := range managedPaths(entry.FieldsV1) {
			if !isControllerField(scenario.KeyOf(object).Kind, path) {
				return false
			}
		}
	}
	return isOurs
}

func isControllerField(kind scenario.ObjectKind, path string) bool {
	return slices.ContainsFunc(controllerFields[kind], func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

func countEntries(object scenario.Object) int {
	switch o := object.(type) {
	case *corev1.ConfigMap:
		return len(o.Data) + len(o.BinaryData)
	case *corev1.Secret:
		return len(o.Data)
	default:
		return 0
	}
}

// fieldSet is the JSON of metav1.FieldsV1. The key "f:NAME" is a field, and "." the set's own map.
type fieldSet map[string]fieldSet

// managedPaths lists a manager's fields, as in metadata.labels.app.
func managedPaths(fields *metav1.FieldsV1) []string {
	if fields == nil {
		return nil
	}
	var set fieldSet
	data, _ := fields.MarshalJSON() // It returns the bytes that it holds.
	if err := json.Unmarshal(data, &set); err != nil {
		return []string{"unreadable"}
	}
	return set.paths()
}

func (s fieldSet) paths() (paths []string) {
	for key, children := range s {
		if key == "." {
			continue
		}
		name := strings.TrimPrefix(key, "f:")
		if len(children) == 0 {
			paths = append(paths, name)
		}
		for _, child := range children.paths() {
			paths = append(paths, name+"."+child)
		}
	}
	return paths
}

// users maps the annotation of each process that uses the object to its run's ID.
func users(object scenario.Object) map[string]string {
	runs := map[string]string{}
	for key, run := range object.GetAnnotations() {
		if !strings.HasPrefix(key, usedByPrefix) {
			continue
		}
		// Older releases shared objects within one run, and wrote no ID.
		if run == "true" {
			run = object.GetLabels()[model.RunLabel]
		}
		runs[key] = run
	}
	return runs
}

// runsOf lists the runs that created or use an object. An ephemeral volume's claim has none: it is deleted with its pod.
func runsOf(object scenario.Object) []string {
	creator := object.GetLabels()[model.RunLabel]
	controller := metav1.GetControllerOf(object)
	belongsToPod := controller != nil && controller.Kind == "Pod"
	if creator == "" || belongsToPod {
		return nil
	}
	runs := slices.AppendSeq([]string{creator}, maps.Values(users(object)))
	slices.Sort(runs)
	return slices.Compact(runs)
}

type releaseResult int

const (
	deleted releaseResult = iota
	// stillUsed objects now belong to another process.
	stillUsed
	// modified objects now belong to whoever wrote to them.
	modified
)

// release removes some users from an object, and deletes it if it is unchanged and has no others.
// It fails with a conflict if the object has changed since it was read.
func release(
	ctx context.Context, namespace *kube.Namespace, object scenario.Object, isLeaving func(annotation, run string) bool,
) (releaseResult, error) {
	patch := kube.NewPatch(object.GetResourceVersion())
	var remainingRuns []string
	for annotation, run := range users(object) {
		if isLeaving(annotation, run) {
			patch.Metadata.Annotations[annotation] = nil
		} else {
			remainingRuns = append(remainingRuns, run)
		}
	}
	result := stillUsed
	switch {
	case !isUnchanged(object):
		result = modified
		patch.Metadata.Labels[model.RunLabel] = nil
		for annotation := range object.GetAnnotations() {
			if strings.HasPrefix(annotation, "podchurn/") {
				patch.Metadata.Annotations[annotation] = nil
			}
		}
	case len(remainingRuns) > 0:
		patch.Metadata.Labels[model.RunLabel] = new(slices.Min(remainingRuns))
	default:
		return deleted, namespace.DeleteObject(ctx, object)
	}
	return result, namespace.Patch(ctx, scenario.KeyOf(object).Kind.Resource(), object.GetName(), patch)
}

func modifiedNote(key scenario.ObjectKey) string {
	return "the " + key.String() + " is left in place, since someone else has written to it"
}
