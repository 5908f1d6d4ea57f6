package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podchurn/internal/apicall"
	"podchurn/internal/hint"
	"podchurn/internal/phrase"
	"podchurn/internal/scenario"
)

// Kubernetes creates these in every namespace.
var (
	defaultAccount = scenario.ObjectKey{Kind: scenario.ServiceAccount, Name: "default"}
	rootCA         = scenario.ObjectKey{Kind: scenario.ConfigMap, Name: "kube-root-ca.crt"}
)

// missingObjectsError lists what the templates refer to and the namespace does not have.
type missingObjectsError struct {
	lines  []string
	advice string
}

func (e *missingObjectsError) Error() string {
	return "the pods refer to what the namespace does not have:\n  " + strings.Join(e.lines, "\n  ") + "\n" + e.advice
}

// lookup is the result of getting one object. Both fields are zero if it does not exist.
type lookup struct {
	object      scenario.Object
	isForbidden bool
}

// referenceCheck checks that the objects and keys that users' pods refer to exist.
type referenceCheck struct {
	objects        *objectCreator
	cache          map[scenario.ObjectKey]lookup
	missing, notes phrase.Remarks
	isClaimMissing bool
}

// checkReferences retries in a new namespace, to give operators a moment to copy their objects into it.
func checkReferences(ctx context.Context, objects *objectCreator) error {
	isRetriable := func(err error) bool {
		_, isMissing := errors.AsType[*missingObjectsError](err)
		return isMissing && objects.owned.OwnsNamespace
	}
	return apicall.Retry(ctx, 5, isRetriable, func() error {
		check := &referenceCheck{objects: objects, cache: map[scenario.ObjectKey]lookup{}}
		return check.run(ctx)
	})
}

func (r *referenceCheck) run(ctx context.Context) error {
	plan, result := r.objects.plan, r.objects.result
	for _, object := range result.Made {
		r.cache[scenario.KeyOf(object)] = lookup{object: object}
	}
	for _, s := range plan.Mix {
		if !s.IsTemplate() {
			continue
		}
		spec := &s.Build(plan.Pods).Spec
		for _, reference := range scenario.References(spec) {
			if err := r.check(ctx, s.Name, spec, reference); err != nil {
				return err
			}
		}
	}
	if lines := r.missing.Lines(); len(lines) > 0 {
		return &missingObjectsError{lines: lines, advice: r.advice()}
	}
	result.Notes = append(result.Notes, r.notes.Lines()...)
	return nil
}

func (r *referenceCheck) advice() string {
	advice := "Add what is missing to the files, or pass a --namespace that has it"
	if r.isClaimMissing {
		advice += ". A claim in the files is only created with --create-claims"
	}
	var denials []string
	for _, kind := range scenario.ObjectKinds {
		if reason := r.objects.denials[kind]; reason != "" {
			denials = append(denials, reason)
		}
	}
	if len(denials) > 0 {
		advice += ". Objects in the files were not created, since " + strings.Join(denials, ", and ")
	}
	return advice
}

func (r *referenceCheck) check(ctx context.Context, template string, spec *corev1.PodSpec, reference scenario.Reference) error {
	key := reference.Object()
	if key == defaultAccount || key == rootCA {
		return nil
	}
	found, err := r.get(ctx, key)
	if err != nil {
		return hint.Add(fmt.Errorf("cannot read the %s: %w", key, err), "Check that kubectl works, and try again")
	}
	hasCSIVolume := slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.CSI != nil })
	switch {
	case reference.Optional:
	case found.isForbidden:
		r.notes.Add(key.String(), "not checked, since this user may not get it")
	case found.object != nil:
		for _, entry := range reference.Keys {
			if !scenario.HasKey(found.object, entry) {
				r.missing.Add(template, fmt.Sprintf("the key %s of the %s, for %s", entry, key, reference.Where))
			}
		}
	case reference.IsPullSecret:
		r.notes.Add(key.String(), "this pull secret is missing, so a pull may fail")
	case key.Kind == scenario.Secret && hasCSIVolume:
		r.notes.Add(key.String(), "it is missing, and is left to the pod's CSI driver to create")
	default:
		if key.Kind == scenario.Claim {
			r.isClaimMissing = true
		}
		r.missing.Add(template, fmt.Sprintf("the %s, for %s", key, reference.Where))
	}
	return nil
}

func (r *referenceCheck) get(ctx context.Context, key scenario.ObjectKey) (lookup, error) {
	found, isCached := r.cache[key]
	if isCached || r.objects.usesStandInNamespace() {
		return found, nil
	}
	object, err := r.objects.owned.Namespace.GetObject(ctx, key)
	switch {
	case err == nil:
		found.object = object
	case apierrors.IsForbidden(err):
		found.isForbidden = true
	case !apierrors.IsNotFound(err):
		return found, err
	}
	r.cache[key] = found
	return found, nil
}
