package kube

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// Typed makes calls on one resource, whose objects are T and whose lists are L.
// client-go's gentype does the same, but links in its fake clients and OpenAPI, which every run then keeps in memory.
type Typed[T, L runtime.Object] struct {
	group               rest.Interface
	parameters          runtime.ParameterCodec
	resource, namespace string
	newObject           func() T
	newList             func() L
}

type pointerTo[T any] interface {
	*T
	runtime.Object
}

func typed[T, L any, TP pointerTo[T], LP pointerTo[L]](c *Client, group rest.Interface, resource, namespace string) Typed[TP, LP] {
	return Typed[TP, LP]{
		group:      group,
		parameters: c.parameters,
		resource:   resource,
		namespace:  namespace,
		newObject:  func() TP { return new(T) },
		newList:    func() LP { return new(L) },
	}
}

func (t Typed[T, L]) request(method string) *rest.Request {
	return resourceRequest(t.group, method, t.namespace, t.resource)
}

// Get returns the object of that name.
func (t Typed[T, L]) Get(ctx context.Context, name string) (T, error) {
	object := t.newObject()
	err := t.request(http.MethodGet).Name(name).Do(ctx).Into(object)
	return object, err
}

// List returns one page.
func (t Typed[T, L]) List(ctx context.Context, options metav1.ListOptions) (L, error) {
	list := t.newList()
	err := t.request(http.MethodGet).VersionedParams(&options, t.parameters).Do(ctx).Into(list)
	return list, err
}

// Create returns the object as the API server admitted it.
func (t Typed[T, L]) Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error) {
	created := t.newObject()
	err := t.request(http.MethodPost).VersionedParams(&options, t.parameters).Body(object).Do(ctx).Into(created)
	return created, err
}

// Delete does not wait for the object to go.
func (t Typed[T, L]) Delete(ctx context.Context, name string) error {
	return t.request(http.MethodDelete).Name(name).Do(ctx).Error()
}
