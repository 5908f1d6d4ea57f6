package run

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/sim"
	"podchurn/internal/verdict"
	"podchurn/internal/watch"
)

func TestTheTrueLimitIsNamed(t *testing.T) {
	slowAPI := func(config sim.Config, by time.Duration) func() Cluster {
		return func() Cluster {
			return &flaky{sim.New(config), func(create func() (types.UID, error)) (types.UID, error) {
				time.Sleep(by)
				return create()
			}}
		}
	}
	slowNode := sim.Config{Pace: 500 * time.Millisecond}
	for _, test := range []struct {
		name        string
		target      func() Cluster
		cap         int
		deleteAfter *scenario.Range
		limit       result.Limit
		says        string
	}{
		{name: "a slow node", target: slowAPI(slowNode, 0), limit: result.LimitNode, says: "it really started 2"},
		{name: "a slow node under a low cap", target: slowAPI(slowNode, 0), cap: 30, limit: result.LimitNode, says: "--qps 1.6"},
		{name: "a slow node, and pods that wait for room", target: slowAPI(slowNode, 0), cap: 300, limit: result.LimitNode},
		{name: "a slow node that starves the API server", target: slowAPI(slowNode, time.Second), cap: 5000, limit: result.LimitNode},
		{name: "a slow API server", target: slowAPI(sim.Config{}, time.Second), limit: result.LimitAPI},
		{name: "a low cap", target: slowAPI(sim.Config{}, 0), cap: 8, limit: result.LimitInFlight},
		{name: "a full node", target: slowAPI(sim.Config{}, 0), deleteAfter: &scenario.Range{Min: 20 * time.Second, Max: 20 * time.Second}, limit: result.LimitNode, says: "no capacity for more pods"},
	} {
		inVirtualTime(t, test.name, func(t *testing.T) {
			run := func(qps float64) *result.Summary {
				config := testConfig(t, qps, 2*time.Minute)
				config.Load.MaxInFlight, config.Load.DeleteAfter, config.Plan.StartTimeout, config.DeleteTimeout = test.cap, test.deleteAfter, 5*time.Minute, 5*time.Minute
				return runChurn(t, neverStops, test.target(), config)
			}
			s := run(20)
			suggested := regexp.MustCompile(`--qps ([\d.]+) should hold`).FindStringSubmatch(strings.Join(s.Reasons, "\n"))
			if wantVerdict(t, s, result.Inconclusive, test.says); verdict.LimitedBy(s) != test.limit || suggested == nil {
				t.Fatalf("%v, with %+v", s.Reasons, s.Waits)
			}
			wantVerdict(t, run(must(strconv.ParseFloat(suggested[1], 64))), result.Pass, "")
		})
	}
}

// troubled is a cluster whose other watches each send one object after a minute.
type troubled struct {
	*sim.Cluster
	node   *corev1.Node
	failed *corev1.Pod
}

func (c *troubled) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	found, err := c.Cluster.Preflight(ctx, plan)
	found.Session = c
	return found, err
}

func (c *troubled) Sources() watch.Sources {
	if c.node != nil {
		return watch.Sources{Pods: c.Cluster, Nodes: inAMinute(c.node)}
	}
	return watch.Sources{Pods: c.Cluster, Failed: inAMinute(c.failed)}
}

type oneObject struct {
	object runtime.Object
	at     time.Time
}

func inAMinute(object runtime.Object) oneObject {
	return oneObject{object: object, at: time.Now().Add(time.Minute)}
}

func (oneObject) List(context.Context, metav1.ListOptions) (runtime.Object, error) {
	return &corev1.List{}, nil
}

func (o oneObject) Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error) {
	events := make(chan apiwatch.Event, 1)
	time.AfterFunc(time.Until(o.at), func() { events <- apiwatch.Event{Type: apiwatch.Added, Object: o.object} })
	return apiwatch.NewProxyWatcher(events), nil
}

func TestLoadStopsOnANodeInTrouble(t *testing.T) {
	under := func(name string, kind corev1.NodeConditionType) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: "True"}, {Type: kind, Status: "True"}}}}
	}
	evicted := func(message string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: corev1.PodSpec{NodeName: "sim-1"}, Status: corev1.PodStatus{Reason: "Evicted", Message: message}}
	}
	for _, test := range []struct {
		name    string
		trouble troubled
		nodes   int
		ignore  bool
		says    string
		// onFirst is the pods that the first node gets, of the 240 that are asked for.
		onFirst, created int
	}{
		{name: "memory", trouble: troubled{node: under("sim-1", corev1.NodeMemoryPressure)}, nodes: 2, says: "stopped on node sim-1, because it reports MemoryPressure", onFirst: 60, created: 240},
		{name: "the only node", trouble: troubled{node: under("sim-1", corev1.NodePIDPressure)}, nodes: 1, says: "PIDPressure", onFirst: 115, created: 120},
		{name: "an eviction", trouble: troubled{failed: evicted("The node was low on resource: memory.")}, nodes: 2, says: "shop/web was evicted", onFirst: 60, created: 240},
		{name: "told to go on", trouble: troubled{node: under("sim-1", corev1.NodeDiskPressure)}, nodes: 2, ignore: true, onFirst: 120, created: 240},
		{name: "another node", trouble: troubled{node: under("other", corev1.NodeDiskPressure)}, nodes: 2, onFirst: 120, created: 240},
		{name: "a pod over its own limit", trouble: troubled{failed: evicted(`Usage of EmptyDir volume "a" exceeds the limit "1Mi".`)}, nodes: 2, onFirst: 120, created: 240},
	} {
		inVirtualTime(t, test.name, func(t *testing.T) {
			config := shapedConfig(t, model.Shape{QPS: 2, Background: 4}, 2*time.Minute)
			config.IgnorePressure, test.trouble.Cluster = test.ignore, sim.New(sim.Config{Nodes: test.nodes})
			s := runChurn(t, neverStops, &test.trouble, config)
			wantVerdict(t, s, verdict.Of(false, test.says != ""), test.says)
			wantSameOnReplay(t, config, s)
			isNoted := slices.ContainsFunc(s.Notes, func(note string) bool { return strings.Contains(note, "DiskPressure") })
			if math.Abs(float64(s.Nodes["sim-1"].Pods-test.onFirst)) > 6 || math.Abs(float64(s.Pods.Churned()-test.created)) > 3 || isNoted != test.ignore || len(s.Anomalies) > 0 {
				t.Errorf("%d pods on it, of %+v; notes: %v", s.Nodes["sim-1"].Pods, s.Pods, s.Notes)
			}
		})
	}
}
