package repro

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// KitOptions is the run that a Kit is made of.
type KitOptions struct {
	Outcome *Outcome
	// Scenario is that of the outcome's Example.
	Scenario *workload.PreparedScenario
	// Objects are those that the run made.
	Objects  []scenario.Object
	Redactor *redact.Redactor
	// Namespace is empty for one of the run's own.
	Namespace                   string
	StartTimeout, DeleteTimeout model.Duration
	Command                     string
}

// NewKit makes the kit of a fault that was reproduced.
func NewKit(s KitOptions) (*result.ReproKit, error) {
	kit := &result.ReproKit{Command: s.Command}
	if s.Scenario == nil {
		kit.WhyNoScript = "no one pod can be blamed for it"
		kit.Script = commandScript(kit)
		return kit, nil
	}
	sent := s.Scenario.Template
	if len(s.Outcome.OnNodes) > 0 {
		sent = s.Scenario.Pinned(s.Outcome.OnNodes...).Template
	}
	shown, _ := s.Redactor.Object(sent).(*corev1.Pod)
	objects, lacks := s.ownObjects(sent)
	if !equality.Semantic.DeepEqual(sent, shown) {
		lacks = "its pod has values that may be secret, and are left out here"
	}
	objectsText, objectsErr := scenario.YAML(objects...)
	podText, podErr := scenario.YAML(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: s.Scenario.Name + "-", Labels: withoutOwn(shown.Labels), Annotations: withoutOwn(shown.Annotations)}, Spec: shown.Spec,
	})
	expect, expectErr := scenario.ExpectYAML(new(s.Redactor.Expect(s.Scenario.Name, s.Scenario.Expect)))
	kit.Manifest, kit.Expect = strings.TrimPrefix(objectsText+podText, "---\n"), expect

	kit.IsBusybox = !slices.ContainsFunc(scenario.Containers(&s.Scenario.Pod), func(c *corev1.Container) bool { return c.Image != "" })
	script, unscriptable := s.script()
	if kit.WhyNoScript = cmp.Or(unscriptable, lacks, s.whyNotAlone()); kit.WhyNoScript != "" {
		kit.Script = commandScript(kit)
	} else {
		script.pod, script.objects = strings.TrimPrefix(podText, "---\n"), objectsText
		kit.Script = script.text()
	}
	if kit.Steps = script.steps; len(s.Outcome.Finding.Left) > 0 {
		kit.Steps = append(kit.Steps, fmt.Sprintf("Wait %s, and look on its node for its sandbox's id (`crictl pods` gives that while it runs) in `ps -ef`, `mount` and `/run`.", model.Duration(model.ReleaseTime)))
	}
	return kit, errors.Join(objectsErr, podErr, expectErr)
}

// withoutOwn leaves out what ties a pod to this run.
func withoutOwn(entries map[string]string) map[string]string {
	entries = maps.Clone(entries)
	maps.DeleteFunc(entries, func(key, _ string) bool { return strings.HasPrefix(key, "podchurn/") })
	return entries
}

// ownObjects returns a built-in scenario's ConfigMaps. Any other object that the run made for the pod stays with the user.
func (s *KitOptions) ownObjects(pod *corev1.Pod) (objects []scenario.Object, lacks string) {
	for _, reference := range scenario.References(&pod.Spec) {
		isNamed := func(o scenario.Object) bool { return scenario.KeyOf(o) == reference.Object() }
		i := slices.IndexFunc(s.Objects, isNamed)
		if i < 0 || slices.ContainsFunc(objects, isNamed) {
			continue
		}
		if own, ok := s.Objects[i].(*corev1.ConfigMap); ok && !s.Scenario.IsUsers() {
			objects = append(objects, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: own.Name}, Data: own.Data})
		} else {
			lacks = fmt.Sprintf("its pod needs the %s, which is left out here", reference.Object())
		}
	}
	return objects, lacks
}

func (s *KitOptions) whyNotAlone() string {
	switch q := s.Outcome.Asked(result.CompanyFactor); {
	case s.Outcome.Example.WasAlone:
		return ""
	case q.Answer == result.Confined:
		return "it needs other pods beside it"
	default:
		return "too few pods were tried alone to know that one is enough (a longer --budget tries more)"
	}
}
