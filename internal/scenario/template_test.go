package scenario

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"podchurn/internal/model"
)

func TestTemplatesOfEveryKind(t *testing.T) {
	templates := must(ReadTemplates([]string{"testdata/manifests.yaml"}, TemplateOptions{Exits: model.KnownExits{"app": {Own: &model.Exit{3}}}}))
	if diff := cmp.Diff([]string{"web", "web-2", "db", "agent", "nightly-report", "web-5d9c-x2x"}, templates.Catalog.Names()); diff != "" {
		t.Fatal(diff)
	}
	for _, s := range templates.Catalog {
		p := s.Build(Options{Image: "busybox", Labels: map[string]string{model.RunLabel: "id"}})
		if len(p.Labels) != 2 || p.Spec.Containers[0].Image != "app:1" || p.Spec.Containers[0].SecurityContext != nil || !s.Expect.Containers["app"].Exit.Has(3) {
			t.Errorf("%s has the labels %v and the container %+v", s.Name, p.Labels, p.Spec.Containers[0])
		}
	}
	if volumes := templates.Catalog[2].Pod.Volumes; len(volumes) != 1 || volumes[0].EmptyDir == nil {
		t.Errorf("the StatefulSet's volumes: %+v", volumes)
	}
	live := templates.Catalog[5].Build(Options{})
	if spec := live.Spec; spec.NodeName != "" || spec.Priority != nil || spec.Overhead != nil || len(spec.Volumes)+len(spec.Containers[0].VolumeMounts) > 0 ||
		live.UID != "" || live.OwnerReferences != nil || live.Finalizers != nil || len(live.Annotations) != 1 {
		t.Errorf("the live pod kept too much: %+v", live)
	}
	if notes := strings.Join(templates.Notes, "\n"); !strings.Contains(notes, "Service web: skipped") || !strings.Contains(notes, "labels are dropped") {
		t.Errorf("notes:\n%s", notes)
	}
}

func TestCustomResourceIsChurnedOnlyIfItHasABuiltInShape(t *testing.T) {
	const pod = "{spec: {containers: [{name: app, image: app}]}}"
	templates := must(ReadTemplates(save(t, "{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: gang}, spec: {tasks: [{template: "+pod+"}]}}\n---\n"+
		"{apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, metadata: {name: alike}, spec: {template: "+pod+"}}\n---\n"+
		"{apiVersion: batch/v1, kind: Job, metadata: {name: plain}, spec: {template: "+pod+"}}\n"), TemplateOptions{}))
	if names, notes := strings.Join(templates.Catalog.Names(), " "), strings.Join(templates.Notes, "\n"); names != "alike plain" || !strings.Contains(notes, "Job gang: its pod is NOT churned") || !strings.Contains(notes, "tasks") {
		t.Errorf("%s, with the notes:\n%s", names, notes)
	}
}

func TestTemplateAsJSONWithTabs(t *testing.T) {
	text := "{\n\t\"kind\": \"List\",\n\t\"items\": [{\"kind\": \"Pod\", \"spec\": {\"containers\": [{\"name\": \"a\", \"image\": \"quay.io\\/a\"}]}}]\n}\n"
	if s := must(ReadTemplates(save(t, text), TemplateOptions{})).Catalog[0]; s.Name != "template" || s.Pod.Containers[0].Image != "quay.io/a" {
		t.Errorf("%+v", s)
	}
}

func TestBadTemplates(t *testing.T) {
	manifests := string(must(os.ReadFile("testdata/manifests.yaml")))
	for text, want := range map[string]string{
		strings.Replace(manifests, "replicas: 3", "replicas: three", 1): `spec.replicas: expected a whole number, found a value that is not shown`,
		strings.Replace(manifests, "image:", "imge:", 1):                `spec.template.spec.containers[0]: unknown key "imge"`,
		"kind: Service\n": "holds no Pod",
		"name: kill\n":    "--scenario-file",
		"kind: Job\n":     "no containers",
		manifests:         `names the container "ap", but the templates have: app`,
	} {
		if _, err := ReadTemplates(save(t, text), TemplateOptions{Exits: model.KnownExits{"ap": {Own: &model.Exit{}}}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}
