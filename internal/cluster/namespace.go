package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
)

// nobody is the UID of pods that name none: busybox would run as root.
const nobody = 65534

const (
	namespacePrefix  = "podchurn-"
	namespaceTimeout = time.Minute
)

// isRunsNamespace goes by the name too, since a label is easily copied onto a user's own namespace.
func isRunsNamespace(namespace *corev1.Namespace) bool {
	name := namespacePrefix + namespace.Labels[model.RunLabel]
	if shard := namespace.Labels[model.ShardLabel]; shard != "" {
		name += "-" + shard
	}
	return namespace.Name == name
}

func (c *session) enterNamespace(ctx context.Context) error {
	if c.namespace = c.plan.Namespace; c.namespace != "" {
		return nil
	}
	name := namespacePrefix + c.plan.RunID
	if c.plan.Shard != nil {
		name += "-" + strconv.Itoa(c.plan.Shard.Index)
	}
	var options metav1.CreateOptions
	if c.plan.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	// An interrupt must not come between the namespace's making and the note that it is ours.
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	_, err := c.namespaces().Create(steady, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: c.labels}}, options)
	switch {
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("the namespace %s is there from an earlier run.\nPass another --run-id, or remove it with: podchurn cleanup --run-id %s", name, c.plan.RunID)
	case err != nil:
		return fmt.Errorf("cannot make a namespace for the run: %w.\nPass --namespace with one that you may create pods in", err)
	case c.plan.DryRun:
		c.namespace = c.contextNamespace
		c.result.notef("the pods were tried in the namespace %s, since a dry run does not make its own", c.namespace)
	default:
		c.namespace, c.ownsNamespace, c.selector = name, true, c.labels.String()
	}
	return nil
}

// claim makes sure that no pod in a shared namespace has the run's labels yet. Two runs that start
// together both pass that test, so each also takes a label of its own.
func (c *session) claim(ctx context.Context) error {
	if c.ownsNamespace || c.plan.DryRun {
		return nil
	}
	pods, err := c.podsIn(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: c.labels.String(), Limit: 1})
	if err != nil {
		return fmt.Errorf("cannot list pods: %w.\nPass a --namespace where this user may", err)
	}
	if len(pods.Items) > 0 {
		return fmt.Errorf("the namespace %s has pods of a run with this id.\nPass another --run-id, or remove them with: podchurn cleanup --run-id %s -n %s", c.namespace, c.plan.RunID, c.namespace)
	}
	c.labels[model.ProcessLabel] = rand.String(10)
	c.selector, c.marksPods = c.labels.String(), c.may(ctx, "patch", "pods", c.namespace)
	return nil
}

// chooseUser returns a UID that the namespace admits, or nil where OpenShift will assign one.
func (c *session) chooseUser(ctx context.Context) *int64 {
	if _, err := c.getJSON(ctx, "/apis/security.openshift.io"); err != nil {
		return new(int64(nobody))
	}
	// OpenShift assigns none to the pods of a user who may run as any UID, so name one if possible.
	var user *int64
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, 6*time.Second, true, func(ctx context.Context) (bool, error) {
		namespace, err := c.namespaces().Get(ctx, c.namespace, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		first, _, _ := strings.Cut(strings.ReplaceAll(namespace.Annotations["openshift.io/sa.scc.uid-range"], "-", "/"), "/")
		if uid, err := strconv.ParseInt(first, 10, 64); err == nil {
			user = &uid
		}
		return user != nil, nil
	})
	return user
}

// removeNamespace waits up to timeout for the namespace to go. A long run leaves more Events than the cluster
// removes in that time: if their number is falling, it returns a note that says so, and no error.
func (c *Client) removeNamespace(ctx context.Context, name string, timeout time.Duration) (note string, err error) {
	var before int64
	if timeout > 0 {
		before = c.countEvents(ctx, name)
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = c.namespaces().Delete(call, name, metav1.DeleteOptions{})
	if timeout > 0 && (err == nil || apierrors.IsConflict(err)) {
		err = c.awaitNamespaceGone(ctx, name, timeout)
		if wait.Interrupted(err) {
			if events := c.countEvents(ctx, name); events > 0 && events < before {
				return fmt.Sprintf("the namespace %s is still going: it has no pods, and its Events are down from %d to %d", name, before, events), nil
			} else if events == 0 && before > 0 {
				// The last of them may have only just gone.
				err = c.awaitNamespaceGone(ctx, name, min(timeout, callTimeout))
			}
		}
		if wait.Interrupted(err) {
			return "", errors.New("the namespace " + name + " is still terminating")
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("cannot remove the namespace %s: %w", name, err)
	}
	return "", nil
}

func (c *Client) awaitNamespaceGone(ctx context.Context, name string, timeout time.Duration) error {
	return wait.PollUntilContextTimeout(ctx, pollInterval, timeout, false, func(ctx context.Context) (bool, error) {
		_, err := c.namespaces().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return true, nil
		}
		return false, err
	})
}

// countEvents returns -1 where they cannot be read.
func (c *Client) countEvents(ctx context.Context, namespace string) int64 {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := typed[corev1.Event, corev1.EventList](&c.clients, c.core, "events", namespace).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return -1
	}
	return int64(len(list.Items)) + ptr.Deref(list.RemainingItemCount, 0)
}
