package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file decides whether an object is still podchurn's to delete. Its label does not say:
// kubectl apply keeps the labels of the object that it overwrites.

const (
	// fieldManager names podchurn in an object's managedFields.
	fieldManager = "podchurn"
	// usedByPrefix begins one annotation for each process that uses an object. Its value is the run's id.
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

// isUnchanged reports whether podchurn created the object, and nobody else has written to it since.
func isUnchanged(object scenario.Object) bool {
	created, _ := strconv.Atoi(object.GetAnnotations()[entriesAnnotation]) // Older releases did not count.
	if countEntries(object) < created || object.GetLabels()[model.RunLabel] == "" {
		return false
	}
	isUsersField := func(path string) bool {
		return !slices.ContainsFunc(controllerFields[scenario.KeyOf(object).Kind], func(prefix string) bool { return strings.HasPrefix(path, prefix) })
	}
	isOurs := false
	for _, entry := range object.GetManagedFields() {
		if entry.Manager == fieldManager {
			isOurs = true
		} else if entry.FieldsV1 != nil && slices.ContainsFunc(managedPaths(entry.FieldsV1), isUsersField) {
			return false
		}
	}
	return isOurs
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
	var set fieldSet
	data, _ := fields.MarshalJSON() // It returns the bytes that it holds.
	if json.Unmarshal(data, &set) != nil {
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

// users returns the run of each process that uses the object, by that process's annotation.
func users(object scenario.Object) map[string]string {
	runs := map[string]string{}
	for key, run := range object.GetAnnotations() {
		if !strings.HasPrefix(key, usedByPrefix) {
			continue
		}
		// Older releases shared objects within one run, and wrote no id.
		if run == "true" {
			run = object.GetLabels()[model.RunLabel]
		}
		runs[key] = run
	}
	return runs
}

// fate is what became of an object that a run let go of.
type fate int

const (
	deleted fate = iota
	// stillUsed objects belong to another process now, and changed ones to whoever wrote to them.
	stillUsed
	changed
)

// letGo takes the leaving users off an object, and deletes it if it is unchanged and has no other.
// It fails with a conflict if the object is no longer the one that was read.
func (c *Client) letGo(ctx context.Context, object scenario.Object, isLeaving func(annotation, run string) bool) (fate, error) {
	patch := newPatch(object.GetResourceVersion())
	staying := users(object)
	for annotation, run := range staying {
		if isLeaving(annotation, run) {
			patch.Metadata.Annotations[annotation] = nil
			delete(staying, annotation)
		}
	}
	kind := scenario.KeyOf(object).Kind
	outcome := stillUsed
	switch {
	case !isUnchanged(object):
		outcome = changed
		patch.Metadata.Labels[model.RunLabel] = nil
		for annotation := range object.GetAnnotations() {
			if strings.HasPrefix(annotation, "podchurn/") {
				patch.Metadata.Annotations[annotation] = nil
			}
		}
	case len(staying) > 0:
		patch.Metadata.Labels[model.RunLabel] = new(slices.Min(slices.Collect(maps.Values(staying))))
	default:
		preconditions := &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
		call := c.objectCall("DELETE", object.GetNamespace(), kind).Name(object.GetName())
		return deleted, call.Body(&metav1.DeleteOptions{Preconditions: preconditions}).Do(ctx).Error()
	}
	return outcome, c.patchIn(ctx, object.GetNamespace(), kind.Resource(), object.GetName(), patch)
}

func changedNote(key scenario.ObjectKey) string {
	return "the " + key.String() + " is left in place, since someone else has written to it"
}
