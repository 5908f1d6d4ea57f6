package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

func (s *settings) podOptions() scenario.Options {
	o := scenario.Options{
		Image: s.text(imageFlag), GRPCImage: s.text(grpcImageFlag), PullSecrets: s.texts(pullSecretFlag), ServiceAccount: s.text(serviceAccountFlag),
		Labels: s.labels(labelFlag), Requests: s.resources(requestsFlag), Limits: s.resources(limitsFlag),
		Nodes: s.texts(nodeFlag), NodeSelector: s.labels(nodeSelectorFlag), Tolerations: s.tolerations(),
	}
	for _, needsNamespace := range []*option{pullSecretFlag, serviceAccountFlag} {
		if s.has(needsNamespace) && !s.has(namespaceFlag) {
			s.fail(needsNamespace, "a new namespace would not have it; pass the --namespace that does")
		}
	}
	for key := range o.Labels {
		if strings.HasPrefix(key, "podchurn/") {
			s.fail(labelFlag, "%s is podchurn's own; choose another key", key)
		}
	}
	return o
}

func (s *settings) labels(o *option) map[string]string {
	labels := map[string]string{}
	s.pairs(o, func(key, value string) error {
		labels[key] = value
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf("%s=%s is not a valid label: use letters and digits, with dashes, dots or underscores between them", key, value)
		}
		return nil
	})
	return labels
}

func (s *settings) resources(o *option) corev1.ResourceList {
	list := corev1.ResourceList{}
	s.pairs(o, func(name, amount string) error {
		quantity, err := resource.ParseQuantity(amount)
		if err != nil || quantity.Sign() < 0 {
			return fmt.Errorf("%q is not an amount such as 250m or 64Mi", amount)
		}
		list[corev1.ResourceName(name)] = quantity
		return nil
	})
	return list
}

// tolerations are written as kubectl taint writes a taint.
func (s *settings) tolerations() []corev1.Toleration {
	var tolerations []corev1.Toleration
	for _, text := range s.texts(tolerationFlag) {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, hasValue := strings.Cut(pair, "=")
		t := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffect(effect)}
		if hasValue {
			t.Operator, t.Value = corev1.TolerationOpEqual, value
		}
		if len(validation.IsQualifiedName(key)) > 0 || !slices.Contains([]string{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) {
			s.fail(tolerationFlag, "%q is not KEY[=VALUE][:EFFECT], with an effect of NoSchedule, PreferNoSchedule or NoExecute", text)
		}
		tolerations = append(tolerations, t)
	}
	return tolerations
}

func (s *settings) exits() map[string]model.Exit {
	exits := map[string]model.Exit{}
	s.pairs(expectExitFlag, func(container, text string) error {
		exit, err := model.ParseExit(text)
		exits[container] = append(exits[container], exit...)
		return err
	})
	return exits
}

// ownPods reads --scenario-file and --pod-template. The notes are for the user.
func (s *settings) ownPods() (own scenario.Catalog, notes []string, err error) {
	exits := s.exits()
	if len(exits) > 0 && !s.has(podTemplateFlag) {
		s.fail(expectExitFlag, "it describes the pods of --pod-template; scenarios have their own expectations")
	}
	if s.err != nil {
		return nil, nil, s.err
	}
	if own, err = scenario.ReadFiles(s.texts(scenarioFileFlag)); err != nil {
		return nil, nil, err
	}
	templates, err := scenario.ReadTemplates(s.texts(podTemplateFlag), exits)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range templates.Catalog.Names() {
		if slices.Contains(own.Names(), name) {
			return nil, nil, fmt.Errorf("a scenario and a template are both called %s; rename one", name)
		}
	}
	return append(own, templates.Catalog...), templates.Notes, nil
}

// mix is what --scenario names, or else the user's own pods, or else the fallback of the built-in ones.
func (s *settings) mix(fallback func(scenario.Catalog) []string) ([]scenario.Weighted, []string, error) {
	own, notes, err := s.ownPods()
	if err != nil {
		return nil, nil, err
	}
	builtin, err := scenario.Builtin()
	if err != nil {
		return nil, nil, err
	}
	choices := s.texts(scenarioFlag)
	switch {
	case len(choices) > 0:
	case len(own) > 0:
		choices = own.Names()
	default:
		choices = fallback(builtin)
	}
	mix, err := builtin.With(own).Mix(choices)
	if err != nil {
		s.fail(scenarioFlag, "%w", err)
	}
	for _, ownScenario := range own {
		if !slices.ContainsFunc(mix, func(w scenario.Weighted) bool { return w.Scenario == ownScenario }) {
			notes = append(notes, ownScenario.Name+" is not in the mix, since no --scenario names it")
		}
	}
	return mix, notes, s.err
}

// runtimeClass is the flag's, or else the one that the user's own pods name.
func (s *settings) runtimeClass(mix []scenario.Weighted) (string, error) {
	if s.has(runtimeClassFlag) {
		return s.text(runtimeClassFlag), nil
	}
	if s.has(expectClassFlag) {
		// Setting a class ourselves would hide a webhook that is down.
		return cluster.NoRuntimeClass, nil
	}
	named := ""
	for _, w := range mix {
		own := *cmp.Or(w.Pod.RuntimeClassName, new(string))
		if named != "" && own != "" && own != named {
			return "", errors.New("the pods name the RuntimeClasses " + named + " and " + own + ", and a run tests one; choose it with --runtime-class")
		}
		named = cmp.Or(named, own)
	}
	return named, nil
}
