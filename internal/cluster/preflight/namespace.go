package preflight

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
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/cleanup"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/room"
)

// nobody is the UID of pods that set none, since busybox would run as root.
const nobody = 65534

// setUpNamespace creates a namespace for the run, unless the plan names one.
func setUpNamespace(ctx context.Context, client *kube.Client, plan *cluster.Plan, result *cluster.PreflightResult) (*cleanup.Owned, error) {
	owned := &cleanup.Owned{Labels: labels.Set{model.RunLabel: plan.RunID}, LongestWait: plan.LongestWait, DryRun: plan.DryRun}
	_, owned.FreezesVMs = plan.Chaos[model.FreezeVM]
	if plan.Shard != nil {
		owned.Labels[model.ShardLabel] = strconv.Itoa(plan.Shard.Index)
	}
	if plan.Namespace != "" {
		owned.Namespace = client.In(plan.Namespace)
		return owned, nil
	}

	var options metav1.CreateOptions
	if plan.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	// An interrupt must not cancel this call, or nobody would know whether to delete the namespace.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), kube.CallTimeout)
	defer cancel()
	name := cleanup.NamespaceName(owned.Labels)
	_, err := client.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: owned.Labels}}, options)
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil, hint.Add(fmt.Errorf("the namespace %s exists from an earlier run", name),
			"Pass another --run-id, or remove it with: podchurn cleanup --run-id "+plan.RunID)
	case err != nil:
		return nil, hint.Add(fmt.Errorf("cannot create a namespace for the run: %w", err),
			"Pass --namespace with one that you may create pods in")
	case plan.DryRun:
		owned.Namespace = client.In(client.ContextNamespace)
		result.Notef("the pods were tried in the namespace %s, since a dry run does not create its own", client.ContextNamespace)
	default:
		owned.Namespace = client.In(name)
		owned.OwnsNamespace = true
		owned.Selector = owned.Labels.String()
	}
	return owned, nil
}

// reserveLabels checks that no pod in a shared namespace has the run's labels yet. Two runs that start
// together both pass that check, so each also adds a random label.
func reserveLabels(ctx context.Context, owned *cleanup.Owned) error {
	if owned.OwnsNamespace || owned.DryRun {
		return nil
	}
	namespace := owned.Namespace
	pods, err := namespace.Pods().List(ctx, metav1.ListOptions{LabelSelector: owned.Labels.String(), Limit: 1})
	if err != nil {
		return hint.Add(fmt.Errorf("cannot list pods: %w", err), "Pass a --namespace where this user may")
	}
	if len(pods.Items) > 0 {
		command := fmt.Sprintf("podchurn cleanup --run-id %s -n %s", owned.Labels[model.RunLabel], namespace.Name)
		return hint.Add(fmt.Errorf("the namespace %s has pods of a run with this id", namespace.Name),
			"Pass another --run-id, or remove them with: "+command)
	}
	owned.Labels[model.ProcessLabel] = rand.String(10)
	owned.Selector = owned.Labels.String()
	owned.CanPatchPods = namespace.Can(ctx, "patch", "pods")
	return nil
}

// chooseUser returns a UID that the namespace admits, or nil to let OpenShift assign one.
func chooseUser(ctx context.Context, namespace *kube.Namespace) *int64 {
	if _, err := namespace.Client.GetRaw(ctx, "/apis/security.openshift.io"); err != nil {
		return new(int64(nobody))
	}
	// OpenShift assigns none to the pods of a user who may run as any UID, so set one if possible.
	var user *int64
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 6*time.Second, true, func(ctx context.Context) (bool, error) {
		stored, err := namespace.Client.Namespaces().Get(ctx, namespace.Name)
		if err != nil {
			return false, err
		}
		// The range is FIRST/COUNT or FIRST-LAST.
		uidRange := stored.Annotations["openshift.io/sa.scc.uid-range"]
		first, _, _ := strings.Cut(strings.ReplaceAll(uidRange, "-", "/"), "/")
		if uid, err := strconv.ParseInt(first, 10, 64); err == nil {
			user = &uid
		}
		return user != nil, nil
	})
	return user
}

func checkQuotas(ctx context.Context, namespace *kube.Namespace, result *cluster.PreflightResult) {
	quotas, err := namespace.ResourceQuotas().List(ctx, metav1.ListOptions{})
	if err != nil {
		result.Notef("quotas are not checked: they cannot be read")
		return
	}
	for _, admitted := range result.Admitted {
		result.QuotaRoom = min(result.QuotaRoom, room.UnderQuotas(quotas.Items, admitted))
	}
}
