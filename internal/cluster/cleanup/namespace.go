package cleanup

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
)

const (
	namespaceTimeout      = time.Minute
	namespacePollInterval = 200 * time.Millisecond
)

// NamespaceName is the name of the namespace that a run with these labels creates.
func NamespaceName(runLabels labels.Set) string {
	name := "podchurn-" + runLabels[model.RunLabel]
	if shard := runLabels[model.ShardLabel]; shard != "" {
		name += "-" + shard
	}
	return name
}

// deleteNamespace waits up to timeout until the namespace is gone. A long run leaves more Events than the
// namespace controller deletes in that time: if their number is falling, it returns a note and no error.
func deleteNamespace(ctx context.Context, namespace *kube.Namespace, timeout time.Duration) (note string, err error) {
	var eventsBefore int64
	if timeout > 0 {
		eventsBefore = countEvents(ctx, namespace)
	}
	call, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	err = namespace.Client.Namespaces().Delete(call, namespace.Name)
	isTerminating := err == nil || apierrors.IsConflict(err)
	if isTerminating && timeout > 0 {
		err = waitUntilGone(ctx, namespace, timeout)
		if wait.Interrupted(err) {
			events := countEvents(ctx, namespace)
			if events > 0 && events < eventsBefore {
				return fmt.Sprintf("the namespace %s is still being deleted: it has no pods, and its Events are down from %d to %d",
					namespace.Name, eventsBefore, events), nil
			}
			if events == 0 && eventsBefore > 0 {
				// The last of them may have only just been deleted.
				err = waitUntilGone(ctx, namespace, min(timeout, kube.CallTimeout))
			}
		}
		if wait.Interrupted(err) {
			return "", errors.New("the namespace " + namespace.Name + " is still terminating")
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("cannot remove the namespace %s: %w", namespace.Name, err)
	}
	return "", nil
}

func waitUntilGone(ctx context.Context, namespace *kube.Namespace, timeout time.Duration) error {
	return wait.PollUntilContextTimeout(ctx, namespacePollInterval, timeout, false, func(ctx context.Context) (bool, error) {
		_, err := namespace.Client.Namespaces().Get(ctx, namespace.Name)
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return true, nil
		}
		return false, err
	})
}

// countEvents returns -1 if Events cannot be listed.
func countEvents(ctx context.Context, namespace *kube.Namespace) int64 {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	list, err := namespace.Events().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return -1
	}
	return int64(len(list.Items)) + ptr.Deref(list.RemainingItemCount, 0)
}
