package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"podchurn/internal/model"
	"podchurn/internal/watch"
)

// The calls of a load never retry by themselves: client-go would pass ten refusals off as one
// slow success.

// Create makes one attempt to create a pod of the template.
func (c *session) Create(ctx context.Context, template *corev1.Pod, name string) (types.UID, error) {
	c.lastCreate.Store(time.Now().Unix())
	body, err := c.encoder.encode(template, name)
	if err != nil {
		return "", err
	}
	answer := c.core.Post().Namespace(c.namespace).Resource("pods").MaxRetries(0).SetHeader("Content-Type", runtime.ContentTypeProtobuf).Body(body).Do(ctx)
	// Only the UID of a protobuf answer is read. The watch brings the whole pod anyway.
	data, err := answer.Raw()
	if uid := fieldAt(podIn(data), podMeta, metaUID); err == nil && len(uid) > 0 {
		return types.UID(uid), nil
	}
	var created corev1.Pod
	err = answer.Into(&created)
	return created.UID, err
}

// Delete makes one attempt to delete the pod of that name and UID.
func (c *session) Delete(ctx context.Context, name string, uid types.UID, grace *int64) error {
	return c.deletePod(ctx, c.namespace, name, uid, grace)
}

func (c *Client) deletePod(ctx context.Context, namespace, name string, uid types.UID, grace *int64) error {
	options := &metav1.DeleteOptions{GracePeriodSeconds: grace, Preconditions: &metav1.Preconditions{UID: &uid}}
	return c.core.Delete().Namespace(namespace).Resource("pods").Name(name).MaxRetries(0).Body(options).Do(ctx).Error()
}

// NodeProxy fetches a path from a node's kubelet.
func (c *Client) NodeProxy(ctx context.Context, node, path string) ([]byte, error) {
	answer := c.core.Get().Resource("nodes").Name(node).SubResource("proxy").Suffix(path).
		SetHeader("Accept", "text/plain, application/json").Do(ctx)
	data, _ := answer.Raw()
	return data, answer.Error()
}

// quietEvents leaves out the Events that every pod has, but for those that time its stages.
const quietEvents = "involvedObject.kind=Pod,reason!=Scheduled,reason!=FailedScheduling,reason!=Created"

// Sources returns the watches of the run's pods, and of what else may be read.
func (c *session) Sources() watch.Sources {
	sources := watch.Sources{
		Pods:   &source{clients: &c.clients, resource: "pods", namespace: c.namespace, labels: c.selector + ",!" + model.CanaryLabel},
		Redial: c.dialer.CloseAll,
	}
	if c.result.WatchesEvents {
		sources.Events = &source{clients: &c.clients, resource: "events", namespace: c.namespace, fields: quietEvents}
	}
	if c.watchesNodes {
		sources.Nodes = &source{clients: &c.clients, resource: "nodes"}
	}
	if c.watchesOthers {
		sources.Failed = &source{clients: &c.clients, resource: "pods", fields: "status.phase=Failed", labels: model.RunLabel + "!=" + c.plan.RunID}
	}
	return sources
}

type source struct {
	*clients
	resource, namespace, labels, fields string
}

func (s *source) request(options metav1.ListOptions) *rest.Request {
	options.LabelSelector, options.FieldSelector = s.labels, s.fields
	return s.core.Get().NamespaceIfScoped(s.namespace, s.namespace != "").Resource(s.resource).
		VersionedParams(&options, s.parameters).MaxRetries(0)
}

func (s *source) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return s.request(options).Do(ctx).Get()
}

func (s *source) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	options.Watch = true
	return s.request(options).Watch(ctx)
}
