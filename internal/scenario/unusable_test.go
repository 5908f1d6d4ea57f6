package scenario

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

func TestTemplateThatCannotWorkIsRefusedWithTheWayOut(t *testing.T) {
	for file, want := range map[string]string{
		"agent-policy-pod":     "a policy that names no pod",
		"block-claim-template": "--create-claims",
		"gated-and-claimed":    "--namespace",
	} {
		_, err := ReadTemplates([]string{"testdata/" + file + ".yaml"}, TemplateOptions{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), file+".yaml") {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestBlockDeviceGetsItsClaim(t *testing.T) {
	pod := must(ReadTemplates([]string{"testdata/block-claim-template.yaml"}, TemplateOptions{CreateClaims: true})).Catalog[0].Pod
	if claim := pod.Volumes[0].Ephemeral; claim == nil || *claim.VolumeClaimTemplate.Spec.VolumeMode != "Block" {
		t.Errorf("the volumes: %+v", pod.Volumes)
	}
}

func TestSchedulingGateIsDroppedAndResourceClaimKept(t *testing.T) {
	templates := must(ReadTemplates([]string{"testdata/gated-and-claimed.yaml"}, TemplateOptions{HasNamespace: true}))
	pod := templates.Catalog[0].Pod
	notes := strings.Join(templates.Notes, "\n")
	if len(pod.SchedulingGates) > 0 || len(pod.ResourceClaims) != 1 || !strings.Contains(notes, "scheduling gates") {
		t.Errorf("%+v, with the notes:\n%s", pod, notes)
	}
}

func TestOnlyAPolicyThatNamesThePodIsRefused(t *testing.T) {
	const rules = `S_NAME_KEY = "io.kubernetes.cri.sandbox-name"` + "\n"
	const name = rules + `policy_data := {"io.kubernetes.cri.sandbox-name": `
	for text, isRefused := range map[string]bool{
		rules:                       false,
		name + `"^template$"}`:      true,
		name + `"^template\\-.*$"}`: false,
		rules + `{"io.kubernetes.cri.sandbox-namespace": ""}`:         false,
		rules + `{"io.kubernetes.cri.sandbox-namespace": "payments"}`: true,
	} {
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		must(writer.Write([]byte(text)))
		if err := writer.Close(); err != nil {
			t.Fatal(err)
		}
		for key, value := range map[string][]byte{policyAnnotation: []byte(text), initdataAnnotation: zipped.Bytes()} {
			const pod = "{kind: Pod, metadata: {annotations: {%s: %q}}, spec: {containers: [{name: a, image: a}]}}"
			_, err := ReadTemplates(save(t, fmt.Sprintf(pod, key, base64.StdEncoding.EncodeToString(value))), TemplateOptions{})
			if (err != nil) != isRefused {
				t.Errorf("%s with %q: %v", key, text, err)
			}
		}
	}
}
