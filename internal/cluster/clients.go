package cluster

import (
	"errors"
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// clients are typed clients of the three API groups in use. client-go's ready-made ones cannot be given a podDecoder.
type clients struct {
	core, node, authz rest.Interface
	parameters        runtime.ParameterCodec
}

func newClients(config *rest.Config, httpClient *http.Client) (clients, error) {
	scheme := runtime.NewScheme()
	errs := []error{corev1.AddToScheme(scheme), nodev1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme)}
	clientOf := func(path string, group schema.GroupVersion) rest.Interface {
		own := *config
		own.APIPath, own.GroupVersion, own.NegotiatedSerializer = path, &group, withPodDecoder(serializer.NewCodecFactory(scheme).WithoutConversion())
		client, err := rest.RESTClientForConfigAndClient(&own, httpClient)
		errs = append(errs, err)
		return client
	}
	c := clients{
		core: clientOf("/api", corev1.SchemeGroupVersion), node: clientOf("/apis", nodev1.SchemeGroupVersion),
		authz: clientOf("/apis", authorizationv1.SchemeGroupVersion), parameters: runtime.NewParameterCodec(scheme),
	}
	return c, errors.Join(errs...)
}

type object[T any] interface {
	*T
	runtime.Object
	metav1.Object
}

type list[L any] interface {
	*L
	runtime.Object
}

func typed[T, L any, TP object[T], LP list[L]](c *clients, client rest.Interface, resource, namespace string) *gentype.ClientWithList[TP, LP] {
	return gentype.NewClientWithList(resource, client, c.parameters, namespace, func() TP { return new(T) }, func() LP { return new(L) })
}

func (c *clients) podsIn(namespace string) *gentype.ClientWithList[*corev1.Pod, *corev1.PodList] {
	return typed[corev1.Pod, corev1.PodList](c, c.core, "pods", namespace)
}

func (c *clients) namespaces() *gentype.ClientWithList[*corev1.Namespace, *corev1.NamespaceList] {
	return typed[corev1.Namespace, corev1.NamespaceList](c, c.core, "namespaces", "")
}
