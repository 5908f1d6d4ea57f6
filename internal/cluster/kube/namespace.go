package kube

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

// Namespace makes calls in one namespace.
type Namespace struct {
	Client *Client
	// Name is empty for all namespaces, and for cluster-scoped resources.
	Name    string
	encoder podEncoder
}

// In returns a client for a namespace.
func (c *Client) In(namespace string) *Namespace {
	return &Namespace{Client: c, Name: namespace}
}

// Pods returns a typed client.
func (n *Namespace) Pods() Typed[*corev1.Pod, *corev1.PodList] {
	return typed[corev1.Pod, corev1.PodList](n.Client, n.Client.core, "pods", n.Name)
}

// Events returns a typed client.
func (n *Namespace) Events() Typed[*corev1.Event, *corev1.EventList] {
	return typed[corev1.Event, corev1.EventList](n.Client, n.Client.core, "events", n.Name)
}

// ResourceQuotas returns a typed client.
func (n *Namespace) ResourceQuotas() Typed[*corev1.ResourceQuota, *corev1.ResourceQuotaList] {
	return typed[corev1.ResourceQuota, corev1.ResourceQuotaList](n.Client, n.Client.core, "resourcequotas", n.Name)
}

func (n *Namespace) request(method, resource string) *rest.Request {
	return resourceRequest(n.Client.core, method, n.Name, resource)
}

func resourceRequest(group rest.Interface, method, namespace, resource string) *rest.Request {
	return group.Verb(method).NamespaceIfScoped(namespace, namespace != "").Resource(resource)
}
