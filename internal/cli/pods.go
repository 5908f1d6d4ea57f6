package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/room"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
)

func (c *call) podOptions() scenario.Options {
	o := scenario.Options{
		Image:          c.text(imageFlag),
		GRPCImage:      c.text(grpcImageFlag),
		PullSecrets:    c.texts(pullSecretFlag),
		ServiceAccount: c.text(serviceAccountFlag),
		Labels:         c.labels(labelFlag),
		Annotations:    c.annotations(),
		Requests:       c.resources(requestsFlag),
		Limits:         c.resources(limitsFlag),
		Nodes:          c.texts(nodeFlag),
		NodeSelector:   c.labels(nodeSelectorFlag),
		Tolerations:    c.tolerations(),
	}
	for key := range o.Labels {
		if strings.HasPrefix(key, "podchurn/") {
			c.fail(labelFlag, "%s is podchurn's own; choose another key", key)
		}
	}
	return o
}

func (c *call) labels(flag cli.Flag) map[string]string {
	labels := map[string]string{}
	c.pairs(flag, func(key, value string) error {
		labels[key] = value
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf("%s=%s is not a valid label: use letters and digits, with dashes, dots or underscores between them", key, value)
		}
		return nil
	})
	return labels
}

func (c *call) resources(flag cli.Flag) corev1.ResourceList {
	list := corev1.ResourceList{}
	c.pairs(flag, func(name, amount string) error {
		quantity, err := input.ParseQuantity(amount)
		if err != nil || !room.CanCount(corev1.ResourceName(name), quantity) {
			return fmt.Errorf("%q is not an amount such as 250m or 64Mi, from 0 to below 8Ei (for cpu, 9P)", amount)
		}
		list[corev1.ResourceName(name)] = quantity
		return nil
	})
	return list
}

// tolerations are written as kubectl taint writes a taint.
func (c *call) tolerations() []corev1.Toleration {
	var tolerations []corev1.Toleration
	for _, text := range c.texts(tolerationFlag) {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, hasValue := strings.Cut(pair, "=")
		t := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffect(effect)}
		if hasValue {
			t.Operator, t.Value = corev1.TolerationOpEqual, value
		}
		isEffect := slices.Contains([]string{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, effect)
		if len(validation.IsQualifiedName(key)) > 0 || !isEffect {
			c.fail(tolerationFlag, "%q is not KEY[=VALUE][:EFFECT], with an effect of NoSchedule, PreferNoSchedule or NoExecute", text)
		}
		tolerations = append(tolerations, t)
	}
	return tolerations
}

func (c *call) exits() model.KnownExits {
	exits := model.KnownExits{}
	c.pairs(expectExitFlag, func(container, text string) error {
		codes, err := model.ParseExit(text)
		known := exits[container]
		known.Own = new(slices.Concat(ptr.Deref(known.Own, nil), codes))
		exits[container] = known
		return err
	})
	c.pairs(expectExitOnTermFlag, func(container, text string) error {
		code, err := strconv.ParseUint(text, 10, 8)
		if err != nil {
			return fmt.Errorf("%q is not an exit code from 0 to 255; a program that ignores SIGTERM ends with 137", text)
		}
		known := exits[container]
		if known.OnTerm != nil && *known.OnTerm != int32(code) {
			return fmt.Errorf("the container %s has two codes; give one", container)
		}
		known.OnTerm = new(int32(code))
		exits[container] = known
		return nil
	})
	return exits
}

// userPods reads --scenario-file and --pod-template, and gives config their objects and notes.
func (c *call) userPods(config *run.Config) scenario.Catalog {
	options := scenario.TemplateOptions{
		Stdin:        c.Stdin,
		Exits:        c.exits(),
		CreateClaims: c.isOn(createClaimsFlag),
		HasNamespace: c.isSet(namespaceFlag),
	}
	for _, flag := range []cli.Flag{expectExitFlag, expectExitOnTermFlag} {
		if len(c.texts(flag)) > 0 && !c.isSet(podTemplateFlag) {
			c.fail(flag, "it describes the pods of --pod-template; scenarios have their own expectations")
		}
	}
	own, ownErr := scenario.ReadFiles(c.texts(scenarioFileFlag))
	templates, templateErr := scenario.ReadTemplates(c.texts(podTemplateFlag), options)
	c.err = cmp.Or(c.err, ownErr, templateErr)
	if c.err != nil {
		return nil
	}
	if slices.Contains(slices.Concat(own.Names(), templates.Catalog.Names()), model.ControlScenario) {
		c.err = fmt.Errorf("podchurn's control pods are called %s, and so is one of your own; rename that", model.ControlScenario)
	}
	scenarios := own.ByName()
	for _, name := range templates.Catalog.Names() {
		if scenarios[name] != nil {
			c.err = fmt.Errorf("a scenario and a template are both called %s; rename one", name)
		}
	}
	c.checkInNamespace(pullSecretFlag, scenario.Secret, templates.Objects)
	c.checkInNamespace(serviceAccountFlag, scenario.ServiceAccount, templates.Objects)
	config.Plan.Objects = templates.Objects
	config.Notes = append(config.Notes, templates.Notes...)
	return append(own, templates.Catalog...)
}

// checkInNamespace fails where a flag names an object that the run's own namespace would lack.
func (c *call) checkInNamespace(flag cli.Flag, kind scenario.ObjectKind, objects []scenario.Object) {
	for _, name := range c.texts(flag) {
		isNamed := func(o scenario.Object) bool { return scenario.KeyOf(o) == scenario.ObjectKey{Kind: kind, Name: name} }
		if !c.isSet(namespaceFlag) && !slices.ContainsFunc(objects, isNamed) {
			c.fail(flag, "a new namespace would not have it; pass the --namespace that does")
		}
	}
}

// mix is what --scenario names, or else the user's own pods, or else the fallback of the built-in ones.
func (c *call) mix(config *run.Config, fallback []string) []scenario.Weighted {
	own := c.userPods(config)
	choices := c.texts(scenarioFlag)
	if len(choices) == 0 && len(own) > 0 {
		choices = own.Names()
	} else if len(choices) == 0 {
		choices = fallback
	}
	catalog := scenario.Builtin().With(own).With(scenario.ControlAlone(own))
	mix, err := catalog.Mix(choices)
	if err != nil {
		c.fail(scenarioFlag, "%w", err)
	}
	chosen := map[*scenario.Scenario]bool{}
	for _, w := range mix {
		chosen[w.Scenario] = true
	}
	if left := slices.DeleteFunc(own, func(s *scenario.Scenario) bool { return chosen[s] }); len(left) > 0 {
		config.Notes = append(config.Notes, phrase.Few(left.Names(), 8)+": not in the mix, since no --scenario names it")
	}
	mix = c.withoutSkipped(mix, catalog)
	hasTemplate := slices.ContainsFunc(mix, func(w scenario.Weighted) bool { return w.IsTemplate() })
	if !hasTemplate && !c.isSet(pullSecretFlag) && !c.isSet(serviceAccountFlag) {
		config.Plan.Objects = nil
	}
	return mix
}

func (c *call) withoutSkipped(mix []scenario.Weighted, catalog scenario.Catalog) []scenario.Weighted {
	for _, name := range c.texts(skipScenarioFlag) {
		skipped, err := catalog.Find(name)
		mix = slices.DeleteFunc(mix, func(w scenario.Weighted) bool { return slices.Contains(skipped, w.Scenario) })
		if err != nil {
			c.fail(skipScenarioFlag, "%w", err)
		} else if len(mix) == 0 {
			c.fail(skipScenarioFlag, "it leaves no scenario to run; skip fewer, or name more with --scenario")
		}
	}
	return mix
}

// runtimeClass is the flag's, or else the one that the user's own pods name.
func (c *call) runtimeClass(mix []scenario.Weighted) string {
	if c.isSet(runtimeClassFlag) {
		return c.text(runtimeClassFlag)
	}
	if c.isSet(expectClassFlag) {
		// Setting a class ourselves would hide a webhook that is down.
		return model.NoRuntimeClass
	}
	named := ""
	for _, w := range mix {
		own := ptr.Deref(w.Pod.RuntimeClassName, "")
		if named != "" && own != "" && own != named {
			c.err = errors.New("the pods name the RuntimeClasses " + named + " and " + own + ", and a run tests one; choose it with --runtime-class")
		}
		named = cmp.Or(named, own)
	}
	return named
}
