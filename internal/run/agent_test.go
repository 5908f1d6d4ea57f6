package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/agent"
	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/sim"
)

// surveyed is a simulated node with an agent that answers as agent.sh does. Each bound pod has a shim, which
// no signal harms: to podchurn, this runtime hides every death.
type surveyed struct {
	*sim.Cluster
	// leaks says whose shim stays, and isLost when the agent does not answer.
	leaks  func(name string) bool
	isLost func() bool
	// mounts returns lines of that section.
	mounts func() string

	mu   sync.Mutex
	pods []*simSandbox
}

type simSandbox struct {
	name, id string
	uid      types.UID
	pid      int
	wasBound bool
}

const shimKiB = 3 << 20

func newSurveyed(config sim.Config) *surveyed {
	return &surveyed{Cluster: sim.New(config), leaks: func(string) bool { return false }, isLost: func() bool { return false }, mounts: func() string { return "" }}
}

func (s *surveyed) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	found, err := s.Cluster.Preflight(ctx, plan)
	found.Session = s
	return found, err
}

func (s *surveyed) Create(ctx context.Context, template *corev1.Pod, name string) (types.UID, error) {
	uid, err := s.Cluster.Create(ctx, template, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods = append(s.pods, &simSandbox{name: name, uid: uid, id: fmt.Sprintf("%x", sha256.Sum256([]byte(uid))), pid: 100 + len(s.pods)})
	return uid, err
}

func (s *surveyed) StartAgents(context.Context) (agent.Fleet, error) {
	return agent.Fleet{"sim-1": agent.NewNode("sim-1", s.exec)}, nil
}

func (s *surveyed) exec(ctx context.Context, command []string) (string, error) {
	if s.isLost() {
		return "", errors.New("the agent's pod is gone")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var processes, configs, links, pss strings.Builder
	for _, p := range s.pods {
		live, _ := s.Get(ctx, p.name)
		if p.wasBound = p.wasBound || live != nil && live.Spec.NodeName != ""; !p.wasBound || live == nil && !s.leaks(p.name) {
			continue
		}
		fmt.Fprintf(&processes, "proc/%d/cmdline:containerd-shim-kata-v2\x00-id\x00%s\nproc/%[1]d/stat:%[1]d (shim)%[3]s\n", p.pid, p.id, strings.Repeat(" 1", 20))
		fmt.Fprintf(&pss, "proc/%d/smaps_rollup:Pss: %d kB\n", p.pid, shimKiB)
		fmt.Fprintf(&links, "/state/links/1:run/%s/config.json %s %[1]s -\n", p.id, p.uid)
		fmt.Fprintf(&configs, "run/%s/config.json %s %[1]s -\n", p.id, p.uid)
	}
	const operation = 4
	killed := ""
	if command[operation] == "kill" {
		killed, _, _ = strings.Cut(command[len(command)-1], ":")
	}
	return fmt.Sprintf("== processes\n%s== links\n%s== configs\n%s== pss\n%s== killed\n%s\n== log\n a line\n== mounts\n%s== end\n", &processes, &links, &configs, &pss, killed, s.mounts()), nil
}

func agentConfig(t *testing.T, duration time.Duration) *Config {
	t.Helper()
	config := testConfig(t, 1, duration)
	config.Plan.AgentIdle, config.Record = time.Minute, filepath.Join(t.TempDir(), "run.jsonl")
	return config
}

func TestLeakIsFoundDuringALongRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target, config := newSurveyed(sim.Config{}), agentConfig(t, time.Hour)
		target.leaks, config.FailFast = func(name string) bool { return strings.HasSuffix(name, "-1") }, true
		s := runChurn(t, neverStops, target, config)
		wantVerdict(t, s, result.Fail, "node-leak: 1 of 1 nodes")
		wantSameOnReplay(t, config, s)
		findings := must(result.Load(config.Dir)).Findings
		if len(findings) != 1 || findings[0].Pod != target.pods[0].name || findings[0].Left[0].PID != target.pods[0].pid || len(findings[0].Log) != 1 || s.Pods.Created > 120 {
			t.Errorf("after %d pods: %+v", s.Pods.Created, findings)
		}
	})
}

func TestLeakOfTheLastPodIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target, config := newSurveyed(sim.Config{}), agentConfig(t, time.Second)
		target.leaks = func(string) bool { return true }
		wantVerdict(t, runChurn(t, neverStops, target, config), result.Fail, "node-leak")
	})
}

func TestShortRunWaitsForWhatHasNoLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target, began := newSurveyed(sim.Config{}), time.Now()
		// The first census fails, too.
		target.isLost = func() bool { return time.Since(began) == 0 }
		target.mounts = func() string {
			return strings.Repeat("net:[1] /run/netns/cni-a\n", min(int(time.Since(began)/(20*time.Second)), 1))
		}
		s := runChurn(t, neverStops, target, agentConfig(t, 30*time.Second))
		if wantVerdict(t, s, result.Pass, ""); !strings.Contains(strings.Join(s.Notes, ""), "such as the netns /run/netns/cni-a") {
			t.Errorf("notes: %q", s.Notes)
		}
	})
}

func TestOnlyAWorkingAgentClearsItsNode(t *testing.T) {
	for name, lostAfter := range map[string]time.Duration{"it works": time.Hour, "it is lost": time.Minute} {
		inVirtualTime(t, name, func(t *testing.T) {
			target, config, began := newSurveyed(sim.Config{}), agentConfig(t, 2*time.Minute), time.Now()
			target.isLost = func() bool { return time.Since(began) > lostAfter }
			s := runChurn(t, neverStops, target, config)
			if _, isClean := s.RuledOut["node-leak"]; isClean != (lostAfter == time.Hour) || isClean == (s.NotChecked["node-leak"] != "") || time.Since(began) > 3*time.Minute {
				t.Errorf("after %s: %+v", time.Since(began), s.NodeAgents)
			} else if !isClean {
				wantVerdict(t, s, result.Inconclusive, "checked no node (sim-1: its agent was lost")
			}
		})
	}
}

func TestFaultsKeepTheirShareAndReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := agentConfig(t, 5*time.Minute)
		config.Plan.Chaos = map[model.Fault]float64{model.KillShim: 0.2, model.KillVM: 0.1}
		s := runChurn(t, neverStops, newSurveyed(sim.Config{}), config)
		shim, vm := s.Chaos.Faults[model.KillShim], s.Chaos.Faults[model.KillVM]
		if shim.Planned < 59 || shim.Planned > 61 || shim.Injected != s.Chaos.Injected || shim.Injected < 55 || len(shim.ByStage) != len(model.FaultStages) {
			t.Errorf("%+v", shim)
		}
		wantVerdict(t, s, result.Inconclusive, fmt.Sprintf("kill-vm was planned for %d pods and injected into none", vm.Planned))
		wantSameOnReplay(t, config, s)
	})
}

func TestDensityGoesByWhatASandboxTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, sizing := sizeConfig(t), usualSizing
		config.Plan.AgentIdle, sizing.MaxQPS, sizing.Density, sizing.Target = time.Minute, 1, true, result.Demand{TargetQPS: 1, JobSeconds: 90}
		// The node has 2 GiB for each of its pods, and they take 3.
		found := runSize(t, neverStops, newSurveyed(sim.Config{PodsPerNode: 30}), config, sizing).NodeTypes[0]
		if found.Density.SandboxCost.PerSandbox() != shimKiB<<10 || found.Sizing.PodsPerNode != 20 || found.Sizing.RoomBound != room.Memory {
			t.Errorf("density: %+v; sizing: %+v", found.Density, found.Sizing)
		}
	})
}
