package kube

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"podchurn/internal/scenario"
)

// FieldManager is podchurn's name in an object's managedFields.
const FieldManager = "podchurn"

func (n *Namespace) objectRequest(method string, kind scenario.ObjectKind) *rest.Request {
	return n.request(method, kind.Resource()).Timeout(CallTimeout)
}

// GetObject gets a ConfigMap, Secret, ServiceAccount or claim.
func (n *Namespace) GetObject(ctx context.Context, key scenario.ObjectKey) (scenario.Object, error) {
	got, err := n.objectRequest(http.MethodGet, key.Kind).Name(key.Name).Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	object, ok := got.(scenario.Object)
	if !ok {
		return nil, fmt.Errorf("the API server answered with a %T", got)
	}
	return object, nil
}

// ListObjects lists by label selector.
func (n *Namespace) ListObjects(ctx context.Context, kind scenario.ObjectKind, selector string) ([]scenario.Object, error) {
	items, err := n.objectRequest(http.MethodGet, kind).Param("labelSelector", selector).Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	var objects []scenario.Object
	err = meta.EachListItem(items, func(item runtime.Object) error {
		if object, ok := item.(scenario.Object); ok {
			objects = append(objects, object)
		}
		return nil
	})
	return objects, err
}

// CreateObject creates an object as FieldManager.
func (n *Namespace) CreateObject(ctx context.Context, object scenario.Object, dryRun bool) error {
	request := n.objectRequest(http.MethodPost, scenario.KeyOf(object).Kind).Param("fieldManager", FieldManager).Body(object)
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return request.Do(ctx).Error()
}

// UpdateObject replaces an object.
func (n *Namespace) UpdateObject(ctx context.Context, object scenario.Object) error {
	key := scenario.KeyOf(object)
	return n.objectRequest(http.MethodPut, key.Kind).Name(key.Name).Body(object).Do(ctx).Error()
}

// DeleteObject fails with a conflict if the object has changed since it was read.
func (n *Namespace) DeleteObject(ctx context.Context, object scenario.Object) error {
	key := scenario.KeyOf(object)
	preconditions := &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	request := n.objectRequest(http.MethodDelete, key.Kind).Name(key.Name)
	return request.Body(&metav1.DeleteOptions{Preconditions: preconditions}).Do(ctx).Error()
}
