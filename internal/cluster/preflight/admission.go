package preflight

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/actions"
	"podchurn/internal/cluster/cleanup"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// avoidControlPods is the hint for anything that keeps control pods from running.
const avoidControlPods = "Templates need no control pods if --expect-exit-on-term names each of their containers"

// admission sends the run's pods through server-side dry runs.
type admission struct {
	helpers *helperpod.Runner
	owned   *cleanup.Owned
	options scenario.Options
	result  *cluster.PreflightResult
}

// admitMix creates each scenario's objects, and admits its pod for each class.
func (a *admission) admitMix(ctx context.Context, mix []scenario.Weighted, objects *objectCreator) error {
	for _, s := range mix {
		if err := objects.claims.checkEphemeralVolumes(ctx, s.Scenario); err != nil {
			return err
		}
		if reason := a.checkPermissions(ctx, s.Scenario, objects); reason != "" {
			a.result.Skip(s.Name, reason)
			continue
		}
		if err := objects.createScenarioObjects(ctx, s.Scenario, a.options); err != nil {
			return err
		}
		for _, variant := range a.result.Variants() {
			if err := a.admit(ctx, s, variant); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkPermissions says which RBAC permission a scenario lacks, or returns "".
func (a *admission) checkPermissions(ctx context.Context, s *scenario.Scenario, objects *objectCreator) string {
	if s.Expect.NeedsEvents() && !a.result.WatchesEvents {
		return "this user may not watch Events"
	}
	for _, object := range s.Objects(a.options) {
		if reason := objects.checkPermissions(ctx, scenario.KeyOf(object).Kind); reason != "" {
			return reason
		}
	}
	for _, action := range s.Expect.Actions {
		needed := actions.Permissions[action.Verb()]
		scope := a.owned.Namespace
		if action.Verb() == model.StatsVerb {
			scope = scope.Client.In(metav1.NamespaceAll)
		}
		if !scope.Can(ctx, needed.Verb, needed.Resource) {
			return fmt.Sprintf("this user may not %s %s", needed.Verb, needed.Resource)
		}
	}
	return ""
}

func (a *admission) admit(ctx context.Context, s scenario.Weighted, variant string) error {
	if a.result.Skipped[s.Name] != "" {
		return nil
	}
	template := s.Build(a.options.OfVariant(variant))
	a.owned.AnnotateLongestWait(template)
	a.helpers.Redactor.AllowNamesIn(template)
	admitted, err := a.dryRun(ctx, template)
	if err == nil {
		err = a.dryRunResizes(ctx, s.Scenario, template)
	}
	if err != nil {
		if reason := reasonToSkip(s.Scenario, err, a.result.Environment.Server); reason != "" {
			a.result.Skip(s.Name, reason)
			return nil
		}
		return hint.Add(fmt.Errorf("the cluster refuses the pod of scenario %s: %w", s.Name, err), helperpod.AdmissionHint(err))
	}
	if variant != "" && classOf(admitted) != variant {
		return hint.Add(fmt.Errorf("--versus %s: a webhook gives its pods the RuntimeClass %s", variant, classOf(admitted)),
			"Pass a --namespace that the webhook leaves alone")
	}
	hasInjectedContainer := len(admitted.Spec.Containers) > len(template.Spec.Containers)
	if hasInjectedContainer && model.IsTerminal(s.Expect.Phase) {
		a.result.Skip(s.Name, "a webhook adds a container to its pod, which may keep it from ending")
		return nil
	}
	if !s.Expect.SandboxMayFail {
		a.noteAddedLimits(template, admitted)
	}
	a.result.Admit(workload.PreparedScenario{Weighted: s, Variant: variant, Template: template}, admitted)
	return nil
}

func classOf(p *corev1.Pod) string {
	return ptr.Deref(p.Spec.RuntimeClassName, model.NoRuntimeClass)
}

// reasonToSkip returns "" if the rejection of a scenario's pod should stop the run.
func reasonToSkip(s *scenario.Scenario, err error, serverVersion string) string {
	if !s.IsTemplate() {
		if s.NeedsRoot() && helperpod.IsSecurityDenial(err) {
			return "root is forbidden here: " + err.Error()
		}
		if apierrors.IsForbidden(err) && isTestedFeatureDenied(s, err) {
			return "what it asks for is forbidden here: " + err.Error()
		}
	}
	if isOlder(serverVersion, s.OldestKubelet()) {
		return fmt.Sprintf("it needs Kubernetes %s, and the API server is %s", s.OldestKubelet(), serverVersion)
	}
	return ""
}

// isTestedFeatureDenied reports whether a pod was rejected for something that its scenario tests, and that no flag changes.
func isTestedFeatureDenied(s *scenario.Scenario, err error) bool {
	if s.SizesItself() && helperpod.Mentions(err, "usage per", "ratio per", "exceeded quota") {
		return true
	}
	security := s.Pod.SecurityContext
	if security == nil {
		return false
	}
	if security.FSGroup != nil && helperpod.Mentions(err, "fsgroup") {
		return true
	}
	return len(security.Sysctls) > 0 && helperpod.Mentions(err, "sysctl")
}

// admitControls gives each template its control pod. On kwok's nodes there is no runtime to check.
func (a *admission) admitControls(ctx context.Context) error {
	for i := range a.result.Scenarios {
		prepared := &a.result.Scenarios[i]
		control := workload.ControlFor(prepared.Scenario, prepared.Variant, a.options)
		if control == nil || a.result.Sandbox == model.NoSandbox {
			continue
		}
		a.owned.AnnotateLongestWait(control.Template)
		admitted, err := a.dryRun(ctx, control.Template)
		if err != nil {
			return hint.Add(fmt.Errorf("the cluster refuses the control pod of %s, which runs --image: %w", prepared.Name, err),
				helperpod.AdmissionHint(err)+".\n"+avoidControlPods)
		}
		prepared.Control = control
		a.result.Controls = append(a.result.Controls, admitted)
	}
	return nil
}

// dryRun substitutes the default ServiceAccount for one that --dry-run has not really created.
func (a *admission) dryRun(ctx context.Context, template *corev1.Pod) (*corev1.Pod, error) {
	account := scenario.ObjectKey{Kind: scenario.ServiceAccount, Name: template.Spec.ServiceAccountName}
	isOurs := slices.ContainsFunc(a.result.Made, func(object scenario.Object) bool { return scenario.KeyOf(object) == account })
	if !a.owned.DryRun || !isOurs {
		return a.helpers.DryRun(ctx, template)
	}
	p := *template
	p.Spec.ServiceAccountName = ""
	admitted, err := a.helpers.DryRun(ctx, &p)
	if err != nil {
		return nil, err
	}
	admitted.Spec.ServiceAccountName = account.Name
	admitted.Spec.DeprecatedServiceAccount = account.Name
	return admitted, nil
}

// dryRunResizes tries the pod at each size that its actions give it.
func (a *admission) dryRunResizes(ctx context.Context, s *scenario.Scenario, template *corev1.Pod) error {
	p := template.DeepCopy()
	for _, action := range s.Expect.Actions {
		if action.Resize == nil {
			continue
		}
		resources := &actions.FindContainer(p, action.Container).Resources
		resources.Requests = scenario.WithMissing(action.Resize.Requests, resources.Requests)
		resources.Limits = scenario.WithMissing(action.Resize.Limits, resources.Limits)
		if _, err := a.dryRun(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (a *admission) noteAddedLimits(sent, admitted *corev1.Pod) {
	for i := range min(len(sent.Spec.Containers), len(admitted.Spec.Containers)) {
		limits := admitted.Spec.Containers[i].Resources.Limits
		switch {
		case !limits.Cpu().IsZero() && limits.Memory().IsZero():
			a.result.Notef("pods have a CPU limit and no memory limit, which gives a 32 MiB VM on Kata's runtime-rs; pass --limits with both")
		case len(limits) > len(sent.Spec.Containers[i].Resources.Limits):
			a.result.Notef("admission adds limits to the pods (cpu %s, memory %s), and on Kata they size the VM", limits.Cpu(), limits.Memory())
		}
	}
}
