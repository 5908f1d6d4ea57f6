package cluster

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	utilexec "k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"podchurn/internal/model"
)

// This file has the ways into a pod: exec, attach, logs, the API server's proxy and port-forward.

const (
	streamTimeout = 20 * time.Second
	// logsTimeout has room for 10 MB over a slow link.
	logsTimeout = 2 * time.Minute
)

func (c *session) podCall(verb, name, subresource string) *rest.Request {
	return c.core.Verb(verb).Namespace(c.namespace).Resource("pods").Name(name).SubResource(subresource)
}

// askOnce returns an error where the stream broke, with as much of the answer as had come.
// It waits for as long as the action's Within, or for the default if that is longer.
func (c *session) askOnce(ctx context.Context, pod string, action model.Action) (*answer, error) {
	got := newAnswer(action)
	timeout := max(streamTimeout, time.Duration(action.Within))
	if action.Logs {
		timeout = max(timeout, logsTimeout)
	}
	if action.LeaveOpen {
		return got, c.leaveOpen(ctx, pod, got, timeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch action.Verb() {
	case model.AttachVerb:
		return got, c.attach(ctx, pod, got)
	case model.LogsVerb:
		return got, c.copyLog(ctx, pod, action.Container, got)
	case model.GetVerb:
		return got, c.getThroughProxy(ctx, pod, action.Get, got)
	case model.PortForwardVerb:
		return got, c.getThroughPortForward(ctx, pod, action.PortForward, got)
	default:
		return got, c.execAction(ctx, pod, got)
	}
}

func (c *session) execAction(ctx context.Context, pod string, got *answer) error {
	action := &got.action
	streams := remotecommand.StreamOptions{Stdout: got, Tty: action.TTY}
	if !action.TTY {
		streams.Stderr = &got.both
	}
	input := []byte(action.Stdin)
	for line := range action.StdinLines {
		input = fmt.Appendln(input, line+1)
	}
	if len(input) > 0 {
		streams.Stdin = bytes.NewReader(input)
	}
	if len(input) > 0 && action.TTY {
		// A terminal's input has no end. The runtime would take one for a hang-up, and drop the output.
		held, release := io.Pipe()
		defer release.Close()
		streams.Stdin = io.MultiReader(streams.Stdin, held)
	}
	err := c.execWith(ctx, pod, action.Container, action.Exec, streams)
	if exit, ok := errors.AsType[utilexec.ExitError](err); ok {
		got.mu.Lock()
		defer got.mu.Unlock()
		got.exit, err = exit.ExitStatus(), nil
	}
	return err
}

func (c *session) exec(ctx context.Context, pod, container string, command []string, stdout, stderr io.Writer) error {
	return c.execWith(ctx, pod, container, command, remotecommand.StreamOptions{Stdout: stdout, Stderr: stderr})
}

func (c *session) execWith(ctx context.Context, pod, container string, command []string, streams remotecommand.StreamOptions) error {
	options := &corev1.PodExecOptions{Container: container, Command: command, Stdin: streams.Stdin != nil, Stdout: true, Stderr: streams.Stderr != nil, TTY: streams.Tty}
	return c.stream(ctx, c.podCall(http.MethodPost, pod, "exec").VersionedParams(options, c.parameters), streams)
}

// leaveOpen returns once the wanted text has come. The exec then ends with its pod, or when the run would have given that up.
func (c *session) leaveOpen(ctx context.Context, pod string, got *answer, timeout time.Duration) error {
	ctx, hangUp := context.WithTimeout(ctx, timeout+c.plan.LongestWait)
	answered, ended := make(chan struct{}), make(chan error, 1)
	got.both.found = sync.OnceFunc(func() { close(answered) })
	go func() {
		defer hangUp()
		ended <- c.execAction(ctx, pod, got)
	}()
	select {
	case <-answered:
		return nil
	case err := <-ended:
		return err
	case <-time.After(timeout):
		hangUp()
		return context.DeadlineExceeded
	}
}

// attach has no end of its own: it is left open until the wanted text has come.
func (c *session) attach(ctx context.Context, pod string, got *answer) error {
	ctx, got.both.found = context.WithCancel(ctx)
	defer got.both.found()
	options := &corev1.PodAttachOptions{Container: got.action.Container, Stdin: true, Stdout: true, Stderr: true}
	held, release := io.Pipe()
	defer release.Close()
	streams := remotecommand.StreamOptions{Stdin: io.MultiReader(strings.NewReader(got.action.Attach), held), Stdout: got, Stderr: &got.both}
	if err := c.stream(ctx, c.podCall(http.MethodPost, pod, "attach").VersionedParams(options, c.parameters), streams); got.mismatch() != "" {
		return err
	}
	return nil
}

func (c *session) copyLog(ctx context.Context, pod, container string, out io.Writer) error {
	log, err := c.podCall(http.MethodGet, pod, "log").VersionedParams(&corev1.PodLogOptions{Container: container}, c.parameters).Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(out, log)
	return err
}

func splitPortAndPath(text string) (port string, target *url.URL, err error) {
	port, path, _ := strings.Cut(text, "/")
	target, err = url.Parse("/" + strings.TrimLeft(path, "/"))
	return port, target, err
}

func (c *session) getThroughProxy(ctx context.Context, pod, portAndPath string, out io.Writer) error {
	port, target, err := splitPortAndPath(portAndPath)
	if err != nil {
		return err
	}
	request := c.podCall(http.MethodGet, pod+":"+port, "proxy").Suffix(target.Path)
	for key, values := range target.Query() {
		for _, value := range values {
			request.Param(key, value)
		}
	}
	data, err := request.SetHeader("Accept", "*/*").DoRaw(ctx)
	_, writeErr := out.Write(data)
	return cmp.Or(err, writeErr)
}

// getThroughPortForward speaks HTTP on the forwarded stream itself, and so opens no port on this machine.
func (c *session) getThroughPortForward(ctx context.Context, pod, portAndPath string, out io.Writer) error {
	port, target, err := splitPortAndPath(portAndPath)
	if err != nil {
		return err
	}
	// Neither the dial nor a stream takes a context.
	done := make(chan error, 1)
	go func() { done <- c.forward(ctx, pod, port, target, out) }()
	select {
	case err = <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *session) forward(ctx context.Context, pod, port string, target *url.URL, out io.Writer) error {
	connection, err := c.dialPortForward(pod)
	if err != nil {
		return err
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return connection.CreateStream(headers)
	}
	complaints, err := open(corev1.StreamTypeError)
	if err != nil {
		return err
	}
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return err
	}
	request := &http.Request{Method: http.MethodGet, URL: target, Host: "localhost:" + port, Close: true}
	_ = request.Write(data) // A failure shows in the read.
	response, err := http.ReadResponse(bufio.NewReader(data), request)
	if err != nil {
		_ = data.Reset()
		if complaint, _ := io.ReadAll(io.LimitReader(complaints, longestOutput)); len(complaint) > 0 {
			return errors.New(string(complaint))
		}
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(out, response.Body); err == nil && response.StatusCode >= http.StatusBadRequest {
		return errors.New("the pod answered " + response.Status)
	}
	return err
}

// needsSPDY is kubectl's test for falling back from WebSockets.
func needsSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

func (c *session) dialPortForward(pod string) (httpstream.Connection, error) {
	address := c.podCall(http.MethodPost, pod, "portforward").URL()
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.config)
	transport, upgrader, spdyErr := spdy.RoundTripperFor(c.config)
	if err := cmp.Or(err, spdyErr); err != nil {
		return nil, err
	}
	fallback := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	connection, _, err := portforward.NewFallbackDialerForStreaming(websocket, fallback, needsSPDY).Dial(portforward.PortForwardProtocolV1Name)
	return connection, err
}

func (c *session) stream(ctx context.Context, request *rest.Request, streams remotecommand.StreamOptions) error {
	websocket, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, request.URL().String())
	fallback, spdyErr := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, request.URL())
	if err := cmp.Or(err, spdyErr); err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, fallback, needsSPDY)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, streams)
}
