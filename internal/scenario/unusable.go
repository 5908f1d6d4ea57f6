package scenario

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file refuses a template that cannot work with another name, in another namespace or with no PVC.

const (
	policyAnnotation   = "io.katacontainers.config.agent.policy"
	initdataAnnotation = "io.katacontainers.config.hypervisor.cc_init_data"
)

// policyNamesPod matches the data that genpolicy adds to its rules.
var policyNamesPod = regexp.MustCompile(`"io\.kubernetes\.cri\.sandbox-name": *"`)

// checkUsable is called once claim templates have been converted.
func (r *manifestReader) checkUsable(name string, template *corev1.PodTemplateSpec) error {
	for _, key := range []string{policyAnnotation, initdataAnnotation} {
		if why := whyPolicyRefusesCopies(key, template.Annotations[key]); why != "" {
			const wayOut = "Take the annotation out, or give it a policy that names no pod"
			return fmt.Errorf("the annotation %s %s, and podchurn gives each pod a new name.\n%s", key, why, wayOut)
		}
	}
	if volume := blockDeviceWithoutClaim(&template.Spec); volume != "" {
		const wayOut = "Pass --create-claims, which gives each pod a PVC that may be a paid disk"
		return fmt.Errorf("the volume %s is a block device, which an emptyDir cannot replace.\n%s", volume, wayOut)
	}
	for _, claim := range template.Spec.ResourceClaims {
		if !r.HasNamespace {
			const wayOut = "Create its ResourceClaim or ResourceClaimTemplate in a namespace, and pass --namespace"
			return fmt.Errorf("the pod has the resource claim %s, and podchurn claims no devices itself.\n%s", claim.Name, wayOut)
		}
		r.notes.Add(name, "the resource claim "+claim.Name+" needs its ResourceClaim or ResourceClaimTemplate in the namespace")
	}
	return nil
}

// whyPolicyRefusesCopies is "" for an annotation with no policy, or with one that any pod may use.
func whyPolicyRefusesCopies(key, value string) string {
	if value == "" {
		return ""
	}
	text, err := decodePolicy(key, value)
	switch {
	case err != nil:
		return "cannot be decoded, so it may hold an agent policy that names the pod"
	case policyNamesPod.Match(text):
		return "holds an agent policy that names the pod"
	default:
		return ""
	}
}

// decodePolicy reads the annotation as Kata's shims do.
func decodePolicy(key, value string) ([]byte, error) {
	const longest = 16 << 20
	reader := base64.NewDecoder(base64.StdEncoding, strings.NewReader(value))
	if key == initdataAnnotation {
		unzipped, err := gzip.NewReader(reader)
		if err != nil {
			return nil, err
		}
		reader = unzipped
	}
	return io.ReadAll(io.LimitReader(reader, longest))
}

// blockDeviceWithoutClaim names a volume that is used as a device, and has become an emptyDir.
func blockDeviceWithoutClaim(spec *corev1.PodSpec) string {
	for _, c := range Containers(spec) {
		for _, device := range c.VolumeDevices {
			if slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == device.Name && v.EmptyDir != nil }) {
				return device.Name
			}
		}
	}
	return ""
}
