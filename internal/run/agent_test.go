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

// agentCluster is a simulated node with an agent that answers as the agent's script does. Each bound pod has a shim, which
// no signal harms: to podchurn, this runtime hides every death.
type agentCluster struct {
	*sim.Cluster
	// leaks says whose shim stays, and isLost when the agent does not answer.
	leaks  func(name string) bool
	isLost func() bool
	// isLinked says whose config.json the agent reads.
	isLinked func(name string) bool
	// mounts returns lines of that section.
	mounts func() string
	// hasVMs gives each shim a hypervisor.
	hasVMs bool
	// called, if set, hears of each operation of the script.
	called func(operation string)

	mu   sync.Mutex
	pods []*simSandbox
}

type simSandbox struct {
	name, id              string
	uid                   types.UID
	pid                   int
	wasBound, wasReported bool
}

const shimKiB = 3 << 20

func newAgentCluster(config sim.Config) *agentCluster {
	return &agentCluster{
		Cluster:  sim.New(config),
		leaks:    func(string) bool { return false },
		isLinked: func(string) bool { return true },
		isLost:   func() bool { return false },
		mounts:   func() string { return "" },
	}
}

func (s *agentCluster) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	found, err := s.Cluster.Preflight(ctx, plan)
	found.Session = s
	return found, err
}

func (s *agentCluster) Create(ctx context.Context, template *corev1.Pod, name string) (types.UID, error) {
	uid, err := s.Cluster.Create(ctx, template, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(uid)))
	s.pods = append(s.pods, &simSandbox{name: name, uid: uid, id: id, pid: 100 + len(s.pods)})
	return uid, err
}

func (s *agentCluster) StartAgents(context.Context) (agent.Fleet, error) {
	return agent.Fleet{"sim-1": agent.NewNode("sim-1", s.exec)}, nil
}

func (s *agentCluster) exec(ctx context.Context, command []string) (string, error) {
	if s.isLost() {
		return "", errors.New("the agent's pod is gone")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	const operation = 4
	if s.called != nil {
		s.called(command[operation])
	}
	isCensus := command[operation] == "census"
	var processes, configs, links, pss strings.Builder
	for _, p := range s.pods {
		live, _ := s.Get(ctx, p.name)
		p.wasBound = p.wasBound || live != nil && live.Spec.NodeName != ""
		// The agent notes a link even if the sandbox comes and goes between two censuses.
		if s.isLinked(p.name) && !p.wasReported && (p.wasBound || live == nil) {
			p.wasReported = isCensus
			fmt.Fprintf(&links, "/state/links/1:run/%s/config.json %s %[1]s - -\n", p.id, p.uid)
		}
		if !p.wasBound || live == nil && !s.leaks(p.name) {
			continue
		}
		fmt.Fprintf(&processes, "proc/%d/cmdline:containerd-shim-kata-v2\x00-id\x00%s\n", p.pid, p.id)
		fmt.Fprintf(&processes, "proc/%d/stat:%[1]d (shim)%s\n", p.pid, strings.Repeat(" 1", 20))
		if s.hasVMs {
			vm := p.pid + 10_000
			fmt.Fprintf(&processes, "proc/%d/cmdline:qemu-system-x86_64\x00-name\x00sandbox-%s\n", vm, p.id)
			fmt.Fprintf(&processes, "proc/%d/stat:%[1]d (qemu)%s\n", vm, strings.Repeat(" 1", 20))
		}
		fmt.Fprintf(&pss, "proc/%d/smaps_rollup:Pss: %d kB\n", p.pid, shimKiB)
		fmt.Fprintf(&configs, "run/%s/config.json %s %[1]s - -\n", p.id, p.uid)
	}
	killed := ""
	if command[operation] == "signal" {
		killed, _, _ = strings.Cut(command[len(command)-1], ":")
	}
	var output strings.Builder
	for name, lines := range map[string]string{
		"processes": processes.String(), "links": links.String(), "configs": configs.String(), "pss": pss.String(),
		"signalled": killed + "\n", "log": " a line\n", "mounts": s.mounts(),
	} {
		fmt.Fprintf(&output, "== %s\n%s== status 0\n", name, lines)
	}
	return output.String() + "== end\n", nil
}

func agentConfig(t *testing.T, duration time.Duration) *Config {
	t.Helper()
	config := testConfig(t, 1, duration)
	config.Plan.AgentIdle = time.Minute
	config.Record = filepath.Join(t.TempDir(), "run.jsonl")
	return config
}

func TestLeakIsFoundDuringALongRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := newAgentCluster(sim.Config{})
		config := agentConfig(t, time.Hour)
		target.leaks = func(name string) bool { return strings.HasSuffix(name, "-1") }
		config.FailFast = true
		s := runChurn(t, neverStops, target, config)
		wantVerdict(t, s, result.Fail, "node-leak: 1 of 1 nodes")
		wantSameOnReplay(t, config, s)
		findings := must(result.Load(config.Dir)).Findings
		if len(findings) != 1 {
			t.Fatalf("%+v", findings)
		}
		leaker := target.pods[0]
		isNamed := findings[0].Pod == leaker.name && findings[0].Left[0].PID == leaker.pid && len(findings[0].Log) == 1
		if !isNamed || s.Pods.Created > int(model.MaxReleaseTime.Seconds())+30 {
			t.Errorf("after %d pods: %+v", s.Pods.Created, findings)
		}
	})
}

func TestLeakOfTheLastPodIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := newAgentCluster(sim.Config{})
		config := agentConfig(t, time.Second)
		target.leaks = func(string) bool { return true }
		wantVerdict(t, runChurn(t, neverStops, target, config), result.Fail, "node-leak")
	})
}

func TestSlowReleaseIsAWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := newAgentCluster(sim.Config{})
		config := agentConfig(t, 6*time.Minute)
		config.FailFast = true
		began := time.Now()
		target.leaks = func(name string) bool { return strings.HasSuffix(name, "-1") && time.Since(began) < 5*time.Minute }
		s := runChurn(t, neverStops, target, config)
		wantVerdict(t, s, result.Pass, "")
		wantSameOnReplay(t, config, s)
		if s.Anomalies["slow-release"] == nil || s.Anomalies["node-leak"] != nil {
			t.Errorf("anomalies: %v", s.Anomalies)
		}
	})
}

func TestOrphanPreventsAPass(t *testing.T) {
	for name, staysUntil := range map[string]time.Duration{"it stays": time.Hour, "it goes after the drain": 100 * time.Second} {
		inVirtualTime(t, name, func(t *testing.T) {
			target := newAgentCluster(sim.Config{})
			began := time.Now()
			// The first census fails, too.
			target.isLost = func() bool { return time.Since(began) == 0 }
			target.mounts = func() string {
				if age := time.Since(began); age < 20*time.Second || age > staysUntil {
					return ""
				}
				return "net:[1] /run/netns/cni-a\n"
			}
			s := runChurn(t, neverStops, target, agentConfig(t, 30*time.Second))
			if staysUntil == time.Hour {
				wantVerdict(t, s, result.Inconclusive, "such as: netns /run/netns/cni-a")
			} else {
				wantVerdict(t, s, result.Pass, "")
			}
		})
	}
}

func TestOneLinkedPodDoesNotClearItsNode(t *testing.T) {
	for reason, shimsStay := range map[string]bool{"belong to no live sandbox": true, "its agent followed only 1 of": false} {
		inVirtualTime(t, reason, func(t *testing.T) {
			target := newAgentCluster(sim.Config{})
			target.isLinked = func(name string) bool { return strings.HasPrefix(name, model.BackgroundScenario) }
			target.leaks = func(name string) bool { return shimsStay && !target.isLinked(name) }
			config := shapedConfig(t, model.Shape{QPS: 1, Background: 1}, 277*time.Second)
			config.Plan.AgentIdle = time.Minute
			s := runChurn(t, neverStops, target, config)
			wantVerdict(t, s, result.Inconclusive, reason)
			if _, isRuledOut := s.RuledOut["node-leak"]; isRuledOut {
				t.Errorf("node-leak is ruled out: %+v", s.NodeAgents)
			}
		})
	}
}

func TestOnlyAWorkingAgentClearsItsNode(t *testing.T) {
	for name, lostAfter := range map[string]time.Duration{"it works": time.Hour, "it is lost": time.Minute} {
		inVirtualTime(t, name, func(t *testing.T) {
			target := newAgentCluster(sim.Config{})
			config := agentConfig(t, 2*time.Minute)
			began := time.Now()
			target.isLost = func() bool { return time.Since(began) > lostAfter }
			s := runChurn(t, neverStops, target, config)
			_, isClean := s.RuledOut["node-leak"]
			if isClean != (lostAfter == time.Hour) || isClean == (s.NotChecked["node-leak"] != "") || time.Since(began) > 3*time.Minute {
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
		s := runChurn(t, neverStops, newAgentCluster(sim.Config{}), config)
		shim, vm := s.Chaos.Faults[model.KillShim], s.Chaos.Faults[model.KillVM]
		keepsShare := shim.Planned >= 59 && shim.Planned <= 61
		if !keepsShare || shim.Injected != s.Chaos.Injected || shim.Injected < 55 || len(shim.ByStage) != len(model.FaultStages) {
			t.Errorf("%+v", shim)
		}
		wantVerdict(t, s, result.Inconclusive, fmt.Sprintf("kill-vm was planned for %d pods and injected into none", vm.Planned))
		wantSameOnReplay(t, config, s)
	})
}

func TestDensityGoesByWhatASandboxTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := sizeConfig(t)
		sizing := usualSizing
		config.Plan.AgentIdle = time.Minute
		sizing.MaxQPS = 1
		sizing.Density = true
		sizing.Target = result.Demand{TargetQPS: 1, JobSeconds: 90}
		// The node has 2 GiB for each of its pods, and they take 3.
		found := runSize(t, neverStops, newAgentCluster(sim.Config{PodsPerNode: 30}), config, sizing).NodeTypes[0]
		if found.Density.SandboxCost.PerSandbox() != shimKiB<<10 || found.Sizing.PodsPerNode != 20 || found.Sizing.RoomBound != room.Memory {
			t.Errorf("density: %+v; sizing: %+v", found.Density, found.Sizing)
		}
	})
}
