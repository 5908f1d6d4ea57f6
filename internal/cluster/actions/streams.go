package actions

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/tools/remotecommand"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
)

// Streams performs the actions that have output: exec, attach, logs, get and portForward.
type Streams struct {
	Namespace *kube.Namespace
	// LongestWait limits an exec that is left open.
	LongestWait time.Duration
	// podStart is how long the pod took to start. It is zero if that is not known.
	podStart time.Duration
}

// RunOnce makes one attempt. An error means that the stream broke; mismatch is then about the output so far.
func (s Streams) RunOnce(ctx context.Context, pod string, action model.Action) (mismatch string, err error) {
	out := newOutput(action)
	timeout := s.timeoutOf(action)
	if action.LeaveOpen {
		err = s.execAndLeaveOpen(ctx, pod, out, timeout)
	} else {
		err = s.stream(ctx, pod, out, timeout)
	}
	return out.mismatch(), err
}

func (s Streams) stream(ctx context.Context, pod string, out *output, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch out.action.Verb() {
	case model.AttachVerb:
		return s.attach(ctx, pod, out)
	case model.LogsVerb:
		return s.Namespace.CopyLog(ctx, pod, out.action.Container, out)
	case model.GetVerb:
		port, target, err := splitPortAndPath(out.action.Get)
		if err != nil {
			return err
		}
		return s.Namespace.ProxyGet(ctx, pod, port, target, out)
	case model.PortForwardVerb:
		port, target, err := splitPortAndPath(out.action.PortForward)
		if err != nil {
			return err
		}
		return s.Namespace.PortForwardGet(ctx, pod, port, target, out)
	default:
		return s.exec(ctx, pod, out)
	}
}

func splitPortAndPath(text string) (port string, target *url.URL, err error) {
	port, path, _ := strings.Cut(text, "/")
	target, err = url.Parse("/" + strings.TrimLeft(path, "/"))
	return port, target, err
}

func (s Streams) exec(ctx context.Context, pod string, out *output) error {
	action := &out.action
	streams := remotecommand.StreamOptions{Stdout: out, Tty: action.TTY}
	if !action.TTY {
		streams.Stderr = &out.combined
	}
	stdin := []byte(action.Stdin)
	for line := range action.StdinLines {
		stdin = fmt.Appendln(stdin, line+1)
	}
	if len(stdin) > 0 {
		streams.Stdin = bytes.NewReader(stdin)
	}
	if len(stdin) > 0 && action.TTY {
		// The runtime takes EOF on a terminal for a hang-up, and drops the output.
		blocked, unblock := io.Pipe()
		defer unblock.Close()
		streams.Stdin = io.MultiReader(streams.Stdin, blocked)
	}
	return out.endExec(s.Namespace.Exec(ctx, pod, action.Container, action.Exec, streams))
}

// execAndLeaveOpen returns once the expected text has arrived. The exec then ends with its pod, or after LongestWait.
func (s Streams) execAndLeaveOpen(ctx context.Context, pod string, out *output, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout+s.LongestWait)
	found := make(chan struct{})
	ended := make(chan error, 1)
	out.combined.onFound = sync.OnceFunc(func() { close(found) })
	go func() {
		defer cancel()
		ended <- s.exec(ctx, pod, out)
	}()
	select {
	case <-found:
		return nil
	case err := <-ended:
		return err
	case <-time.After(timeout):
		cancel()
		return context.DeadlineExceeded
	}
}

// attach never ends by itself, so it is cancelled once the expected text has arrived.
func (s Streams) attach(ctx context.Context, pod string, out *output) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out.combined.onFound = cancel
	blocked, unblock := io.Pipe()
	defer unblock.Close()
	stdin := io.MultiReader(strings.NewReader(out.action.Attach), blocked)
	err := s.Namespace.Attach(ctx, pod, out.action.Container, remotecommand.StreamOptions{Stdin: stdin, Stdout: out, Stderr: &out.combined})
	if out.mismatch() == "" {
		return nil
	}
	return err
}
