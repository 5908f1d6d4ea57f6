package grammar

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/scenario"
)

// This file has a pod's volumes. Containers that choose the same kind share one.

const (
	mountPath = "/data"
	// A read-only volume has one entry, from an object of this name where it needs one.
	entry, objectName = "entry", "settings"
)

func volumeName(kind Choice) string { return strings.ToLower(string(kind)) }

func mountOf(kind Choice) corev1.VolumeMount {
	mount := corev1.VolumeMount{Name: volumeName(kind), MountPath: mountPath}
	if kind == subPath {
		mount.SubPath = "inner"
	}
	return mount
}

func addVolume(s *scenario.Scenario, kind Choice) {
	volume := corev1.Volume{Name: volumeName(kind)}
	if slices.ContainsFunc(s.Pod.Volumes, func(v corev1.Volume) bool { return v.Name == volume.Name }) {
		return
	}
	objects := map[string]scenario.Data{objectName: {entry: "yes"}}
	switch kind {
	case tmpfs:
		volume.EmptyDir = &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
	case configMap:
		s.ConfigMaps = objects
		volume.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: objectName}}
	case secret:
		s.Secrets = objects
		volume.Secret = &corev1.SecretVolumeSource{SecretName: objectName}
	case token:
		// No API server takes a token of this audience.
		source := &corev1.ServiceAccountTokenProjection{Path: entry, Audience: "podchurn", ExpirationSeconds: new(int64(600))}
		volume.Projected = &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{ServiceAccountToken: source}}}
	case downwardAPI:
		file := corev1.DownwardAPIVolumeFile{Path: entry, FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}
		volume.DownwardAPI = &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{file}}
	default:
		volume.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	s.Pod.Volumes = append(s.Pod.Volumes, volume)
}

// volumeCheck uses only the shell's built-in commands, so no signal to a child process can fail it.
func volumeCheck(slot Slot, kind Choice) string {
	if !isWritable(kind) {
		file := mountPath + "/" + entry
		return fmt.Sprintf("[ -r %[1]s ] && [ -s %[1]s ] || %s", file, failWith("its volume's file is missing or empty", failedCheckCode))
	}
	file := mountPath + "/" + slot.String()
	return fmt.Sprintf("echo yes >%[1]s && [ -s %[1]s ] || %s", file, failWith("its volume did not keep a file", failedCheckCode))
}

// onceFile outlives the container's first instance.
func onceFile(slot Slot) string { return mountPath + "/" + slot.String() + ".once" }
