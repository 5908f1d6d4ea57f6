package kube

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Source lists and watches a resource of the core API group. It leaves retries to package watch.
type Source struct {
	Namespace                    *Namespace
	Resource                     string
	LabelSelector, FieldSelector string
}

func (s *Source) request(options metav1.ListOptions) *rest.Request {
	options.LabelSelector = s.LabelSelector
	options.FieldSelector = s.FieldSelector
	return s.Namespace.request(http.MethodGet, s.Resource).VersionedParams(&options, s.Namespace.Client.parameters).MaxRetries(0)
}

// List returns one page.
func (s *Source) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return s.request(options).Do(ctx).Get()
}

// Watch starts a watch.
func (s *Source) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	options.Watch = true
	return s.request(options).Watch(ctx)
}
