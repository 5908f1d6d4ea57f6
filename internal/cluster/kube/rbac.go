package kube

import (
	"context"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
)

// Can is kubectl auth can-i. resource may name a subresource, as in pods/exec.
func (n *Namespace) Can(ctx context.Context, verb, resource string) bool {
	resource, subresource, _ := strings.Cut(resource, "/")
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: verb, Resource: resource, Subresource: subresource, Namespace: n.Name,
	}
	err := n.Client.authorization.Post().Resource("selfsubjectaccessreviews").Body(review).Do(ctx).Into(review)
	if err != nil {
		// The real call will show whether it is allowed.
		return true
	}
	return review.Status.Allowed
}

// CanListAndWatch reports whether RBAC allows both verbs.
func (n *Namespace) CanListAndWatch(ctx context.Context, resource string) bool {
	return n.Can(ctx, "list", resource) && n.Can(ctx, "watch", resource)
}

// DeniedVerbs returns the verbs that RBAC does not allow on a resource.
func (n *Namespace) DeniedVerbs(ctx context.Context, resource string, verbs ...string) []string {
	var denied []string
	for _, verb := range verbs {
		if !n.Can(ctx, verb, resource) {
			denied = append(denied, verb)
		}
	}
	return denied
}
