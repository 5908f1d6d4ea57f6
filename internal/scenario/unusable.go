package scenario

import (
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file refuses a template that cannot work with another name, in another namespace or with no PVC.

const (
	policyAnnotation   = "io.katacontainers.config.agent.policy"
	initdataAnnotation = "io.katacontainers.config.hypervisor.cc_init_data"
)

// policyName and policyNamespace match the data that genpolicy adds to its rules. The name is a regular expression.
var (
	policyName      = regexp.MustCompile(`"io\.kubernetes\.cri\.sandbox-name": *("(?:[^"\\]|\\.)*")`)
	policyNamespace = regexp.MustCompile(`"io\.kubernetes\.cri\.sandbox-namespace": *"[^"]`)
)

// checkUsable is called once claim templates have been converted.
func (r *manifestReader) checkUsable(name string, template *corev1.PodTemplateSpec) error {
	if err := CheckPolicies(name, template.Annotations, r.HasNamespace); err != nil {
		return err
	}
	if volume := blockDeviceWithoutClaim(&template.Spec); volume != "" && !r.CreateClaims {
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

// CheckPolicies fails if an agent policy in the annotations would refuse a scenario's pods, as podchurn names them.
func CheckPolicies(scenario string, annotations map[string]string, hasNamespace bool) error {
	for _, key := range []string{policyAnnotation, initdataAnnotation} {
		if err := checkPolicy(scenario, key, annotations[key], hasNamespace); err != nil {
			return fmt.Errorf("the annotation %s %w", key, err)
		}
	}
	return nil
}

func checkPolicy(name, key, value string, hasNamespace bool) error {
	if value == "" {
		return nil
	}
	const wayOut = ", and podchurn gives each pod a new name.\nTake the annotation out, or give it a policy that names no pod"
	text, err := decodePolicy(key, value)
	if err != nil {
		return errors.New("cannot be decoded, so it may hold an agent policy that names the pod" + wayOut)
	}
	for _, match := range policyName.FindAllSubmatch(text, -1) {
		// A pattern that cannot be read admits no pod.
		pattern, err := strconv.Unquote(string(match[1]))
		if isAdmitted, _ := regexp.MatchString(pattern, name+"-a0e1z-100"); err != nil || !isAdmitted {
			return errors.New("holds an agent policy that names the pod" + wayOut)
		}
	}
	if policyNamespace.Match(text) && !hasNamespace {
		return errors.New("holds an agent policy that names the pod's namespace.\nPass that one as --namespace")
	}
	return nil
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
