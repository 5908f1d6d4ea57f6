// Package kubetest starts fake API servers for tests.
package kubetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"podchurn/internal/cluster/kube"
)

// Handle starts a server whose responses are JSON, and returns a client for its namespace "mine".
func Handle(t *testing.T, handler http.HandlerFunc) *kube.Namespace {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	const config = "{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}"
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, fmt.Appendf(nil, config, server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := kube.Connect(kube.Config{Kubeconfig: path})
	if err != nil {
		t.Fatal(err)
	}
	return client.In("mine")
}

// Serve has a response for each "METHOD PATH", and forbids all other requests. A key with no query matches any query.
func Serve(t *testing.T, responses map[string]string) *kube.Namespace {
	t.Helper()
	return Handle(t, func(w http.ResponseWriter, r *http.Request) {
		response, ok := responses[r.Method+" "+r.URL.RequestURI()]
		if !ok {
			response, ok = responses[r.Method+" "+r.URL.Path]
		}
		if !ok {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, response)
	})
}

// DecodeBody decodes a protobuf request.
func DecodeBody(t *testing.T, r *http.Request, into interface{ Unmarshal([]byte) error }) {
	t.Helper()
	body, _ := io.ReadAll(r.Body)
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(bytes.TrimPrefix(body, []byte("k8s\x00"))); err != nil {
		t.Error(err)
	}
	if err := into.Unmarshal(envelope.Raw); err != nil {
		t.Error(err)
	}
}

// WriteLog has the deletes and patches that a server received, each as "METHOD PATH DETAIL".
// The detail of a delete is its preconditions, and that of a patch its body.
type WriteLog struct {
	mu    sync.Mutex
	calls []string
}

// RecordWrites serves each response, by path, until that path or one below it is deleted. Other pod lists are empty.
func RecordWrites(t *testing.T, responses map[string]string) (*kube.Namespace, *WriteLog) {
	t.Helper()
	log := &WriteLog{}
	namespace := Handle(t, func(w http.ResponseWriter, r *http.Request) {
		log.mu.Lock()
		defer log.mu.Unlock()
		path := r.URL.Path
		switch {
		case r.Method == http.MethodDelete:
			var options metav1.DeleteOptions
			DecodeBody(t, r, &options)
			preconditions, _ := json.Marshal(options.Preconditions)
			log.calls = append(log.calls, "DELETE "+path+" "+string(preconditions))
			delete(responses, path)
			delete(responses, path[:strings.LastIndex(path, "/")])
		case r.Method == http.MethodPatch:
			body, _ := io.ReadAll(r.Body)
			log.calls = append(log.calls, "PATCH "+path+" "+string(body))
		case responses[path] != "":
			fmt.Fprint(w, responses[path])
		case strings.HasSuffix(path, "/pods"):
			fmt.Fprint(w, `{"kind":"PodList","apiVersion":"v1"}`)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	return namespace, log
}

// Want fails the test unless the server received exactly these writes.
func (l *WriteLog) Want(t *testing.T, calls ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.calls, calls) {
		t.Errorf("got the calls\n  %s\nwant\n  %s", strings.Join(l.calls, "\n  "), strings.Join(calls, "\n  "))
	}
}
