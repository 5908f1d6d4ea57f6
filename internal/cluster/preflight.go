package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

const preflightTimeout = 3 * time.Minute

// Prepare finds out whether the cluster can run the plan, and makes the run's namespace. It
// creates no pod. Sweep must follow, even after an error.
func (c *Client) Prepare(ctx context.Context, plan Plan) (*PreflightResult, error) {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	preflight := NewPreflightResult()
	env := &preflight.Environment
	var err error
	if env.Server, err = c.serverVersion(ctx); err != nil {
		return nil, err
	}
	if err := c.readNodes(ctx, plan, preflight); err != nil {
		return nil, err
	}
	if err := c.chooseRuntimeClass(ctx, plan, preflight); err != nil {
		return nil, err
	}

	own := labels.Set{model.RunLabel: plan.RunID}
	if plan.Shard != nil {
		own[model.ShardLabel] = strconv.Itoa(plan.Shard.Index)
	}
	if err := c.enterNamespace(ctx, plan, own, preflight); err != nil {
		return nil, err
	}
	env.Context, env.Namespace = c.contextName, c.namespace
	if err := c.checkRights(ctx, preflight); err != nil {
		return nil, err
	}
	if err := c.claim(ctx, plan, own); err != nil {
		return nil, err
	}

	c.options = plan.Pods
	c.options.Labels = maps.Clone(own)
	maps.Copy(c.options.Labels, plan.Pods.Labels)
	c.options.RuntimeClass, c.options.User = env.RuntimeClass, c.chooseUser(ctx)
	for _, weighted := range plan.Mix {
		if err := c.admit(ctx, weighted, preflight); err != nil {
			return nil, err
		}
	}
	c.measureRoom(ctx, preflight)
	c.skipForOldKubelets(preflight)
	return preflight, nil
}

func (c *Client) may(ctx context.Context, verb, resource, namespace string) bool {
	resource, subresource, _ := strings.Cut(resource, "/")
	review, err := c.accessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Resource: resource, Subresource: subresource, Namespace: namespace,
		}},
	}, metav1.CreateOptions{})
	// Where the question cannot be put, the call itself will tell.
	return err != nil || review.Status.Allowed
}

func (c *Client) checkRights(ctx context.Context, preflight *PreflightResult) error {
	missing := slices.DeleteFunc([]string{"create", "delete", "list", "watch"}, func(verb string) bool {
		return c.may(ctx, verb, "pods", c.namespace)
	})
	if len(missing) > 0 {
		return fmt.Errorf("this user may not %s pods in the namespace %s.\nGrant that, or pass a --namespace where the user may create, delete, list and watch pods",
			strings.Join(missing, " or "), c.namespace)
	}
	c.watchesEvents = c.may(ctx, "list", "events", c.namespace) && c.may(ctx, "watch", "events", c.namespace)
	c.watchesNodes = c.nodes != nil && c.may(ctx, "watch", "nodes", "")
	if preflight.WatchesEvents = c.watchesEvents; !c.watchesEvents {
		preflight.notef("Events are not checked: this user may not list and watch them")
	}
	return nil
}

func (c *Client) measureRoom(ctx context.Context, preflight *PreflightResult) {
	quotas, err := c.quotasIn(c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		preflight.notef("quotas are not checked: they cannot be read")
	} else {
		for _, admitted := range preflight.Admitted {
			preflight.QuotaRoom = min(preflight.QuotaRoom, room.UnderQuotas(quotas.Items, admitted))
		}
	}
	c.findEligibleNodes(ctx, preflight)
}
