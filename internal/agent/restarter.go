package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/internal/model"
)

const (
	// killDelay lets the agent's answer pass through the daemon before that is killed.
	killDelay        = 200 * time.Millisecond
	recoveryInterval = 500 * time.Millisecond
	// A daemon that still has its old process after killTimeout was not killed.
	killTimeout = 30 * time.Second
)

// RestartPlan is what --restart-every asks for.
type RestartPlan struct {
	// Every is by daemon. It counts from the daemon's last recovery.
	Every        map[string]model.Duration
	BeginsAtOnce bool
	// Timeout is how long a daemon has to come back. Halt is called if it does not.
	Timeout time.Duration
	Halt    func(error)
	// Abort alone ends that wait early: the load's end must not hide a daemon that stays dead.
	Abort context.Context
	// UsualStart is the span of a pod's start, over which the kills are spread.
	UsualStart time.Duration
	Random     *rand.Rand
}

// Restarter kills the daemons of a load's nodes, one at a time, and waits until their supervisors have started them again.
type Restarter struct {
	RestartPlan
	fleet Fleet
	// loading is closed when the load begins, and ended when it ends.
	loading, ended chan struct{}
	// entered gets a stage, and its node, as a pod enters it.
	entered chan podOnNode

	mu   sync.Mutex
	pods map[types.UID]podOnNode
}

type podOnNode struct {
	node  string
	stage model.FaultStage
}

// NewRestarter needs a fleet whose nodes have passed CheckRestart.
func (f Fleet) NewRestarter(plan RestartPlan) *Restarter {
	const backlog = 64
	return &Restarter{
		RestartPlan: plan,
		fleet:       f,
		loading:     make(chan struct{}),
		ended:       make(chan struct{}),
		entered:     make(chan podOnNode, backlog),
		pods:        map[types.UID]podOnNode{},
	}
}

// Observed follows the load's beginning and end. It does not block.
func (r *Restarter) Observed(o *model.Observation) {
	switch {
	case o.BeginsLoad():
		close(r.loading)
	case o.Kind == model.LoadEnded:
		close(r.ended)
	}
}

var stageBegunBy = map[model.Milestone]model.FaultStage{
	model.Bound:       model.WhileStarting,
	model.Started:     model.WhileRunning,
	model.DeleteBegun: model.WhileStopping,
}

// Reached follows the stage of each pod. It does not block.
func (r *Restarter) Reached(milestone model.Milestone, pod *model.PodState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stage := stageBegunBy[milestone]
	switch {
	case milestone == model.Gone:
		delete(r.pods, pod.UID)
	case stage != "" && pod.Node != "" && r.pods[pod.UID].stage != model.WhileStopping:
		r.pods[pod.UID] = podOnNode{node: pod.Node, stage: stage}
		trySend(r.entered, r.pods[pod.UID])
	}
}

func (r *Restarter) podsOn(node string) (byStage map[model.FaultStage]int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pod := range r.pods {
		if pod.node == node {
			byStage = model.Counted(byStage, pod.stage, 1)
		}
	}
	return byStage
}

// During restarts the daemons until the load ends, or one does not come back.
func (r *Restarter) During(ctx context.Context, emit func(model.Observation)) {
	select {
	case <-r.loading:
	case <-ctx.Done():
		return
	}
	nodes := r.fleet.Nodes()
	daemons := slices.Sorted(maps.Keys(r.Every))
	due := map[string]time.Time{}
	turns := map[string]int{}
	for _, daemon := range daemons {
		if !r.BeginsAtOnce {
			due[daemon] = time.Now().Add(time.Duration(r.Every[daemon]))
		}
	}
	for {
		daemon := slices.MinFunc(daemons, func(a, b string) int { return due[a].Compare(due[b]) })
		every := time.Duration(r.Every[daemon])
		turn := turns[daemon]
		// Each node gets each stage in turn.
		aim := podOnNode{node: nodes[turn%len(nodes)], stage: model.FaultStages[turn/len(nodes)%len(model.FaultStages)]}
		if !r.sleep(ctx, time.Until(due[daemon])) || !r.awaitStage(ctx, aim, every/2) {
			return
		}
		if err := r.restart(ctx, r.fleet[aim.node], daemon, emit); err != nil {
			r.Halt(err)
			return
		}
		turns[daemon]++
		due[daemon] = time.Now().Add(every)
	}
}

// sleep returns false if the load has ended.
func (r *Restarter) sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
	case <-r.ended:
	case <-ctx.Done():
	}
	return !r.hasEnded(ctx)
}

func (r *Restarter) hasEnded(ctx context.Context) bool {
	select {
	case <-r.ended:
		return true
	default:
		return ctx.Err() != nil
	}
}

// awaitStage waits a while for a pod to enter a stage. At a low rate, a kill at a fixed time would mostly miss the short ones.
func (r *Restarter) awaitStage(ctx context.Context, aim podOnNode, longest time.Duration) bool {
	for len(r.entered) > 0 {
		<-r.entered
	}
	timeout := time.After(longest)
	for {
		select {
		case entered := <-r.entered:
			if entered != aim {
				continue
			}
			if aim.stage == model.WhileStarting {
				return r.sleep(ctx, time.Duration(r.Random.Float64()*float64(r.UsualStart)))
			}
		case <-timeout:
		case <-r.ended:
		case <-ctx.Done():
		}
		return !r.hasEnded(ctx)
	}
}

// restart fails if the daemon does not come back.
func (r *Restarter) restart(ctx context.Context, n *Node, daemon string, emit func(model.Observation)) error {
	checked := n.restartable[daemon]
	restart := model.PlannedRestart{
		Node:        n.Name,
		Daemon:      daemon,
		Program:     checked.program(),
		WithKubelet: checked.withKubelet,
		Outcome:     model.NotKilled,
	}
	old, err := n.findDaemon(ctx, daemon)
	if err != nil {
		restart.Error = err.Error()
		emit(model.Observation{Kind: model.RestartEnded, Restart: &restart})
		return nil
	}
	restart.Pods = r.podsOn(n.Name)
	began := restart
	began.Outcome = ""
	emit(model.Observation{Kind: model.RestartBegan, Restart: &began})
	// A call that fails may have arrived all the same, so only the daemon's process can tell.
	_, killErr := n.call(ctx, "restart", old.id().String(), strconv.FormatFloat(killDelay.Seconds(), 'f', -1, 64))
	killedAt := time.Now().Add(killDelay)

	var lastErr error
	err = wait.PollUntilContextTimeout(r.Abort, recoveryInterval, r.Timeout, false, func(ctx context.Context) (bool, error) {
		var current *process
		current, lastErr = n.findDaemon(ctx, daemon)
		if lastErr == nil && current.id() != old.id() {
			restart.Outcome = model.Recovered
			restart.Recovery = model.Duration(time.Since(killedAt))
		}
		return restart.Outcome == model.Recovered || lastErr == nil && time.Since(killedAt) > killTimeout, nil
	})
	switch {
	case r.Abort.Err() != nil:
		return nil
	case err != nil && lastErr != nil:
		restart.Outcome = model.NotRecovered
		restart.Error = lastErr.Error()
	case restart.Outcome == model.NotKilled:
		restart.Error = errors.Join(errors.New(restart.Program+" kept its process"), killErr).Error()
	}
	emit(model.Observation{Kind: model.RestartEnded, Restart: &restart})
	if restart.Outcome == model.NotRecovered {
		const format = "%s did not come back on node %s within %s of its kill (%s); check the node, and start it by hand"
		return fmt.Errorf(format, restart.Program, n.Name, model.Duration(r.Timeout), restart.Error)
	}
	return nil
}

// findDaemon returns the current process of the daemon that CheckRestart accepted.
func (n *Node) findDaemon(ctx context.Context, daemon string) (*process, error) {
	processes, err := n.listProcesses(ctx)
	if err != nil {
		return nil, err
	}
	checked := n.restartable[daemon]
	i := slices.IndexFunc(processes, func(p *process) bool { return p.daemon == daemon && slices.Equal(p.args, checked.args) })
	if i < 0 {
		return nil, fmt.Errorf("%s is not running", checked.program())
	}
	return processes[i], nil
}
