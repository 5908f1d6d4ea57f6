package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
)

const preflightTimeout = 3 * time.Minute

// session is one run's part of a cluster. Only Preflight makes one.
type session struct {
	*Client
	plan   Plan
	result *PreflightResult

	namespace     string
	ownsNamespace bool
	// selector matches the run's pods. It is empty until they are known to be this run's alone.
	selector string
	labels   labels.Set
	options  scenario.Options
	encoder  podEncoder
	// nodes is nil where they cannot be read.
	nodes                       []corev1.Node
	watchesNodes, watchesOthers bool
	// marksPods says that the run may patch its pods, and lastCreate is in Unix seconds.
	marksPods  bool
	lastCreate atomic.Int64
	// held has the objects that the run made or shares, and missingRights what keeps it from making a kind.
	held          []scenario.ObjectKey
	missingRights map[scenario.ObjectKind]string
	network       network
	guard         claimGuard
	// agentNodes get an agent. releaseAgents stops keeping those alive.
	agentNodes    []string
	releaseAgents context.CancelFunc
}

// Preflight finds out whether the cluster can run the plan, and makes the run's namespace and objects. It
// creates no pod. After an error it has removed them again; otherwise Sweep must follow.
func (c *Client) Preflight(ctx context.Context, plan Plan) (*PreflightResult, error) {
	s := &session{Client: c, plan: plan, missingRights: map[scenario.ObjectKind]string{}}
	s.result = NewPreflightResult(s)
	err := s.preflight(ctx)
	if err == nil {
		s.watchVolumes(ctx)
		return s.result, nil
	}
	if s.ownsNamespace {
		timeout := namespaceTimeout
		if ctx.Err() != nil {
			timeout = 0
		}
		_, unremoved := c.removeNamespace(context.WithoutCancel(ctx), s.namespace, timeout)
		err = errors.Join(err, unremoved)
	}
	_, unreleased := s.releaseObjects(context.WithoutCancel(ctx))
	return nil, errors.Join(err, unreleased)
}

func (c *session) preflight(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	c.labels = labels.Set{model.RunLabel: c.plan.RunID}
	if c.plan.Shard != nil {
		c.labels[model.ShardLabel] = strconv.Itoa(c.plan.Shard.Index)
	}
	for _, step := range []func(context.Context) error{c.readNodes, c.chooseRuntimeClasses, c.enterNamespace, c.checkRights, c.claim, c.makeObjects, c.checkReferences, c.admitAll} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	c.result.Environment.Context, c.result.Environment.Namespace = c.contextName, c.namespace
	c.measureRoom(ctx)
	c.findFakeNodes()
	c.skipForOldKubelets()
	c.skipForSmallNodes()
	c.skipForKubeletSettings(ctx)
	if err := c.admitControls(ctx); err != nil {
		return err
	}
	return c.admitAgents(ctx)
}

func (c *session) admitAll(ctx context.Context) error {
	c.options = c.plan.Pods
	c.options.Labels, c.options.RuntimeClass, c.options.User = labels.Merge(c.labels, c.plan.Pods.Labels), c.result.Environment.RuntimeClass, c.chooseUser(ctx)
	c.options.ObjectSuffix = c.labels[model.ProcessLabel]
	c.allowClusterNames()
	for _, s := range c.plan.Mix {
		if err := cmp.Or(c.checkEphemeralClaims(ctx, s.Scenario), c.makeOwnObjects(ctx, s.Scenario)); err != nil {
			return err
		}
		for _, variant := range c.result.Variants() {
			if err := c.admit(ctx, s, variant); err != nil {
				return err
			}
		}
	}
	return nil
}

// allowClusterNames keeps readable the messages that name the namespace, a node or a taint.
func (c *session) allowClusterNames() {
	redactor := c.plan.Redactor
	redactor.Allow(c.namespace, c.result.Environment.Handler)
	for i := range c.nodes {
		redactor.Allow(c.nodes[i].Name)
		for _, taint := range c.nodes[i].Spec.Taints {
			redactor.Allow(taint.Key, taint.Value)
		}
	}
}

func (c *session) may(ctx context.Context, verb, resource, namespace string) bool {
	review := &authorizationv1.SelfSubjectAccessReview{}
	resource, subresource, _ := strings.Cut(resource, "/")
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: verb, Resource: resource, Subresource: subresource, Namespace: namespace}
	// Where the question cannot be put, the call itself will tell.
	return c.authz.Post().Resource("selfsubjectaccessreviews").Body(review).Do(ctx).Into(review) != nil || review.Status.Allowed
}

func (c *session) checkRights(ctx context.Context) error {
	missing := slices.DeleteFunc([]string{"create", "delete", "list", "watch"}, func(verb string) bool {
		return c.may(ctx, verb, "pods", c.namespace)
	})
	if len(missing) > 0 {
		return fmt.Errorf("this user may not %s pods in the namespace %s.\nGrant that, or pass a --namespace where the user may create, delete, list and watch pods",
			strings.Join(missing, " or "), c.namespace)
	}
	c.result.WatchesEvents = c.may(ctx, "list", "events", c.namespace) && c.may(ctx, "watch", "events", c.namespace)
	c.watchesNodes = c.nodes != nil && c.may(ctx, "watch", "nodes", "")
	if c.watchesOthers = c.may(ctx, "list", "pods", "") && c.may(ctx, "watch", "pods", ""); !c.watchesOthers {
		c.result.notef("evictions of other people's pods are not checked: this user may not list and watch all pods")
	}
	if !c.result.WatchesEvents {
		c.result.notef("Events are not checked: this user may not list and watch them")
	}
	return nil
}

func (c *session) measureRoom(ctx context.Context) {
	quotas, err := typed[corev1.ResourceQuota, corev1.ResourceQuotaList](&c.clients, c.core, "resourcequotas", c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		c.result.notef("quotas are not checked: they cannot be read")
	} else {
		for _, admitted := range c.result.Admitted {
			c.result.QuotaRoom = min(c.result.QuotaRoom, room.UnderQuotas(quotas.Items, admitted))
		}
	}
	c.findEligibleNodes(ctx)
}
