// Package cluster is podchurn's side of a real Kubernetes cluster: connecting, preflight, the
// calls of a load, and clean-up.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // For kubeconfigs with an OIDC auth provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
)

// Access says how to find the cluster. What is empty is found as kubectl finds it.
type Access struct {
	Kubeconfig, Context string
	UserAgent           string
}

// Client is a connection to a cluster.
type Client struct {
	config *rest.Config
	clients
	dialer *connrotation.Dialer

	contextName, contextNamespace string
}

// callTimeout limits each call outside a load. rest.Config's own would cut watches too.
const callTimeout = 20 * time.Second

// Connect reads the configuration. It makes no call.
func Connect(access Access) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = access.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: access.Context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("found no cluster: there is no --kubeconfig, KUBECONFIG or ~/.kube/config with a current context, and this is not a pod.\nPass --kubeconfig or --context, or try podchurn --simulate")
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w.\nCheck --kubeconfig and --context", err)
	}
	raw, _ := loader.RawConfig()
	c := &Client{config: config, contextName: cmp.Or(access.Context, raw.CurrentContext, "in-cluster")}
	c.contextNamespace, _, _ = loader.Namespace() // ClientConfig has read the same files.

	// The pacer is the only rate limit: client-go's own would hide its wait inside each call.
	config.QPS = -1
	config.UserAgent, config.WarningHandler = access.UserAgent, rest.NoWarnings{}
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	c.dialer = connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 15 * time.Second}).DialContext)
	config.Dial = c.dialer.DialContext
	if path := config.BearerTokenFile; path != "" {
		// This reads a rotated token as soon as the old one is refused, not a minute later.
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(path)))
		config.BearerToken, config.BearerTokenFile = "", ""
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig's credentials: %w", err)
	}
	c.clients, err = newClients(config, httpClient)
	return c, err
}

func (c *Client) getJSON(ctx context.Context, path string) ([]byte, error) {
	result := c.core.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).Timeout(callTimeout).Do(ctx)
	data, _ := result.Raw()
	return data, result.Error()
}

// serverVersion is the first call of every command, so it explains a cluster that cannot be reached.
func (c *Client) serverVersion(ctx context.Context) (string, error) {
	var info version.Info
	data, err := c.getJSON(ctx, "/version")
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	if err != nil {
		return "", fmt.Errorf("cannot reach the cluster of context %s: %w.\nCheck that kubectl works, or pass --kubeconfig or --context", c.contextName, err)
	}
	return info.GitVersion, nil
}
