package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podchurn/internal/apicall"
	"podchurn/internal/phrase"
	"podchurn/internal/scenario"
)

// This file finds what users' pods refer to, and names what nothing satisfies.

// Kubernetes puts these into every namespace.
var (
	defaultAccount = scenario.ObjectKey{Kind: scenario.ServiceAccount, Name: "default"}
	rootCA         = scenario.ObjectKey{Kind: scenario.ConfigMap, Name: "kube-root-ca.crt"}
)

// lookup is what is known of one object. Both fields are zero for one that is missing.
type lookup struct {
	object   scenario.Object
	isHidden bool
}

type referenceCheck struct {
	*session
	known          map[scenario.ObjectKey]lookup
	missing, notes phrase.Remarks
	wantsClaim     bool
}

type unmetReferences struct{ error }

// checkReferences gives operators a moment to copy their objects into a namespace that is new.
func (c *session) checkReferences(ctx context.Context) error {
	isEarly := func(err error) bool {
		_, isUnmet := err.(unmetReferences) //nolint:errorlint // It is never wrapped.
		return isUnmet && c.ownsNamespace
	}
	return apicall.Retry(ctx, 5, isEarly, func() error { return (&referenceCheck{session: c, known: map[scenario.ObjectKey]lookup{}}).run(ctx) })
}

func (r *referenceCheck) run(ctx context.Context) error {
	for _, object := range r.result.Made {
		r.known[scenario.KeyOf(object)] = lookup{object: object}
	}
	for _, s := range r.plan.Mix {
		if !s.IsTemplate() {
			continue
		}
		spec := &s.Build(r.plan.Pods).Spec
		for _, reference := range scenario.References(spec) {
			if err := r.check(ctx, s.Name, spec, reference); err != nil {
				return err
			}
		}
	}
	if lines := r.missing.Lines(); len(lines) > 0 {
		wayOut := "Add what is missing to the files, or pass a --namespace that has it"
		if r.wantsClaim {
			wayOut += ". A claim in the files is only made with --create-claims"
		}
		if why := r.rightsThatLack(); why != "" {
			wayOut += ". Objects in the files were not made, since " + why
		}
		return unmetReferences{fmt.Errorf("the pods refer to what the namespace does not have:\n  %s\n%s", strings.Join(lines, "\n  "), wayOut)}
	}
	r.result.Notes = append(r.result.Notes, r.notes.Lines()...)
	return nil
}

func (r *referenceCheck) rightsThatLack() string {
	var all []string
	for _, kind := range scenario.ObjectKinds {
		if why := r.missingRights[kind]; why != "" {
			all = append(all, why)
		}
	}
	return strings.Join(all, ", and ")
}

func (r *referenceCheck) check(ctx context.Context, template string, spec *corev1.PodSpec, reference scenario.Reference) error {
	key := reference.Object()
	if key == defaultAccount || key == rootCA {
		return nil
	}
	found, err := r.find(ctx, key)
	switch hasCSI := slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.CSI != nil }); {
	case err != nil:
		return fmt.Errorf("cannot read the %s: %w.\nCheck that kubectl works, and try again", key, err)
	case reference.Optional:
	case found.isHidden:
		r.notes.Add(key.String(), "not checked, since this user may not get it")
	case found.object == nil && reference.IsPullSecret:
		r.notes.Add(key.String(), "this pull secret is missing, so a pull may fail")
	case found.object == nil && key.Kind == scenario.Secret && hasCSI:
		r.notes.Add(key.String(), "it is missing, and is left to the pod's CSI driver to make")
	case found.object == nil:
		r.wantsClaim = r.wantsClaim || key.Kind == scenario.Claim
		r.missing.Add(template, fmt.Sprintf("the %s, for %s", key, reference.Where))
	default:
		for _, entry := range reference.Keys {
			if !scenario.HasKey(found.object, entry) {
				r.missing.Add(template, fmt.Sprintf("the key %s of the %s, for %s", entry, key, reference.Where))
			}
		}
	}
	return nil
}

func (r *referenceCheck) find(ctx context.Context, key scenario.ObjectKey) (lookup, error) {
	// A dry run tries its pods in a namespace other than the empty one that they would get.
	if found, isKnown := r.known[key]; isKnown || r.plan.DryRun && r.plan.Namespace == "" {
		return found, nil
	}
	object, err := r.getObject(ctx, key)
	switch {
	case err == nil:
		r.known[key] = lookup{object: object}
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		r.known[key] = lookup{isHidden: apierrors.IsForbidden(err)}
	default:
		return lookup{}, err
	}
	return r.known[key], nil
}
