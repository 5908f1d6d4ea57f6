package kube

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const maxErrorStreamBytes = 64 << 10

// PortForwardGet sends an HTTP GET to a pod through pods/portforward, and writes the body to out.
// It speaks HTTP on the forwarded stream itself, and so opens no local port.
func (n *Namespace) PortForwardGet(ctx context.Context, pod, port string, target *url.URL, out io.Writer) error {
	// Neither the dial nor a stream takes a context.
	done := make(chan error, 1)
	go func() { done <- n.forward(ctx, pod, port, target, out) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Namespace) forward(ctx context.Context, pod, port string, target *url.URL, out io.Writer) error {
	connection, err := n.dialPortForward(pod)
	if err != nil {
		return err
	}
	defer connection.Close()
	stop := context.AfterFunc(ctx, func() { _ = connection.Close() })
	defer stop()
	errorStream, err := createStream(connection, corev1.StreamTypeError, port)
	if err != nil {
		return err
	}
	dataStream, err := createStream(connection, corev1.StreamTypeData, port)
	if err != nil {
		return err
	}
	request := &http.Request{Method: http.MethodGet, URL: target, Host: "localhost:" + port, Close: true}
	_ = request.Write(dataStream) // If this fails, so does the read.
	response, err := http.ReadResponse(bufio.NewReader(dataStream), request)
	if err != nil {
		_ = dataStream.Reset()
		message, _ := io.ReadAll(io.LimitReader(errorStream, maxErrorStreamBytes))
		if len(message) > 0 {
			return errors.New(string(message))
		}
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(out, response.Body); err != nil {
		return err
	}
	if response.StatusCode >= http.StatusBadRequest {
		return errors.New("the pod answered " + response.Status)
	}
	return nil
}

func createStream(connection httpstream.Connection, streamType, port string) (httpstream.Stream, error) {
	headers := http.Header{}
	headers.Set(corev1.StreamType, streamType)
	headers.Set(corev1.PortHeader, port)
	headers.Set(corev1.PortForwardRequestIDHeader, "0")
	return connection.CreateStream(headers)
}

func (n *Namespace) dialPortForward(pod string) (httpstream.Connection, error) {
	address := n.subresource(http.MethodPost, pod, "portforward").URL()
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, n.Client.config)
	if err != nil {
		return nil, err
	}
	roundTripper, upgrader, err := spdy.RoundTripperFor(n.Client.config)
	if err != nil {
		return nil, err
	}
	fallback := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: roundTripper}, http.MethodPost, address)
	dialer := portforward.NewFallbackDialerForStreaming(websocket, fallback, needsSPDY)
	connection, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	return connection, err
}
