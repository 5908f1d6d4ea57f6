package preflight

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// This file says which volumes the PersistentVolume controller would give a claim. The controller's own matcher
// links in every API group, and with them megabytes of resident memory, so only the test uses it.

const (
	noProvisioner           = "kubernetes.io/no-provisioner"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
)

// storageClassName prefers the beta annotation to the field, as the controller does. It is nil if there is neither.
func storageClassName(annotations map[string]string, field *string) *string {
	if name, ok := annotations[corev1.BetaStorageClassAnnotation]; ok {
		return &name
	}
	return field
}

// couldBind ignores the volume's phase, since a new volume is Pending only for a moment.
func couldBind(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) bool {
	if volume.DeletionTimestamp != nil || !satisfies(&volume.Spec, &claim.Spec) {
		return false
	}
	// A volume that is reserved for a claim goes to that one, whatever its class and labels.
	if ref := volume.Spec.ClaimRef; ref != nil {
		return ref.Namespace == claim.Namespace && ref.Name == claim.Name && (ref.UID == "" || ref.UID == claim.UID)
	}
	wanted := ptr.Deref(storageClassName(claim.Annotations, claim.Spec.StorageClassName), "")
	offered := *storageClassName(volume.Annotations, &volume.Spec.StorageClassName)
	return offered == wanted && maySelect(claim.Spec.Selector, volume.Labels)
}

func satisfies(volume *corev1.PersistentVolumeSpec, claim *corev1.PersistentVolumeClaimSpec) bool {
	const defaultMode = corev1.PersistentVolumeFilesystem
	lacksMode := func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(volume.AccessModes, mode) }
	// Where the feature gate is off, the API server drops a claim's attributes class. So a volume with none may match.
	attributes := ptr.Deref(volume.VolumeAttributesClassName, "")
	hasAttributes := attributes == "" || attributes == ptr.Deref(claim.VolumeAttributesClassName, "")
	return volume.Capacity.Storage().Cmp(*claim.Resources.Requests.Storage()) >= 0 &&
		ptr.Deref(volume.VolumeMode, defaultMode) == ptr.Deref(claim.VolumeMode, defaultMode) &&
		hasAttributes &&
		!slices.ContainsFunc(claim.AccessModes, lacksMode)
}

// maySelect is true for a selector that cannot be parsed, which is the safe answer.
func maySelect(selector *metav1.LabelSelector, volumeLabels labels.Set) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err != nil || parsed.Matches(volumeLabels)
}
