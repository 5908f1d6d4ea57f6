package cluster

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

const (
	// aliveAnnotation on a run's own namespace tells "cleanup --all" that the run goes on.
	aliveAnnotation = "podchurn/alive-at"
	aliveInterval   = 30 * time.Second
	// nobody is the UID of pods that name none: busybox would run as root.
	nobody = 65534
)

// place is one run's part of the cluster.
type place struct {
	namespace     string
	ownsNamespace bool
	// selector matches the run's pods. It is empty until they are known to be this run's alone.
	selector string
	options  scenario.Options
	// nodes is nil where they cannot be read.
	nodes                       []corev1.Node
	watchesEvents, watchesNodes bool
}

func (c *Client) enterNamespace(ctx context.Context, plan Plan, own labels.Set, preflight *PreflightResult) error {
	if c.namespace = plan.Namespace; c.namespace != "" {
		return nil
	}
	name := "podchurn-" + plan.RunID
	if plan.Shard != nil {
		name += "-" + strconv.Itoa(plan.Shard.Index)
	}
	var options metav1.CreateOptions
	if plan.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	// An interrupt must not come between the namespace's making and the note that it is ours.
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	_, err := c.namespaces().Create(steady, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: own}}, options)
	switch {
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("the namespace %s is there from an earlier run.\nPass another --run-id, or remove it with: podchurn cleanup --run-id %s", name, plan.RunID)
	case err != nil:
		return fmt.Errorf("cannot make a namespace for the run: %w.\nPass --namespace with one that you may create pods in", err)
	case plan.DryRun:
		c.namespace = c.contextNamespace
		preflight.notef("the pods were tried in the namespace %s, since a dry run does not make its own", c.namespace)
	default:
		c.namespace, c.ownsNamespace, c.selector = name, true, own.String()
	}
	return nil
}

// claim makes sure that no pod in a shared namespace has the run's labels yet.
func (c *Client) claim(ctx context.Context, plan Plan, own labels.Set) error {
	if c.ownsNamespace || plan.DryRun {
		return nil
	}
	pods, err := c.podsIn(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: own.String(), Limit: 1})
	if err != nil {
		return fmt.Errorf("cannot list pods: %w.\nPass a --namespace where this user may", err)
	}
	if len(pods.Items) > 0 {
		return fmt.Errorf("the namespace %s has pods of a run with this id.\nPass another --run-id, or remove them with: podchurn cleanup --run-id %s -n %s", c.namespace, plan.RunID, c.namespace)
	}
	c.selector = own.String()
	return nil
}

// chooseUser returns a UID that the namespace admits, or nil where OpenShift will assign one.
func (c *Client) chooseUser(ctx context.Context) *int64 {
	if _, err := c.getJSON(ctx, "/apis/security.openshift.io"); err != nil {
		return new(int64(nobody))
	}
	// OpenShift assigns none to the pods of a user who may run as any UID, so name one if possible.
	for try := range 6 {
		namespace, err := c.namespaces().Get(ctx, c.namespace, metav1.GetOptions{})
		if err != nil {
			break
		}
		first, _, _ := strings.Cut(strings.ReplaceAll(namespace.Annotations["openshift.io/sa.scc.uid-range"], "-", "/"), "/")
		if uid, err := strconv.ParseInt(first, 10, 64); err == nil {
			return &uid
		}
		model.Pause(ctx, model.Backoff(try))
	}
	return nil
}

// KeepAlive marks the run's own namespace as in use, until ctx ends.
func (c *Client) KeepAlive(ctx context.Context) {
	for c.ownsNamespace && model.Pause(ctx, aliveInterval) {
		patch := fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, aliveAnnotation, time.Now().UTC().Format(time.RFC3339))
		call, cancel := context.WithTimeout(ctx, callTimeout)
		// Without the mark, the run's new pods still show that it is alive.
		_, _ = c.namespaces().Patch(call, c.namespace, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		cancel()
	}
}
