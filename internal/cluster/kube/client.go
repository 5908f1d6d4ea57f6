// Package kube is podchurn's Kubernetes client: the connection, typed calls, streams and watch sources.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // For kubeconfigs with an OIDC auth provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"

	"podchurn/internal/hint"
)

// CallTimeout limits each call outside a load. rest.Config's Timeout would end watches too.
const CallTimeout = 20 * time.Second

// Config says how to find the cluster. Empty fields get kubectl's defaults.
type Config struct {
	Kubeconfig, Context string
	UserAgent           string
}

// Client is a connection to a cluster.
type Client struct {
	// ContextName and ContextNamespace are those of the kubeconfig's context.
	ContextName, ContextNamespace string

	config *rest.Config
	dialer *connrotation.Dialer
	// There is a REST client for each API group, since client-go's clientset cannot be given a podDecoder.
	core, node, authorization rest.Interface
	parameters                runtime.ParameterCodec
}

// Connect reads the kubeconfig. It does not call the API server.
func Connect(options Config) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = options.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: options.Context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("found no cluster: there is no --kubeconfig, KUBECONFIG or ~/.kube/config with a current context, " +
			"and this is not a pod")
		return nil, hint.Add(err, "Pass --kubeconfig or --context, or try podchurn --simulate")
	}
	if err != nil {
		return nil, hint.Add(fmt.Errorf("cannot use the kubeconfig: %w", err), "Check --kubeconfig and --context")
	}
	// ClientConfig has read the same files, so these do not fail.
	raw, _ := loader.RawConfig()
	namespace, _, _ := loader.Namespace()
	c := &Client{
		ContextName:      cmp.Or(options.Context, raw.CurrentContext, "in-cluster"),
		ContextNamespace: namespace,
		config:           config,
		dialer:           connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 15 * time.Second}).DialContext),
	}

	// The pacer is the only rate limit: client-go's would hide its wait inside each call.
	config.QPS = -1
	config.UserAgent = options.UserAgent
	config.WarningHandler = rest.NoWarnings{}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.Dial = c.dialer.DialContext
	if path := config.BearerTokenFile; path != "" {
		// This reads a rotated token as soon as the old one is rejected, not a minute later.
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(path)))
		config.BearerToken = ""
		config.BearerTokenFile = ""
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig's credentials: %w", err)
	}
	return c, c.initRESTClients(httpClient)
}

func (c *Client) initRESTClients(httpClient *http.Client) error {
	scheme := runtime.NewScheme()
	errs := []error{corev1.AddToScheme(scheme), nodev1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme)}
	newClient := func(path string, group schema.GroupVersion) rest.Interface {
		config := *c.config
		config.APIPath = path
		config.GroupVersion = &group
		config.NegotiatedSerializer = withPodDecoder(serializer.NewCodecFactory(scheme).WithoutConversion())
		client, err := rest.RESTClientForConfigAndClient(&config, httpClient)
		errs = append(errs, err)
		return client
	}
	c.core = newClient("/api", corev1.SchemeGroupVersion)
	c.node = newClient("/apis", nodev1.SchemeGroupVersion)
	c.authorization = newClient("/apis", authorizationv1.SchemeGroupVersion)
	c.parameters = runtime.NewParameterCodec(scheme)
	return errors.Join(errs...)
}

// CloseConnections makes the next calls dial again.
func (c *Client) CloseConnections() { c.dialer.CloseAll() }
