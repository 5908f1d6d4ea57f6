// Package sim is a small cluster in memory. Its pods act out what their scenario expects, in
// the shapes that a real kubelet gives them. It proves podchurn's logic, never a runtime's
// behaviour. It takes its time from the time package, so testing/synctest makes that virtual.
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

	"podchurn/internal/agent"
	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
	"podchurn/internal/workload"
)

// Fault is a way in which the simulated runtime lies.
type Fault string

// The faults.
const (
	// ExitCode9 reports a killed container's bare signal number, as Kata did.
	ExitCode9    Fault = "exit-code-9"
	FalseSuccess Fault = "false-success"
	NeverStarts  Fault = "never-starts"
	NeverStops   Fault = "never-stops"
)

// Faults lists the faults.
var Faults = []Fault{ExitCode9, FalseSuccess, NeverStarts, NeverStops}

// Config describes a simulated cluster. Its zero value is one healthy node.
type Config struct {
	Nodes, PodsPerNode int
	Seed               int64
	// Boot is the usual time that a sandbox takes, and Noise the sigma of its logarithm.
	Boot  time.Duration
	Noise float64
	// Pace makes each node start one sandbox at a time, at this interval.
	Pace time.Duration
	// Busy, where set, is when other work slows the nodes to half that pace, by the time since the cluster was made.
	Busy func(time.Duration) bool
	// Poll makes a start show only at the kubelet's next look, at this interval.
	Poll time.Duration
	// Aging is what each hour adds to a boot.
	Aging time.Duration
	// BootsStopAfter, where set, is when sandboxes stop booting. The kubelet gives each up after GiveUp.
	BootsStopAfter, GiveUp time.Duration
	// Events makes the kubelets send those that time a start, each EventDelay late.
	Events     bool
	EventDelay time.Duration
	// Fault strikes about one pod in FaultEvery, of the class under test.
	Fault      Fault
	FaultEvery int
	FaultNeeds Needs
}

// Needs is what must hold of a pod for the fault to strike it. Each part is optional.
type Needs struct {
	Scenario, Node string
	DeletedAt      model.Stage
	// Neighbours is how many other pods its node has, and Age how old the cluster is.
	Neighbours int
	Age        time.Duration
}

const (
	kubeletVersion = "v1.34.0"
	className      = "kata-simulated"
)

// SizedFor returns a healthy cluster with ample room for pods that come at qps and stay for life.
func SizedFor(qps float64, life time.Duration) Config {
	const maxNodes, slack = 16, 15 * time.Second
	nodes := min(1+int(qps/10), maxNodes)
	// No pool of real kubelets could send the Events of a higher rate.
	const maxQPSWithEvents = 1000
	return Config{Nodes: nodes, PodsPerNode: max(110, int(1.5*qps*(life+slack).Seconds())/nodes), Events: qps <= maxQPSWithEvents}
}

// Cluster is a simulated cluster.
type Cluster struct {
	config    Config
	born      time.Time
	preflight *cluster.PreflightResult

	mu      sync.Mutex
	random  *rand.Rand
	expects map[string]*model.Expect
	pods    map[string]*simPod
	nodes   []simNode
	// turn is the next node to try, and unplaced the pods that found none with room.
	turn     int
	unplaced []*simPod
	made     int
	sent     eventQueue
	log
}

type simNode struct {
	name string
	pods int
	// freeAt is when the node can begin its next sandbox.
	freeAt time.Time
}

// New returns an empty cluster.
func New(config Config) *Cluster {
	config.Boot, config.Noise = cmp.Or(config.Boot, 900*time.Millisecond), cmp.Or(config.Noise, 0.2)
	config.FaultEvery, config.PodsPerNode = cmp.Or(config.FaultEvery, 5), cmp.Or(config.PodsPerNode, 110)
	c := &Cluster{
		config: config, born: time.Now(), expects: map[string]*model.Expect{}, pods: map[string]*simPod{},
		random: rand.New(rand.NewPCG(uint64(config.Seed), 1)), //nolint:gosec // Runs must repeat by seed.
		nodes:  make([]simNode, max(config.Nodes, 1)),
		sent:   make(eventQueue, eventQueueLength),
		log:    log{wake: make(chan struct{}, 1)},
	}
	for i := range c.nodes {
		c.nodes[i].name = fmt.Sprintf("sim-%d", i+1)
	}
	return c
}

// Preflight admits the scenarios that the simulation can act out.
func (c *Cluster) Preflight(_ context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	preflight := cluster.NewPreflightResult(c)
	env := &preflight.Environment
	env.Context, env.Namespace, env.Server = "simulated", cmp.Or(plan.Namespace, "podchurn-"+plan.RunID), kubeletVersion
	preflight.KubeletVersion, c.preflight = kubeletVersion, preflight
	if plan.RuntimeClass != model.NoRuntimeClass {
		env.RuntimeClass, env.Handler = cmp.Or(plan.RuntimeClass, className), "simulated"
	}
	pods := int64(c.config.PodsPerNode)
	for i := range c.nodes {
		if len(plan.Pods.Nodes) > 0 && !slices.Contains(plan.Pods.Nodes, c.nodes[i].name) {
			continue
		}
		env.Nodes = append(env.Nodes, room.Node{
			Name: c.nodes[i].name, KubeletVersion: kubeletVersion, RuntimeVersion: "simulated", KernelVersion: "simulated",
			Allocatable: room.Resources{MilliCPU: pods * 600, Memory: pods << 31, Pods: pods},
		})
	}
	if len(env.Nodes) == 0 {
		return nil, fmt.Errorf("the simulation has the nodes sim-1 to sim-%d.\nPass one of those as --node, or leave it out", len(c.nodes))
	}
	plan.Pods.RuntimeClass = env.RuntimeClass
	for _, name := range plan.Versus {
		if err := preflight.AddVersus(model.Class{Name: name, Handler: "simulated"}); err != nil {
			return nil, err
		}
	}
	preflight.WatchesEvents, preflight.Made = c.config.Events, plan.Objects
	for _, s := range plan.Mix {
		if !canActOut(s.Scenario) {
			preflight.Skipped[s.Name] = "the simulation runs no probes, hooks, checks or actions"
			continue
		}
		c.expects[s.Name] = &s.Expect
		for _, variant := range preflight.Variants() {
			template := s.Build(plan.Pods.OfVariant(variant))
			control := workload.ControlFor(s.Scenario, variant, plan.Pods)
			preflight.Admit(workload.PreparedScenario{Weighted: s, Variant: variant, Template: template, Control: control}, template)
			if control != nil {
				c.expects[control.Name] = &control.Expect
				preflight.Controls = append(preflight.Controls, control.Template)
			}
		}
	}
	// A simulated node has ample of whatever else the pods ask for.
	for i := range env.Nodes {
		env.Nodes[i].Allocatable.Other = maps.Clone(preflight.PerPod.Other)
		for name := range preflight.PerPod.Other {
			env.Nodes[i].Allocatable.Other[name] *= pods
		}
	}
	return preflight, nil
}

func canActOut(s *scenario.Scenario) bool {
	e := &s.Expect
	if !s.IsTemplate() && slices.ContainsFunc(scenario.Containers(&s.Pod), func(c *corev1.Container) bool { return c.Lifecycle != nil }) {
		return false
	}
	for _, c := range e.Containers {
		if c.Restarts != nil || c.Report != "" || c.Reason != "" || cmp.Or(c.ExitOnFailedCheck, c.ExitOnFailedShutdown) != nil || c.Ready != nil && *c.Ready != (model.Readiness{Becomes: true}) {
			return false
		}
	}
	return e.Reason == "" && e.GoneWithin == 0 && len(e.Events)+len(e.NoEvents)+len(e.Actions) == 0
}

// Canary has nothing to find out.
func (c *Cluster) Canary(context.Context) error {
	c.preflight.CanaryStart = c.config.Boot
	return nil
}

// KeepAlive has nobody to tell.
func (c *Cluster) KeepAlive(context.Context) {}

var errNoKubelet = errors.New("the simulation has no kubelet")

// NodeProxy always fails.
func (c *Cluster) NodeProxy(context.Context, string, string) ([]byte, error) {
	return nil, errNoKubelet
}

// StartAgents always fails.
func (c *Cluster) StartAgents(context.Context) (agent.Fleet, error) { return nil, errNoKubelet }

// Act always fails. Preflight skips the scenarios that would call it.
func (c *Cluster) Act(context.Context, string, []model.Action) (model.Outcome, error) {
	return model.Outcome{}, errNoKubelet
}

// Get returns a pod as it is now.
func (c *Cluster) Get(_ context.Context, name string) (*corev1.Pod, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return nil, errDown
	}
	return cmp.Or(c.pods[name], &simPod{}).object, nil
}

// Create adds a pod.
func (c *Cluster) Create(_ context.Context, template *corev1.Pod, name string) (types.UID, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return "", errDown
	}
	c.made++
	p := &simPod{expect: c.expects[template.Labels[model.ScenarioLabel]], faulty: c.random.IntN(c.config.FaultEvery) == 0}
	if class := template.Spec.RuntimeClassName; slices.Contains(c.preflight.Variants(), *cmp.Or(class, new(model.NoRuntimeClass))) {
		p.isVersus, p.faulty = true, false
	}
	first := *template
	first.Name, first.UID, first.CreationTimestamp = name, types.UID(fmt.Sprint("sim-", c.made)), metav1.Now()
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
	c.terminate(p, *cmp.Or(grace, p.object.Spec.TerminationGracePeriodSeconds, new(int64(30))))
	return nil
}

// Sweep reports what is left. It ends with the process, so nothing needs removing.
func (c *Cluster) Sweep(context.Context, time.Duration) (model.Swept, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return model.Swept{}, errDown
	}
	names := slices.Sorted(maps.Keys(c.pods))
	return model.Swept{Listed: true, Found: names, Left: names}, nil
}
