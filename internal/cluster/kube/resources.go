package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiversion "k8s.io/apimachinery/pkg/version"

	"podchurn/internal/apicall"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/watch"
)

// Namespaces returns a typed client.
func (c *Client) Namespaces() Typed[*corev1.Namespace, *corev1.NamespaceList] {
	return typed[corev1.Namespace, corev1.NamespaceList](c, c.core, "namespaces", "")
}

// PersistentVolumes returns a typed client.
func (c *Client) PersistentVolumes() Typed[*corev1.PersistentVolume, *corev1.PersistentVolumeList] {
	return typed[corev1.PersistentVolume, corev1.PersistentVolumeList](c, c.core, "persistentvolumes", "")
}

// RuntimeClasses returns a typed client.
func (c *Client) RuntimeClasses() Typed[*nodev1.RuntimeClass, *nodev1.RuntimeClassList] {
	return typed[nodev1.RuntimeClass, nodev1.RuntimeClassList](c, c.node, "runtimeclasses", "")
}

// EachNode lists the nodes page by page.
func (c *Client) EachNode(ctx context.Context, visit func(*corev1.Node)) error {
	return eachItem(ctx, typed[corev1.Node, corev1.NodeList](c, c.core, "nodes", "").List, metav1.ListOptions{}, visit)
}

// EachPod lists the pods of all namespaces page by page.
func (c *Client) EachPod(ctx context.Context, options metav1.ListOptions, visit func(*corev1.Pod)) error {
	return eachItem(ctx, c.In(metav1.NamespaceAll).Pods().List, options, visit)
}

type listFunc[L runtime.Object] func(context.Context, metav1.ListOptions) (L, error)

func eachItem[T, L runtime.Object](ctx context.Context, listPage listFunc[L], options metav1.ListOptions, visit func(T)) error {
	pages := watch.Pager(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return listPage(ctx, options)
	})
	return pages.EachListItem(ctx, options, func(item runtime.Object) error {
		if typedItem, ok := item.(T); ok {
			visit(typedItem)
		}
		return nil
	})
}

// GetRaw returns the JSON at a path of the API server.
func (c *Client) GetRaw(ctx context.Context, path string) ([]byte, error) {
	response := c.core.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).Timeout(CallTimeout).Do(ctx)
	data, _ := response.Raw()
	return data, response.Error()
}

// GetJSON decodes the JSON at a path. It is for the API groups that have no typed client here.
func GetJSON[T any](ctx context.Context, c *Client, path string) (T, error) {
	var value T
	data, err := c.GetRaw(ctx, path)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(data, &value)
	return value, err
}

// ServerVersion is the first call of every command, so its error explains an unreachable cluster.
func (c *Client) ServerVersion(ctx context.Context) (string, error) {
	info, err := GetJSON[apiversion.Info](ctx, c, "/version")
	if err != nil {
		return "", hint.Add(fmt.Errorf("cannot reach the cluster of context %s: %w", c.ContextName, err),
			"Check that kubectl works, or pass --kubeconfig or --context")
	}
	return info.GitVersion, nil
}

// NodeProxy fetches a path from a node's kubelet.
func (c *Client) NodeProxy(ctx context.Context, node, path string) ([]byte, error) {
	request := c.core.Get().Resource("nodes").Name(node).SubResource("proxy").Suffix(path)
	response := request.SetHeader("Accept", "text/plain, application/json").Do(ctx)
	data, _ := response.Raw()
	return data, response.Error()
}

// IsTransient reports whether a failed call is worth retrying.
func IsTransient(err error) bool {
	cause := apicall.FailureOf("", err).Cause
	return cause != model.Forbidden && cause != model.Rejected && cause != model.NotFound
}

// IsQuotaNotReady reports whether a create was rejected because a new ResourceQuota has no status yet.
func IsQuotaNotReady(err error) bool {
	return strings.Contains(err.Error(), "status unknown for quota")
}
