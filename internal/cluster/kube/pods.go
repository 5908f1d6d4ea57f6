package kube

import (
	"context"
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"podchurn/internal/apicall"
)

// CreatePod and DeletePod never retry: client-go would report ten throttled calls as one slow success.

// CreatePod makes one attempt to create a pod from the template.
func (n *Namespace) CreatePod(ctx context.Context, template *corev1.Pod, name string) (types.UID, error) {
	body, err := n.encoder.encode(template, name)
	if err != nil {
		return "", err
	}
	request := n.request(http.MethodPost, "pods").MaxRetries(0)
	response := request.SetHeader("Content-Type", runtime.ContentTypeProtobuf).Body(body).Do(ctx)
	// Only the UID of a protobuf response is decoded. The watch delivers the whole pod anyway.
	data, err := response.Raw()
	uid := fieldAt(podIn(data), podMeta, metaUID)
	if err == nil && len(uid) > 0 {
		return types.UID(uid), nil
	}
	var created corev1.Pod
	err = response.Into(&created)
	return created.UID, err
}

// DeletePod makes one attempt to delete the pod with that name and UID.
func (n *Namespace) DeletePod(ctx context.Context, name string, uid types.UID, grace *int64) error {
	options := &metav1.DeleteOptions{GracePeriodSeconds: grace, Preconditions: &metav1.Preconditions{UID: &uid}}
	return n.request(http.MethodDelete, "pods").Name(name).MaxRetries(0).Body(options).Do(ctx).Error()
}

// GetPod returns nil for a pod that does not exist. It lists, so that a run does not need the verb get.
func (n *Namespace) GetPod(ctx context.Context, name string) (*corev1.Pod, error) {
	pods, err := n.Pods().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil || len(pods.Items) == 0 {
		return nil, err
	}
	return &pods.Items[0], nil
}

// ListPods lists by label selector, with retries.
func (n *Namespace) ListPods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	var items []corev1.Pod
	isRetriable := func(err error) bool { return !apierrors.IsForbidden(err) }
	err := apicall.Retry(ctx, 4, isRetriable, func() error {
		ctx, cancel := context.WithTimeout(ctx, CallTimeout)
		defer cancel()
		pods, err := n.Pods().List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		items = pods.Items
		return nil
	})
	return items, err
}

// ResizePatch is a strategic merge patch for pods/resize.
type ResizePatch struct {
	Spec struct {
		Containers     []corev1.Container `json:"containers,omitempty"`
		InitContainers []corev1.Container `json:"initContainers,omitempty"`
	} `json:"spec"`
}

// ResizePod patches pods/resize.
func (n *Namespace) ResizePod(ctx context.Context, name string, patch ResizePatch) error {
	body, _ := json.Marshal(patch) // Kubernetes' types always marshal.
	request := n.subresource(http.MethodPatch, name, "resize").SetHeader("Content-Type", string(types.StrategicMergePatchType))
	return request.Body(body).Timeout(CallTimeout).Do(ctx).Error()
}

func (n *Namespace) subresource(method, pod, subresource string) *rest.Request {
	return n.request(method, "pods").Name(pod).SubResource(subresource)
}
