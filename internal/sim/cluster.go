// Package sim is a small cluster in memory. Its pods behave as their scenario expects, with
// the statuses that a real kubelet reports. It tests podchurn's logic, never a runtime's
// behaviour. It uses the time package's clock, which testing/synctest can make virtual.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"podchurn/internal/agent"
	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
)

// Cluster is a simulated cluster.
type Cluster struct {
	config    Config
	createdAt time.Time
	preflight *cluster.PreflightResult
	options   scenario.Options

	mu        sync.Mutex
	scenarios map[string]*scenario.Scenario
	pods      map[string]*simPod
	nodes     []simNode
	// lastNode is the index of the node that the scheduler tried last.
	lastNode      int
	unschedulable []*simPod
	createdPods   int
	eventQueue    eventQueue
	watchCache
}

type simNode struct {
	name string
	pods int
	// freeAt is when the node can begin its next sandbox.
	freeAt time.Time
}

// New returns an empty cluster.
func New(config Config) *Cluster {
	config.Boot = cmp.Or(config.Boot, 900*time.Millisecond)
	config.Noise = cmp.Or(config.Noise, 0.2)
	config.FaultEvery = cmp.Or(config.FaultEvery, 5)
	config.PodsPerNode = cmp.Or(config.PodsPerNode, 110)
	c := &Cluster{
		config:     config,
		createdAt:  time.Now(),
		scenarios:  map[string]*scenario.Scenario{},
		pods:       map[string]*simPod{},
		nodes:      make([]simNode, max(config.Nodes, 1)),
		eventQueue: make(eventQueue, eventQueueLength),
		watchCache: watchCache{wake: make(chan struct{}, 1)},
	}
	for i := range c.nodes {
		c.nodes[i].name = fmt.Sprintf("sim-%d", i+1)
	}
	return c
}

// Canary runs no pod.
func (c *Cluster) Canary(context.Context) error {
	c.preflight.CanaryStart = c.config.Boot
	c.preflight.Environment.VM = c.config.VM
	for _, s := range c.preflight.Scenarios {
		vm := c.config.VM
		if s.Variant != "" {
			vm.Memory /= 2
		}
		c.preflight.VMs[s.Key()] = vm.ForLimit(room.MemoryLimitOf(s.Template))
	}
	return nil
}

// KeepAlive does nothing.
func (c *Cluster) KeepAlive(context.Context) {}

var errNoKubelet = errors.New("the simulation has no kubelet")

// NodeProxy always fails.
func (c *Cluster) NodeProxy(context.Context, string, string) ([]byte, error) {
	return nil, errNoKubelet
}

// StartAgents always fails.
func (c *Cluster) StartAgents(context.Context) (agent.Fleet, error) { return nil, errNoKubelet }

// StartPod always fails.
func (c *Cluster) StartPod(context.Context, *scenario.Scenario, string, string) (*corev1.Pod, error) {
	return nil, errNoKubelet
}

// StopPod does nothing.
func (c *Cluster) StopPod(context.Context, *corev1.Pod) {}

// Act gives the right answers, unless a Bug says otherwise.
func (c *Cluster) Act(_ context.Context, name string, actions []model.Action) (model.ActionOutcome, error) {
	for _, action := range actions {
		time.Sleep(streamTime)
		if outcome := c.act(name, action); outcome != (model.ActionOutcome{}) {
			return outcome, nil
		}
	}
	return model.ActionOutcome{}, nil
}

func (c *Cluster) act(name string, action model.Action) model.ActionOutcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pods[name]
	if p == nil || p.isDeleted() {
		return model.ActionOutcome{CutShort: true}
	}
	p.life.Actions = append(p.life.Actions, action)
	c.checkDeaths(p)
	var target *container
	for _, k := range p.containers {
		if k.spec.Name == action.Container {
			target = k
		}
	}
	if c.hasFault(p, WrongAnswer, target) {
		return model.ActionOutcome{Mismatch: string(action.Verb()) + ": the answer was wrong"}
	}
	return model.ActionOutcome{}
}

// Get returns nil for a pod that does not exist.
func (c *Cluster) Get(_ context.Context, name string) (*corev1.Pod, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return nil, errDown
	}
	p := c.pods[name]
	if p == nil {
		return nil, nil
	}
	return p.object, nil
}

// Create adds a pod.
func (c *Cluster) Create(ctx context.Context, template *corev1.Pod, name string) (types.UID, error) {
	if err := c.waitForWatcher(ctx); err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return "", errDown
	}
	c.createdPods++
	random := rand.New(rand.NewPCG(uint64(c.config.Seed), uint64(c.createdPods))) //nolint:gosec // Runs must repeat by seed.
	p := &simPod{scenario: c.scenarios[template.Labels[model.ScenarioLabel]], random: random, faulty: random.IntN(c.config.FaultEvery) == 0}
	p.life.Spec = &template.Spec
	class := ptr.Deref(template.Spec.RuntimeClassName, model.NoRuntimeClass)
	if slices.Contains(c.preflight.Variants(), class) {
		p.isVersus = true
		p.faulty = false
	}
	first := *template
	first.Name = name
	first.UID = types.UID(fmt.Sprint("sim-", c.createdPods))
	first.CreationTimestamp = metav1.Now()
	first.Status = corev1.PodStatus{Phase: corev1.PodPending}
	c.pods[first.Name] = p
	c.publish(p, added, &first)
	c.after(5*time.Millisecond, p, c.bind)
	return first.UID, nil
}

// Delete begins a pod's removal.
func (c *Cluster) Delete(_ context.Context, name string, uid types.UID, grace *int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pods[name]
	switch {
	case c.down:
		return errDown
	case p == nil || p.object.UID != uid:
		return apierrors.NewNotFound(corev1.Resource("pods"), name)
	}
	if grace == nil {
		grace = p.object.Spec.TerminationGracePeriodSeconds
	}
	c.terminate(p, ptr.Deref(grace, corev1.DefaultTerminationGracePeriodSeconds))
	return nil
}

// Sweep reports what is left. The cluster ends with the process, so it deletes nothing.
func (c *Cluster) Sweep(context.Context, time.Duration) (model.Swept, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return model.Swept{}, errDown
	}
	names := slices.Sorted(maps.Keys(c.pods))
	return model.Swept{Listed: true, Found: names, Left: names}, nil
}
