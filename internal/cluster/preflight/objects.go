package preflight

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podchurn/internal/apicall"
	"podchurn/internal/cluster"
	"podchurn/internal/cluster/cleanup"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/scenario"
)

var (
	errTerminating = errors.New("it is still being deleted")
	errVanished    = errors.New("it keeps being created and deleted")
	errUsersClaim  = errors.New("the namespace has a claim of that name, whose volume may hold someone's data")
)

// objectCreator creates the ConfigMaps, Secrets, ServiceAccounts and claims that the run's pods refer to.
type objectCreator struct {
	owned  *cleanup.Owned
	plan   *cluster.Plan
	claims *claimGuard
	result *cluster.PreflightResult
	// denials caches the results of checkPermissions.
	denials map[scenario.ObjectKind]string
}

func newObjectCreator(owned *cleanup.Owned, plan *cluster.Plan, claims *claimGuard, result *cluster.PreflightResult) *objectCreator {
	return &objectCreator{owned: owned, plan: plan, claims: claims, result: result, denials: map[scenario.ObjectKind]string{}}
}

// checkPermissions says which RBAC permissions are missing to create and clean up objects of a kind, or returns "".
func (c *objectCreator) checkPermissions(ctx context.Context, kind scenario.ObjectKind) string {
	reason, ok := c.denials[kind]
	if ok {
		return reason
	}
	if denied := c.owned.Namespace.DeniedVerbs(ctx, kind.Resource(), "create", "get", "list", "patch", "delete"); len(denied) > 0 {
		reason = fmt.Sprintf("this user may not %s %s", strings.Join(denied, " or "), kind.Resource())
	}
	c.denials[kind] = reason
	return reason
}

// createTemplateObjects creates the objects in the templates' files.
func (c *objectCreator) createTemplateObjects(ctx context.Context) error {
	var remarks phrase.Remarks
	for _, object := range c.plan.Objects {
		key := scenario.KeyOf(object)
		if reason := c.checkPermissions(ctx, key.Kind); reason != "" {
			remarks.Add(key.String(), "not created, since "+reason)
			continue
		}
		if claim, ok := object.(*corev1.PersistentVolumeClaim); ok {
			if err := c.claims.check(ctx, "the claim "+key.Name, claim.ObjectMeta, &claim.Spec); err != nil {
				return err
			}
		}
		remark, err := c.ensure(ctx, object)
		if err != nil {
			return err
		}
		remarks.Add(key.String(), remark)
	}
	c.result.Notes = append(c.result.Notes, remarks.Lines()...)
	return nil
}

// createScenarioObjects creates a scenario's ConfigMaps and Secrets, and skips the scenario if that is forbidden.
func (c *objectCreator) createScenarioObjects(ctx context.Context, s *scenario.Scenario, options scenario.Options) error {
	for _, object := range s.Objects(options) {
		_, err := c.ensure(ctx, object)
		if apierrors.IsForbidden(err) {
			c.result.Skip(s.Name, hint.Strip(err))
			return nil
		}
		if err != nil {
			return fmt.Errorf("scenario %s: %w", s.Name, err)
		}
	}
	return nil
}

// ensure creates an object, or uses an existing one of that name. The remark tells the user which.
func (c *objectCreator) ensure(ctx context.Context, given scenario.Object) (remark string, err error) {
	object, _ := given.DeepCopyObject().(scenario.Object)
	c.owned.Mark(object)
	err = apicall.Retry(ctx, cleanup.SharingTries, isRace, func() (err error) {
		remark, err = c.createOrUse(ctx, object)
		return err
	})
	if err != nil {
		return "", hint.Add(fmt.Errorf("cannot create the %s: %w", scenario.KeyOf(object), c.plan.Redactor.Refusal(err)), objectHint(err))
	}
	return remark, nil
}

func isRace(err error) bool {
	if errors.Is(err, errTerminating) || errors.Is(err, errVanished) {
		return true
	}
	return apierrors.IsConflict(err) || kube.IsQuotaNotReady(err)
}

func objectHint(err error) string {
	switch {
	case errors.Is(err, errUsersClaim):
		return "Rename it in its file, or leave --create-claims out to let the pods write to that volume"
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return "Correct it in its file"
	case apierrors.IsNotFound(err):
		return helperpod.AdmissionHint(err)
	default:
		return "Pass a --namespace that has it, or that admits it"
	}
}

// usesStandInNamespace reports whether a dry run is using the context's namespace in place of the run's own, which would be empty.
func (c *objectCreator) usesStandInNamespace() bool {
	return c.plan.DryRun && c.plan.Namespace == ""
}

func (c *objectCreator) createOrUse(ctx context.Context, object scenario.Object) (remark string, err error) {
	const created = "created for the run, and removed with it"
	namespace := c.owned.Namespace
	key := scenario.KeyOf(object)
	// A create that is interrupted may still take effect.
	c.owned.Track(key)
	if c.plan.Namespace != "" {
		// Validation and quota would reject a create before its name is looked at.
		if _, err := namespace.GetObject(ctx, key); err == nil {
			return c.useExisting(ctx, key)
		}
	}
	err = namespace.CreateObject(ctx, object, c.plan.DryRun)
	exists := apierrors.IsAlreadyExists(err)
	switch {
	case err == nil, exists && c.usesStandInNamespace():
	case exists && c.owned.OwnsNamespace && key == defaultAccount:
		// The ServiceAccount controller created it first.
		return created, namespace.UpdateObject(ctx, object)
	case exists:
		return c.useExisting(ctx, key)
	default:
		return "", err
	}
	c.result.Made = append(c.result.Made, object)
	if c.plan.DryRun {
		return "would be " + created, nil
	}
	return created, nil
}

func (c *objectCreator) useExisting(ctx context.Context, key scenario.ObjectKey) (remark string, err error) {
	existing, err := c.owned.Namespace.GetObject(ctx, key)
	switch {
	case apierrors.IsNotFound(err):
		return "", errVanished
	case err != nil:
		return "", err
	case existing.GetDeletionTimestamp() != nil:
		return "", errTerminating
	case cleanup.IsShareable(existing):
		return c.share(ctx, existing)
	}
	c.owned.Untrack(key)
	if key.Kind == scenario.Claim {
		return "", errUsersClaim
	}
	return "exists already, so it is used as it is, and left alone", nil
}

func (c *objectCreator) share(ctx context.Context, object scenario.Object) (remark string, err error) {
	err = c.owned.Share(ctx, object)
	if apierrors.IsNotFound(err) {
		return "", errVanished
	}
	if creator := object.GetLabels()[model.RunLabel]; creator != c.plan.RunID {
		return "shared with the run " + creator + "; the last to end removes it", err
	}
	return "shared with another process of this run; the last to end removes it", err
}
