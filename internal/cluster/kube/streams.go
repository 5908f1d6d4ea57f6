package kube

import (
	"context"
	"io"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
)

// Exec runs a command in a container.
func (n *Namespace) Exec(ctx context.Context, pod, container string, command []string, streams remotecommand.StreamOptions) error {
	options := &corev1.PodExecOptions{
		Container: container,
		Command:   command,
		Stdin:     streams.Stdin != nil,
		Stdout:    true,
		Stderr:    streams.Stderr != nil,
		TTY:       streams.Tty,
	}
	request := n.subresource(http.MethodPost, pod, "exec").VersionedParams(options, n.Client.parameters)
	return n.Client.stream(ctx, request.URL(), streams)
}

// Attach attaches to a container's stdin, stdout and stderr.
func (n *Namespace) Attach(ctx context.Context, pod, container string, streams remotecommand.StreamOptions) error {
	options := &corev1.PodAttachOptions{Container: container, Stdin: true, Stdout: true, Stderr: true}
	request := n.subresource(http.MethodPost, pod, "attach").VersionedParams(options, n.Client.parameters)
	return n.Client.stream(ctx, request.URL(), streams)
}

func (c *Client) stream(ctx context.Context, address *url.URL, streams remotecommand.StreamOptions) error {
	websocket, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, address.String())
	if err != nil {
		return err
	}
	fallback, err := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, address)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, fallback, needsSPDY)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, streams)
}

// needsSPDY is kubectl's test for falling back from WebSockets.
func needsSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

// CopyLog writes a container's whole log to out.
func (n *Namespace) CopyLog(ctx context.Context, pod, container string, out io.Writer) error {
	options := &corev1.PodLogOptions{Container: container}
	log, err := n.subresource(http.MethodGet, pod, "log").VersionedParams(options, n.Client.parameters).Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(out, log)
	return err
}

// TailLog returns the last lines of a container's log.
func (n *Namespace) TailLog(ctx context.Context, pod, container string, lines int64) (string, error) {
	options := &corev1.PodLogOptions{Container: container, TailLines: &lines}
	response := n.subresource(http.MethodGet, pod, "log").VersionedParams(options, n.Client.parameters).MaxRetries(0).Do(ctx)
	data, _ := response.Raw()
	return string(data), response.Error()
}

// LogHead returns the first KiB of the log of a pod's first container.
func (n *Namespace) LogHead(ctx context.Context, p *corev1.Pod) (string, error) {
	options := &corev1.PodLogOptions{Container: p.Spec.Containers[0].Name, LimitBytes: new(int64(1024))}
	request := n.subresource(http.MethodGet, p.Name, "log").VersionedParams(options, n.Client.parameters)
	data, err := request.Timeout(CallTimeout).DoRaw(ctx)
	if err != nil {
		return "", err
	}
	return string(data), nil
}

// ProxyGet sends an HTTP GET to a pod through pods/proxy, and writes the body to out.
func (n *Namespace) ProxyGet(ctx context.Context, pod, port string, target *url.URL, out io.Writer) error {
	request := n.subresource(http.MethodGet, pod+":"+port, "proxy").Suffix(target.Path)
	for key, values := range target.Query() {
		for _, value := range values {
			request.Param(key, value)
		}
	}
	data, err := request.SetHeader("Accept", "*/*").DoRaw(ctx)
	_, writeErr := out.Write(data)
	if err != nil {
		return err
	}
	return writeErr
}
