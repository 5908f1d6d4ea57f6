package e2e

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"podchurn/internal/model"
)

func TestRunOutlivesAKilledComponent(t *testing.T) {
	needLocalCluster(t)
	for _, component := range []string{"containerd", "kubelet", "apiserver"} {
		t.Run(component, func(t *testing.T) {
			if component == "kubelet" {
				skipIfShort(t)
			}
			p := newRun(t).start("--qps 1.5 --duration 20s --window 1s")
			p.awaitPods(8)
			mustRun(t, "", clusterScript(), "bounce", component, "4")
			// Slots that an outage costs make a run inconclusive, never a failure.
			s := p.exits(0, 3).tripped().leftNothing().summary()
			if !s.Finished || (component == "apiserver") != (s.API.OutageSeconds > 0) {
				t.Errorf("finished: %v, after an outage of %vs", s.Finished, s.API.OutageSeconds)
			}
		})
	}
}

// gateway stands between podchurn and the real API server.
type gateway struct {
	*httptest.Server
	kubeconfig string
}

// newGateway lets meddle answer a request itself, or hand it to the API server.
func newGateway(t *testing.T, meddle func(w http.ResponseWriter, r *http.Request, server http.Handler)) *gateway {
	t.Helper()
	needLocalCluster(t)
	g := &gateway{}
	g.kubeconfig = kubeconfigWith(t, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		target, err := url.Parse(cluster.Server)
		if err != nil {
			t.Fatal(err)
		}
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.FlushInterval, proxy.ErrorHandler = -1, func(http.ResponseWriter, *http.Request, error) {}
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
		g.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { meddle(w, r, proxy) }))
		g.EnableHTTP2 = true
		g.StartTLS()
		t.Cleanup(g.Close)
		*cluster = clientcmdapi.Cluster{Server: g.URL, InsecureSkipTLSVerify: true}
	})
	return g
}

// isPodWatch leaves out the watch for other people's failed pods, which selects by a field.
func isPodWatch(r *http.Request) bool {
	query := r.URL.Query()
	return query.Get("watch") == "true" && !query.Has("fieldSelector") && strings.HasSuffix(r.URL.Path, "/pods")
}

func isPodCreate(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods") && !r.URL.Query().Has("dryRun")
}

func TestCutConnectionsLoseNoEvent(t *testing.T) {
	t.Parallel()
	g := newGateway(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) })
	p := newRun(t).start("--qps 0.8 --count 12 --window 1s --kubeconfig", g.kubeconfig)
	for _, pods := range []int{3, 6, 9} {
		p.awaitPods(pods)
		g.CloseClientConnections()
	}
	if s := p.exits(0, 3).tripped().leftNothing().summary(); s.Pods.PartlyObserved > 0 || s.API.Gaps > 0 {
		t.Errorf("%d pods were partly observed, in %d gaps", s.Pods.PartlyObserved, s.API.Gaps)
	}
}

func TestExpiredWatchIsRelisted(t *testing.T) {
	t.Parallel()
	var expire atomic.Bool
	missedEnough := make(chan struct{})
	g := newGateway(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !isPodWatch(r) || !expire.CompareAndSwap(true, false) {
			server.ServeHTTP(w, r)
			return
		}
		// As from a real server, the 410 comes as an event on a stream that began well.
		<-missedEnough
		status := apierrors.NewResourceExpired("too old resource version").Status()
		status.APIVersion, status.Kind = "v1", "Status"
		object, _ := json.Marshal(status)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"type":"ERROR","object":` + string(object) + "}\n"))
	})
	release := sync.OnceFunc(func() { close(missedEnough) })
	defer release()
	p := newRun(t).start("--qps 0.8 --count 12 --window 1s --kubeconfig", g.kubeconfig)
	p.awaitPods(3)
	expire.Store(true)
	g.CloseClientConnections()
	p.awaitPods(7)
	release()
	s := p.exits(3).tripped().leftNothing().says("only partly observed").summary()
	if s.API.Gaps != 1 || s.API.Errors["watch"][model.Expired] != 1 {
		t.Errorf("%d gaps, with the errors %v", s.API.Gaps, s.API.Errors)
	}
}

// The time-outs must be shorter than the 20 s of silence. Other work can truly hold the node up for that long,
// in a queue that this run cannot see, so it runs alone.
func TestHalfOpenWatchTimesNothingOut(t *testing.T) {
	skipIfShort(t)
	var mute atomic.Bool
	g := newGateway(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isPodWatch(r) && mute.CompareAndSwap(true, false) {
			w.Header().Set("Content-Type", "application/json")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	})
	p := newRun(t).start("--qps 0.8 --count 8 --window 1s --start-timeout 12s --delete-timeout 12s --kubeconfig", g.kubeconfig)
	p.awaitPods(3)
	mute.Store(true)
	g.CloseClientConnections()
	if s := p.exits(0, 3).tripped().leftNothing().summary(); s.API.Errors["watch"][model.Timeout] != 1 || len(s.Problems) > 0 {
		t.Errorf("errors: %v; problems: %v", s.API.Errors, s.Problems)
	}
}

func TestRefusedAndAmbiguousCreates(t *testing.T) {
	t.Parallel()
	var creates, stored atomic.Int64
	g := newGateway(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !isPodCreate(r) {
			server.ServeHTTP(w, r)
			return
		}
		switch creates.Add(1) % 4 {
		case 1:
			w.Header().Set("Retry-After", "1")
			http.Error(w, "slow down", http.StatusTooManyRequests)
		case 2:
			// The pod is made, and its answer is lost.
			stored.Add(1)
			server.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "gateway time-out", http.StatusGatewayTimeout)
		case 3:
			http.Error(w, "unavailable", http.StatusServiceUnavailable)
		default:
			stored.Add(1)
			server.ServeHTTP(w, r)
		}
	})
	s := newRun(t).start("--qps 1 --duration 12s --no-canary --kubeconfig", g.kubeconfig).exits(3).tripped().leftNothing().says("API server was the limit").summary()
	if errors := s.API.Errors["create"]; s.Pods.Created != int(stored.Load()) || errors[model.Throttled] == 0 || errors[model.ServerError] != s.Pods.CreateFailed {
		t.Errorf("the server stored %d pods; podchurn counted %+v, with the errors %v", stored.Load(), s.Pods, errors)
	}
}

func TestRotatedTokenIsPickedUp(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	old, next := tokenOf(t, namespace, "create,delete,list,watch"), tokenOf(t, namespace, "create,delete,list,watch")
	tokenFile := filepath.Join(t.TempDir(), "token")
	save := func(token string) {
		if err := os.WriteFile(tokenFile, []byte(token), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save(old)
	var revoked atomic.Bool
	g := newGateway(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if revoked.Load() && r.Header.Get("Authorization") == "Bearer "+old {
			http.Error(w, "the token has expired", http.StatusUnauthorized)
			return
		}
		server.ServeHTTP(w, r)
	})
	kubeconfig := kubeconfigWith(t, func(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*cluster, *user = clientcmdapi.Cluster{Server: g.URL, InsecureSkipTLSVerify: true}, clientcmdapi.AuthInfo{TokenFile: tokenFile}
	})
	p := newRun(t).start("--qps 0.8 --count 10 --window 1s --runtime-class none -n "+namespace, "--kubeconfig", kubeconfig)
	p.awaitPods(3)
	save(next)
	revoked.Store(true)
	if s := p.exits(0).leftNothing().summary(); s.Pods.CreateFailed > 0 || len(s.API.Errors) == 0 {
		t.Errorf("%d creates failed, with the errors %v", s.Pods.CreateFailed, s.API.Errors)
	}
}
