package cluster

import (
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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	utilexec "k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"podchurn/internal/model"
)

const (
	actionTries   = 3
	actionTimeout = 20 * time.Second
	longestOutput = 64 << 10
)

// Act does one action to a pod. It returns what was wrong with the answer, and how a try failed before one worked.
func (c *session) Act(ctx context.Context, name string, action model.Action) (mismatch, flake string, err error) {
	var got string
	var failures []error
	err = model.Retry(ctx, actionTries, func(err error) bool { return !errors.As(err, new(utilexec.ExitError)) }, func() (err error) {
		if got, err = c.actOnce(ctx, name, action); err != nil {
			failures = append(failures, err)
		}
		return err
	})
	verb, _ := subresourceOf(action)
	if err == nil && len(failures) > 0 && c.reachesKubelet(ctx, name, failures[0]) {
		flake = fmt.Sprintf("%s worked only on try %d; the first ended with: %v", verb, len(failures)+1, failures[0])
	}
	switch {
	case err == nil && strings.Contains(got, action.Want):
		return "", flake, nil
	case err == nil:
		return fmt.Sprintf("%s: expected %q, saw %.300q", verb, action.Want, got), flake, nil
	case errors.As(err, new(utilexec.ExitError)) || c.reachesKubelet(ctx, name, err):
		return fmt.Sprintf("%s: expected %q, saw %.300q and the error: %v", verb, action.Want, got, err), "", nil
	default:
		return "", "", err
	}
}

// reachesKubelet tells a failure in the runtime from one on the way there.
func (c *session) reachesKubelet(ctx context.Context, name string, failure error) bool {
	if apierrors.IsForbidden(failure) || apierrors.IsUnauthorized(failure) || apierrors.IsTooManyRequests(failure) {
		return false
	}
	p, err := c.Get(ctx, name)
	if err != nil || p == nil {
		return false
	}
	_, err = c.logOf(ctx, p)
	return err == nil
}

// subresourceOf names an action's subresource, and the verb that RBAC asks for.
func subresourceOf(action model.Action) (subresource, verb string) {
	switch {
	case action.Get != "":
		return "proxy", "get"
	case action.Attach != "":
		return "attach", "create"
	default:
		return "exec", "create"
	}
}

func (c *session) actOnce(ctx context.Context, name string, action model.Action) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	if action.Get != "" {
		return c.getThroughProxy(ctx, name, action.Get)
	}

	output := &transcript{limit: longestOutput}
	if action.Attach == "" {
		err := c.exec(ctx, name, action.Container, action.Exec, output, output)
		return output.String(), err
	}

	// An attachment has no end of its own: it is left open until the wanted text has come.
	request := c.core.Post().Namespace(c.namespace).Resource("pods").Name(name).SubResource("attach").
		VersionedParams(&corev1.PodAttachOptions{Container: action.Container, Stdin: true, Stdout: true, Stderr: true}, c.parameters)
	output.want, output.found = action.Want, cancel
	held, release := io.Pipe()
	defer release.Close()
	err := c.stream(ctx, request, remotecommand.StreamOptions{Stdin: io.MultiReader(strings.NewReader(action.Attach), held), Stdout: output, Stderr: output})
	if strings.Contains(output.String(), action.Want) {
		err = nil
	}
	return output.String(), err
}

func (c *session) exec(ctx context.Context, pod, container string, command []string, stdout, stderr io.Writer) error {
	request := c.core.Post().Namespace(c.namespace).Resource("pods").Name(pod).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: container, Command: command, Stdout: true, Stderr: true}, c.parameters)
	return c.stream(ctx, request, remotecommand.StreamOptions{Stdout: stdout, Stderr: stderr})
}

func (c *session) getThroughProxy(ctx context.Context, name, portAndPath string) (string, error) {
	port, path, _ := strings.Cut(portAndPath, "/")
	target, err := url.Parse("/" + strings.TrimLeft(path, "/"))
	if err != nil {
		return "", err
	}
	request := c.core.Get().Namespace(c.namespace).Resource("pods").Name(name + ":" + port).SubResource("proxy").Suffix(target.Path)
	for key, values := range target.Query() {
		for _, value := range values {
			request.Param(key, value)
		}
	}
	data, err := request.SetHeader("Accept", "*/*").DoRaw(ctx)
	return string(data), err
}

// stream prefers WebSockets and falls back on SPDY, as kubectl does.
func (c *session) stream(ctx context.Context, request *rest.Request, streams remotecommand.StreamOptions) error {
	websocket, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, request.URL().String())
	spdy, spdyErr := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, request.URL())
	if err := cmp.Or(err, spdyErr); err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, streams)
}

// transcript collects the start of a stream's output, and calls found once want is in it.
type transcript struct {
	limit int
	want  string
	found func()

	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text.Len() < t.limit {
		t.text.Write(data)
	}
	if t.found != nil && strings.Contains(t.text.String(), t.want) {
		t.found()
	}
	return len(data), nil
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
