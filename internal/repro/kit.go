package repro

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/shrink"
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

// NewKit makes the kit of an anomaly that was reproduced.
func NewKit(o KitOptions) (*result.ReproKit, error) {
	kit := &result.ReproKit{Command: o.Command}
	if o.Scenario == nil {
		kit.WhyNoScript = "it cannot be attributed to one pod"
		kit.Script = commandScript(kit)
		return kit, nil
	}
	sent := o.Scenario.Template
	if len(o.Outcome.OnNodes) > 0 {
		sent = o.Scenario.Pinned(o.Outcome.OnNodes...).Template
	}
	shown, _ := o.Redactor.Object(sent).(*corev1.Pod)
	objects, whyIncomplete := o.ownObjects(sent)
	if !equality.Semantic.DeepEqual(sent, shown) {
		whyIncomplete = "its pod has values that may be secret, and are left out here"
	}
	objectsText, objectsErr := scenario.YAML(objects...)
	podText, podErr := scenario.YAML(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: o.Scenario.Name + "-",
			Labels:       withoutRunKeys(shown.Labels),
			Annotations:  withoutRunKeys(shown.Annotations),
		},
		Spec: shown.Spec,
	})
	expect, expectErr := scenario.ExpectYAML(new(o.Redactor.Expect(o.Scenario.Name, o.Scenario.Expect)))
	kit.Manifest = strings.TrimPrefix(objectsText+podText, "---\n")
	kit.Expect = expect

	var scenarioErr error
	kit.Scenario, scenarioErr = o.scenarioFile()

	kit.IsBusybox = !slices.ContainsFunc(scenario.Containers(&o.Scenario.Pod), func(c *corev1.Container) bool { return c.Image != "" })
	script, whyNoScript := o.script()
	kit.WhyNoScript = cmp.Or(whyNoScript, whyIncomplete, o.whyNotOnePod())
	if kit.WhyNoScript != "" {
		kit.Script = commandScript(kit)
	} else {
		script.pod = strings.TrimPrefix(podText, "---\n")
		script.objects = objectsText
		kit.Script = script.text()
	}
	kit.Steps = script.steps
	if len(o.Outcome.Finding.Left) > 0 {
		const format = "Wait %s, and look on its node for its sandbox's id (`crictl pods` gives that while it runs) " +
			"in `ps -ef`, `mount` and `/run`."
		kit.Steps = append(kit.Steps, fmt.Sprintf(format, model.Duration(model.ReleaseTime)))
	}
	return kit, errors.Join(objectsErr, podErr, expectErr, scenarioErr)
}

// scenarioFile returns "" for a user's own pod, which may hold secrets, and for the pods that no scenario file can name.
func (o *KitOptions) scenarioFile() (string, error) {
	// A check then misses the finding about once in a hundred times.
	const missChance, mostTries = 0.01, 200
	example := o.Outcome.Example
	if o.Scenario.IsUsers() || o.Scenario.Name == model.ControlScenario || example.Plan.Background {
		return "", nil
	}
	s := *o.Scenario.Scenario
	s.Version = scenario.FormatVersion
	if s.IsGenerated() {
		s.Name = scenario.GeneratedGroup
	}
	// A check has no usual start latency to aim by.
	s.Chaos = example.Plan.Chaos
	if s.Chaos.Aim > 0 && example.FaultSinceBinding > 0 {
		s.Chaos.Aim = 0
		s.Chaos.Delay = model.Duration(example.FaultSinceBinding.Round(10 * time.Millisecond))
	}
	s.Delete = scenario.Delete{GraceSeconds: s.Delete.GraceSeconds, EarlyGraceSeconds: s.Delete.EarlyGraceSeconds}
	if at := example.Plan.Delete; at != (model.DeletePlan{After: model.AfterSettled}) {
		if at.Aim > 0 {
			at = model.DeletePlan{After: model.AfterBinding, Delay: model.Duration(example.SinceBinding.Round(10 * time.Millisecond))}
		}
		s.Delete.At = &at
	}
	seen := sum(o.Outcome.Asked(result.CompanyFactor).Counts)
	s.Tries = min(shrink.TriesFor(seen.Pods, seen.Of, missChance), mostTries)
	return s.YAML()
}

// withoutRunKeys leaves out what ties a pod to this run.
func withoutRunKeys(entries map[string]string) map[string]string {
	entries = maps.Clone(entries)
	maps.DeleteFunc(entries, func(key, _ string) bool { return strings.HasPrefix(key, "podchurn/") })
	return entries
}

// ownObjects returns the ConfigMaps of podchurn's own scenarios, and a generated one's Secret. Any other object is left out.
func (o *KitOptions) ownObjects(pod *corev1.Pod) (objects []scenario.Object, whyIncomplete string) {
	for _, reference := range scenario.References(&pod.Spec) {
		isNamed := func(o scenario.Object) bool { return scenario.KeyOf(o) == reference.Object() }
		i := slices.IndexFunc(o.Objects, isNamed)
		if i < 0 || slices.ContainsFunc(objects, isNamed) {
			continue
		}
		if own, ok := o.Objects[i].(*corev1.ConfigMap); ok && !o.Scenario.IsUsers() {
			objects = append(objects, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: own.Name}, Data: own.Data})
		} else if own, ok := o.Objects[i].(*corev1.Secret); ok && o.Scenario.IsGenerated() {
			objects = append(objects, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: own.Name}, Data: own.Data})
		} else {
			whyIncomplete = fmt.Sprintf("its pod needs the %s, which is left out here", reference.Object())
		}
	}
	return objects, whyIncomplete
}

func (o *KitOptions) whyNotOnePod() string {
	switch q := o.Outcome.Asked(result.CompanyFactor); {
	case o.Outcome.Example.WasAlone:
		return ""
	case q.Answer == result.Confined:
		return "it needs other pods beside it"
	default:
		return "too few pods were tried alone to know that one is enough"
	}
}
