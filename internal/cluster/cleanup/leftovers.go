package cleanup

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// leftovers are the namespaces, pods and objects that have one run's label.
type leftovers struct {
	// ownsNamespace has a key for each namespace with leftovers. It is true if the run created the namespace.
	ownsNamespace map[string]bool
	objects       []scenario.Object
	isActive      bool
}

// leftoverFinder collects leftovers by run ID.
type leftoverFinder struct {
	client   *kube.Client
	options  Options
	selector string
	runs     map[string]*leftovers
}

func findLeftovers(ctx context.Context, client *kube.Client, options Options) (map[string]*leftovers, error) {
	f := &leftoverFinder{client: client, options: options, selector: model.RunLabel, runs: map[string]*leftovers{}}
	if options.RunID != "" {
		f.selector += "=" + options.RunID
	}
	if err := f.findNamespaces(ctx); err != nil {
		return nil, err
	}
	for _, kind := range scenario.ObjectKinds {
		if err := f.findObjects(ctx, kind); err != nil {
			return nil, err
		}
	}
	return f.runs, f.findPods(ctx)
}

func (f *leftoverFinder) add(runID string, object metav1.Object, namespace string) *leftovers {
	run := f.runs[runID]
	if run == nil {
		run = &leftovers{ownsNamespace: map[string]bool{}}
		f.runs[runID] = run
	}
	if _, ok := run.ownsNamespace[namespace]; !ok {
		run.ownsNamespace[namespace] = false
	}
	if time.Since(lastHeartbeat(object)) < ActiveFor {
		run.isActive = true
	}
	return run
}

func (f *leftoverFinder) findNamespaces(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	list, err := f.client.Namespaces().List(ctx, metav1.ListOptions{LabelSelector: f.selector})
	if apierrors.IsForbidden(err) {
		// A user who may not list namespaces has created none.
		return nil
	}
	if err != nil {
		return err
	}
	for i := range list.Items {
		namespace := &list.Items[i]
		// The name must match too, since a label is easily copied onto a user's own namespace.
		isOwned := namespace.Name == NamespaceName(namespace.Labels)
		isSelected := f.options.Namespace == "" || f.options.Namespace == namespace.Name
		if isOwned && isSelected {
			run := f.add(namespace.Labels[model.RunLabel], namespace, namespace.Name)
			run.ownsNamespace[namespace.Name] = true
		}
	}
	return nil
}

func (f *leftoverFinder) findObjects(ctx context.Context, kind scenario.ObjectKind) error {
	// This lists the objects of all runs, since a shared object has the label of only one.
	objects, err := f.client.In(f.options.Namespace).ListObjects(ctx, kind, model.RunLabel)
	if apierrors.IsForbidden(err) && f.options.Namespace == "" {
		objects, err = f.client.In(f.client.ContextNamespace).ListObjects(ctx, kind, model.RunLabel)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	for _, object := range objects {
		for _, id := range runsOf(object) {
			if f.options.RunID == "" || f.options.RunID == id {
				run := f.add(id, object, object.GetNamespace())
				run.objects = append(run.objects, object)
			}
		}
	}
	return nil
}

func (f *leftoverFinder) findPods(ctx context.Context) error {
	pods, err := f.client.In(f.options.Namespace).ListPods(ctx, f.selector)
	if apierrors.IsForbidden(err) && f.options.Namespace == "" {
		pods, err = f.client.In(f.client.ContextNamespace).ListPods(ctx, f.selector)
	}
	for i := range pods {
		f.add(pods[i].Labels[model.RunLabel], &pods[i], pods[i].Namespace)
	}
	return err
}
