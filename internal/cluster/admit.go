package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// makeOwnObjects makes a scenario's ConfigMaps and Secrets, or skips it for a right that it lacks.
func (c *session) makeOwnObjects(ctx context.Context, s *scenario.Scenario) error {
	if reason := c.lacksRights(ctx, s); reason != "" {
		c.result.skip(s.Name, reason)
		return nil
	}
	for _, object := range s.Objects(c.options) {
		if _, err := c.provide(ctx, object); apierrors.IsForbidden(err) {
			c.result.skip(s.Name, firstLine(err))
			return nil
		} else if err != nil {
			return fmt.Errorf("scenario %s: %w", s.Name, err)
		}
	}
	return nil
}

// admit tries a scenario's pod in a server-side dry run.
func (c *session) admit(ctx context.Context, s scenario.Weighted, variant string) error {
	if c.result.Skipped[s.Name] != "" {
		return nil
	}
	template := s.Build(c.options.OfVariant(variant))
	c.markLongestWait(template)
	c.plan.Redactor.AllowNamesIn(template)
	admitted, err := c.dryRun(ctx, template)
	if err == nil {
		err = c.admitResizes(ctx, s.Scenario, template)
	}
	switch {
	case err != nil && s.NeedsRoot() && !s.IsTemplate() && isSecurityRefusal(err):
		c.result.skip(s.Name, "root is forbidden here: "+err.Error())
		return nil
	case err != nil && apierrors.IsForbidden(err) && !s.IsTemplate() && isOverOwnAsk(s.Scenario, err):
		c.result.skip(s.Name, "what it asks for is forbidden here: "+err.Error())
		return nil
	case err != nil && predates(c.result.Environment.Server, s.OldestKubelet()):
		c.result.skip(s.Name, fmt.Sprintf("it needs Kubernetes %s, and the API server is %s", s.OldestKubelet(), c.result.Environment.Server))
		return nil
	case err != nil:
		return fmt.Errorf("the cluster refuses the pod of scenario %s: %w.\n%s", s.Name, err, mendRefusal(err))
	case variant != "" && ptr.Deref(admitted.Spec.RuntimeClassName, model.NoRuntimeClass) != variant:
		return fmt.Errorf("--versus %s: a webhook gives its pods the RuntimeClass %s.\nPass a --namespace that the webhook leaves alone", variant, ptr.Deref(admitted.Spec.RuntimeClassName, model.NoRuntimeClass))
	}
	if len(admitted.Spec.Containers) > len(template.Spec.Containers) && model.IsTerminal(s.Expect.Phase) {
		c.result.skip(s.Name, "a webhook adds a container to its pod, which may keep it from ending")
		return nil
	}
	c.warnOfAddedLimits(template, admitted)
	c.result.Admit(workload.PreparedScenario{Weighted: s, Variant: variant, Template: template}, admitted)
	return nil
}

// withoutControls is a way out of anything that keeps control pods from running.
const withoutControls = "Templates need no control pods if --expect-exit-on-term names each of their containers"

// admitControls gives each template its control pod. Where kwok plays the nodes, there is no runtime to check.
func (c *session) admitControls(ctx context.Context) error {
	for i := range c.result.Scenarios {
		prepared := &c.result.Scenarios[i]
		control := workload.ControlFor(prepared.Scenario, prepared.Variant, c.options)
		if control == nil || c.result.Sandbox == model.NoSandbox {
			continue
		}
		c.markLongestWait(control.Template)
		admitted, err := c.dryRun(ctx, control.Template)
		if err != nil {
			return fmt.Errorf("the cluster refuses the control pod of %s, which runs --image: %w.\n%s.\n%s", prepared.Name, err, mendRefusal(err), withoutControls)
		}
		prepared.Control = control
		c.result.Controls = append(c.result.Controls, admitted)
	}
	return nil
}

func (c *session) lacksRights(ctx context.Context, s *scenario.Scenario) string {
	if len(s.Expect.Events)+len(s.Expect.NoEvents) > 0 && !c.result.WatchesEvents {
		return "this user may not watch Events"
	}
	for _, object := range s.Objects(c.options) {
		if why := c.mayNotMake(ctx, scenario.KeyOf(object).Kind); why != "" {
			return why
		}
	}
	for _, action := range s.Expect.Actions {
		if right := rightFor[action.Verb()]; !c.may(ctx, right.verb, right.resource, c.namespace) {
			return fmt.Sprintf("this user may not %s %s", right.verb, right.resource)
		}
	}
	return ""
}

// dryRun waits out what a new namespace refuses for a moment: its ServiceAccount comes later.
func (c *session) dryRun(ctx context.Context, template *corev1.Pod) (*corev1.Pod, error) {
	p := *template
	p.GenerateName = cmp.Or(template.Labels[model.ScenarioLabel], "agent") + "-"
	// A dry run has not made the pod's ServiceAccount, so the default one stands in.
	account := scenario.ObjectKey{Kind: scenario.ServiceAccount, Name: p.Spec.ServiceAccountName}
	isUnmade := c.plan.DryRun && slices.ContainsFunc(c.result.Made, func(made scenario.Object) bool { return scenario.KeyOf(made) == account })
	if isUnmade {
		p.Spec.ServiceAccountName = ""
	}
	var admitted *corev1.Pod
	isEarly := func(err error) bool {
		return apierrors.IsConflict(err) || strings.Contains(err.Error(), "status unknown for quota") ||
			c.ownsNamespace && (strings.Contains(err.Error(), `serviceaccount "default" not found`) || strings.Contains(err.Error(), "unable to find annotation"))
	}
	err := apicall.Retry(ctx, 10, isEarly, func() (err error) {
		admitted, err = c.podsIn(c.namespace).Create(ctx, &p, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	if isUnmade && err == nil {
		admitted.Spec.ServiceAccountName, admitted.Spec.DeprecatedServiceAccount = account.Name, account.Name
	}
	if err != nil {
		return nil, c.plan.Redactor.Refusal(err)
	}
	return admitted, nil
}

// admitResizes tries the pod at each size that its actions give it.
func (c *session) admitResizes(ctx context.Context, s *scenario.Scenario, template *corev1.Pod) error {
	p := template.DeepCopy()
	for _, action := range s.Expect.Actions {
		if action.Resize == nil {
			continue
		}
		size := &containerOf(p, action.Container).Resources
		size.Requests, size.Limits = scenario.WithMissing(action.Resize.Requests, size.Requests), scenario.WithMissing(action.Resize.Limits, size.Limits)
		if _, err := c.dryRun(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// isOverOwnAsk reports whether a pod was refused for something that its scenario is there to try, and that no flag changes.
func isOverOwnAsk(s *scenario.Scenario, err error) bool {
	text, security := strings.ToLower(err.Error()), cmp.Or(s.Pod.SecurityContext, &corev1.PodSecurityContext{})
	isTooLarge := strings.Contains(text, "usage per") || strings.Contains(text, "ratio per") || strings.Contains(text, "exceeded quota")
	return isTooLarge && s.SizesItself() || security.FSGroup != nil && strings.Contains(text, "fsgroup") || len(security.Sysctls) > 0 && strings.Contains(text, "sysctl")
}

func isSecurityRefusal(err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, "podsecurity") || strings.Contains(text, "security context") || strings.Contains(text, "runas") || strings.Contains(text, "root")
}

func mendRefusal(err error) string {
	switch text := strings.ToLower(err.Error()); {
	case strings.Contains(text, "exceeded quota"):
		return "Free or raise the quota, or pass another --namespace"
	case strings.Contains(text, "must specify"), strings.Contains(text, "usage per"):
		return "Pass --requests, or --limits with both resources, as in --limits cpu=1,memory=256Mi"
	case strings.Contains(text, "runtimeclass"):
		return "Pass another --runtime-class, or --runtime-class none for the default runtime"
	case strings.Contains(text, "serviceaccount"):
		return "Pass a --service-account that exists in the --namespace, or put it beside the --pod-template"
	case isSecurityRefusal(err):
		return "Change the pod's securityContext, or pass a --namespace that allows it"
	case apierrors.IsNotFound(err):
		return "Create the namespace, or leave --namespace out for one of the run's own"
	case apierrors.IsInvalid(err):
		return "Correct the pod, or the flag that set that field"
	default:
		return "Pass another --namespace, or ask the cluster's owner to admit such pods"
	}
}

func (c *session) warnOfAddedLimits(sent, admitted *corev1.Pod) {
	for i := range min(len(sent.Spec.Containers), len(admitted.Spec.Containers)) {
		asked, got := sent.Spec.Containers[i].Resources.Limits, admitted.Spec.Containers[i].Resources.Limits
		switch {
		case !got.Cpu().IsZero() && got.Memory().IsZero():
			c.result.notef("pods have a CPU limit and no memory limit, which gives a 32 MiB VM on Kata's runtime-rs; pass --limits with both")
		case len(got) > len(asked):
			c.result.notef("admission adds limits to the pods (cpu %s, memory %s), and on Kata they size the VM", got.Cpu(), got.Memory())
		}
	}
}
