package verify

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// This file has the histories that need a node agent.

var withAgent = model.JudgeConfig{Agents: []string{"node"}}

func (h *history) census(c model.Census) *history {
	c.Node = "node"
	return h.tell(model.Observation{Kind: model.CensusTaken, Since: h.now, Census: &c})
}

func (h *history) baseline(there ...model.Resource) *history {
	return h.census(model.Census{Phase: model.BeforeLoad, Added: there})
}

func (h *history) lastCensus() *history { return h.census(model.Census{Phase: model.AfterLoad}).end() }

func (h *history) restarted(daemon string, age time.Duration) *history {
	return h.census(model.Census{Restarts: []model.Restart{{Daemon: daemon, Program: daemon, Age: model.Duration(age)}}})
}

func (h *history) link() model.Link {
	return model.Link{Pod: h.pod.UID, Sandbox: "sandbox-of-" + h.pod.Name}
}

// its returns resources of the present pod's sandbox.
func (h *history) its(kinds ...model.ResourceKind) (resources []model.Resource) {
	for _, kind := range kinds {
		pid := pick(kind == model.Shim, 7, 0)
		resources = append(resources, model.Resource{Kind: kind, Path: "/" + string(kind), PID: pid, Link: h.link()})
	}
	return resources
}

// lived is a pod that ran with a resource of each kind, and is gone. Its node has kept these.
func (h *history) lived(kept ...model.ResourceKind) *history {
	h.started().census(model.Census{Links: []model.Link{h.link()}, Added: h.its(model.ResourceKinds...)})
	h.delete().then(exits("main", 137), failed).remove()
	released := slices.DeleteFunc(h.its(model.ResourceKinds...), func(r model.Resource) bool { return slices.Contains(kept, r.Kind) })
	return h.census(model.Census{Removed: released})
}

// unlinked is a pod that ran and is gone, and that the agent never saw.
func (h *history) unlinked() *history {
	return h.started().delete().then(exits("main", 137), failed).remove()
}

func (h *history) sendFault() *history {
	return h.tell(model.Observation{Kind: model.FaultSent, Request: &model.Request{Name: h.pod.Name, UID: h.pod.UID}})
}

func (h *history) answerFault(done model.Injection) *history {
	return h.tell(model.Observation{Kind: model.FaultAnswered, Request: &model.Request{Name: h.pod.Name, UID: h.pod.UID, Injection: done}})
}

// hit is a kill, at this moment, of the shim of the container's first instance.
func (h *history) hit() model.Injection {
	return model.Injection{Killed: h.its(model.Shim), Containers: []string{"main-0"}, NodeTime: epoch}
}

func (h *history) killShim() *history { return h.sendFault().answerFault(h.hit()) }

func TestEachKindThatIsLeftTripsItsRule(t *testing.T) {
	residue := []model.ResourceKind{model.Cgroup, model.Folder, model.Socket, model.Symlink}
	for _, kind := range model.ResourceKinds {
		h := newHistory(withAgent, model.Expect{}).baseline().lived(kind).wait(model.MaxReleaseTime - time.Second).census(model.Census{})
		wantTripped(t, h)
		h.wait(time.Second).census(model.Census{})
		// It has not waited for the run's end.
		wantTripped(t, h, pick(slices.Contains(residue, kind), "node-residue", "node-leak"))
		h.tell(model.Observation{Kind: model.LogRead, Log: &model.RuntimeLog{Pod: h.pod.UID, Lines: []string{"it went wrong"}}})
		f := h.findings[0]
		namesPod := f.Pod == h.pod.Name && f.DeletedAtStage == model.Running && strings.Contains(f.Detail, h.link().Sandbox)
		if !namesPod || !slices.Equal(f.Left, h.its(kind)) || len(f.Log) != 1 {
			t.Errorf("%+v", f)
		}
	}
}

func TestWhenANodeIsClean(t *testing.T) {
	stranger := model.Resource{Kind: model.Hypervisor, Path: "qemu", PID: 9, Link: model.Link{Pod: "another's", Sandbox: "theirs"}}
	address := model.Resource{Kind: model.Address, Path: "/10.0.0.1"}
	for _, test := range []struct {
		name, notChecked string
		story            func(*history)
	}{
		{name: "all is given back", story: func(h *history) { h.baseline().lived() }},
		{name: "it is given back late, but in time", story: func(h *history) {
			h.baseline().lived(model.Shim).wait(model.ReleaseTime - time.Second).census(model.Census{})
			h.wait(time.Minute).census(model.Census{Removed: h.its(model.Shim)})
		}},
		{name: "a restart of the runtime gives it its time afresh", story: func(h *history) {
			h.baseline().lived(model.Shim).wait(model.ReleaseTime).plannedRestart(model.RuntimeDaemon).restarted(model.RuntimeDaemon, time.Second)
			h.wait(time.Minute).census(model.Census{Removed: h.its(model.Shim)})
		}},
		{name: "other people's resources stay", story: func(h *history) {
			h.baseline(model.Resource{Kind: model.Mount, Path: "/old"}).lived()
			h.census(model.Census{Added: []model.Resource{stranger, {Kind: model.Mount, Path: "/nobody's"}}}).wait(time.Hour)
		}},
		{name: "the agent is lost for a while", story: func(h *history) { h.baseline().census(model.Census{Error: "EOF"}).lived() }},
		{name: "the run ends before its time is up", notChecked: "not followed until", story: func(h *history) { h.baseline().lived(model.Shim) }},
		{name: "no sandbox was seen", notChecked: model.SawNoSandbox, story: func(h *history) {
			h.baseline().unlinked()
		}},
		{name: "the first census failed", notChecked: "no census before", story: func(h *history) {
			h.census(model.Census{Phase: model.BeforeLoad, Error: "EOF"}).lived()
		}},
		{name: "one of two pods was linked", notChecked: "followed only 1 of its 2", story: func(h *history) { h.baseline().lived().unlinked() }},
		{name: "an address with no link stays", notChecked: "cannot be determined", story: func(h *history) {
			h.baseline().lived().census(model.Census{Added: []model.Resource{address}}).wait(model.ReleaseTime)
		}},
		{name: "it goes in the end", story: func(h *history) {
			h.baseline().lived().census(model.Census{Added: []model.Resource{address}}).wait(time.Hour)
			h.census(model.Census{}).census(model.Census{Removed: []model.Resource{address}})
		}},
		{name: "it has only just come", story: func(h *history) { h.baseline().lived().census(model.Census{Added: []model.Resource{address}}) }},
		{name: "it was there before", story: func(h *history) { h.baseline(address).lived().wait(time.Hour) }},
		{name: "someone's VM outlives its sandbox", notChecked: "cannot be determined", story: func(h *history) {
			theirs := []model.Resource{stranger}
			h.baseline().lived().census(model.Census{Added: theirs, Orphaned: theirs}).wait(model.ReleaseTime)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(withAgent, model.Expect{})
			test.story(h)
			wantTripped(t, h.lastCensus())
			isClean := test.notChecked == ""
			why := h.judge.Tables.NodeAgents[0].NotChecked
			if !strings.Contains(why, test.notChecked) || (why == "") != isClean || (h.exposed["node-leak"] == 1) != isClean {
				t.Errorf("not checked: %q; ruled out on %d nodes", why, h.exposed["node-leak"])
			}
		})
	}
}

func TestLeakOrSlowRelease(t *testing.T) {
	const slow, leak = "slow-release", "node-leak"
	clean := model.Coverage{Exposed: 1, Clean: 1}
	tripped := model.Coverage{Exposed: 1, Tripped: 1}
	unobserved := model.Coverage{Exposed: 1, Unobserved: 1}
	keepsShim := func(h *history, runtime string, d time.Duration) *history {
		return h.lived(model.Shim).wait(d).census(model.Census{Runtime: runtime})
	}
	neverRan := func(h *history) *history {
		h.bound().census(model.Census{Links: []model.Link{h.link()}, Added: h.its(model.Shim)})
		return h.delete().then(failed).remove()
	}
	for _, test := range []struct {
		name  string
		story func(*history)
		rules []string
		leaks model.Coverage
	}{
		{"released late", func(h *history) {
			keepsShim(h, "containerd", 5*time.Minute).census(model.Census{Removed: h.its(model.Shim)}).lastCensus()
		}, []string{slow}, clean},
		{"never released", func(h *history) { keepsShim(h, "containerd", model.ReleaseTime).lastCensus() }, []string{leak}, tripped},
		{"released in part", func(h *history) {
			h.lived(model.Shim, model.Mount).wait(2 * time.Minute).census(model.Census{})
			h.census(model.Census{Removed: h.its(model.Mount)}).lastCensus()
		}, []string{slow, leak}, tripped},
		{"CRI-O has not had its time", func(h *history) { keepsShim(h, "crio", 3*time.Minute).lastCensus() }, nil, unobserved},
		{"CRI-O has had it", func(h *history) { keepsShim(h, "crio", 4*time.Minute).lastCensus() }, []string{leak}, tripped},
		{"a socket gets no more time there", func(h *history) {
			h.lived(model.Socket).wait(model.ReleaseTime).census(model.Census{Runtime: "crio"}).lastCensus()
		}, []string{"node-residue"}, clean},
		{"the sandbox may still be starting", func(h *history) { neverRan(h).wait(3 * time.Minute).lastCensus() }, nil, unobserved},
		{"its start has timed out", func(h *history) { neverRan(h).wait(4 * time.Minute).lastCensus() }, []string{leak}, tripped},
		{"the agent is lost before the end", func(h *history) {
			keepsShim(h, "containerd", 2*time.Minute).census(model.Census{Phase: model.AfterLoad, Error: "EOF"}).end()
		}, nil, unobserved},
		{"it is lost for so long that the pod is forgotten", func(h *history) {
			h.lived(model.Shim).wait(time.Hour).census(model.Census{Error: "EOF"}).lastCensus()
		}, nil, unobserved},
		{"it is lost for a while", func(h *history) {
			h.lived(model.Shim).wait(5 * time.Minute).census(model.Census{Error: "EOF"}).lastCensus()
		}, []string{leak}, tripped},
		{"the run is interrupted", func(h *history) {
			keepsShim(h, "containerd", 2*time.Minute).tell(model.Observation{Kind: model.Interrupted}).end()
		}, []string{leak}, tripped},
		{"the pod was never linked", func(h *history) { h.unlinked().lastCensus() }, nil, unobserved},
		{"the pod still runs", func(h *history) { h.started().lastCensus() }, nil, unobserved},
		{"the pod never had a sandbox", func(h *history) { h.bound().delete().then(failed).remove().lastCensus() }, nil, model.Coverage{}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(withAgent, model.Expect{}).baseline()
			test.story(h)
			wantTripped(t, h, test.rules...)
			if leaks := h.judge.Tables.NodeAgents[0].Leaks; leaks["none"] != test.leaks {
				t.Errorf("coverage: %+v, want %+v", leaks, test.leaks)
			}
		})
	}
}

func TestSlowReleaseSaysHowLongItTook(t *testing.T) {
	h := newHistory(withAgent, model.Expect{}).baseline().lived(model.Shim).wait(2 * time.Minute).census(model.Census{})
	h.wait(10 * time.Second).census(model.Census{Removed: h.its(model.Shim)}).lastCensus()
	if len(h.findings) != 1 || !strings.HasPrefix(h.findings[0].Detail, "2m10s after it was gone, its node released 1 shim") {
		t.Errorf("%+v", h.findings)
	}
}

func TestLeakCoverageIsByClassAndAddsUp(t *testing.T) {
	h := newHistory(withAgent, model.Expect{}).baseline().lived(model.Socket)
	h.started(func(p *corev1.Pod) { p.Spec.RuntimeClassName = new("kata") }).delete().then(exits("main", 137), failed).remove()
	shard := h.wait(model.ReleaseTime).lastCensus().judge.Tables.NodeAgents
	merged := model.MergeAgentReports(shard, shard)[0]
	leaks := map[string]model.Coverage{"none": {Exposed: 2, Clean: 2}, "kata": {Exposed: 2, Unobserved: 2}}
	residue := map[string]model.Coverage{"none": {Exposed: 2, Tripped: 2}, "kata": {Exposed: 2, Unobserved: 2}}
	if !maps.Equal(merged.Leaks, leaks) || !maps.Equal(merged.Residue, residue) {
		t.Errorf("leaks: %+v; residue: %+v", merged.Leaks, merged.Residue)
	}
}

func TestLostAgentIsNeverClean(t *testing.T) {
	h := newHistory(withAgent, model.Expect{}).baseline().lived().census(model.Census{Phase: model.AfterLoad, Error: "no such pod"}).end()
	notes := strings.Join(h.judge.Tables.Notes, "")
	if h.exposed["node-leak"] > 0 || !strings.Contains(notes, "not checked for leaks: its agent was lost: no such pod") {
		t.Errorf("ruled out on %d nodes, with the notes %q", h.exposed["node-leak"], h.judge.Tables.Notes)
	}
}

func TestWhatAFaultNeverExplains(t *testing.T) {
	for _, test := range []struct {
		name, want string
		expect     model.Expect
		story      func(*history)
	}{
		{name: "a success", want: "false-success", expect: neverExits, story: func(h *history) {
			h.started().killShim().then(exits("main", 0), succeeded)
		}},
		{name: "the success of a user's own pod", want: "false-success", story: func(h *history) {
			h.started().killShim().then(exits("main", 0), succeeded)
		}},
		{name: "a bare signal number", want: "raw-signal-exit", expect: neverExits, story: func(h *history) {
			h.started().delete().killShim().then(exits("main", 9), failed)
		}},
		{name: "a pod that will not go", want: "stuck-terminating", story: func(h *history) {
			h.started().killShim().then(exits("main", 255)).delete().wait(2 * timeout)
		}},
		{name: "what was wrong before", want: "unexpected-exit", expect: neverExits, story: func(h *history) {
			h.started().then(exits("main", 255), failed).wait(time.Second).killShim()
		}},
		{name: "an end that the node dates before it", want: "unexpected-exit", expect: neverExits, story: func(h *history) {
			h.started().killShim().then(exits("main", 255, after(-5*time.Second)), failed)
		}},
		{name: "another pod's death", want: "unexpected-exit", expect: neverExits, story: func(h *history) {
			h.started().killShim().then(exits("main", 255), failed).started().then(exits("main", 255), failed)
		}},
		{name: "a leak", want: "node-leak", story: func(h *history) {
			h.baseline().started().census(model.Census{Added: h.its(model.Hypervisor)}).killShim()
			h.then(exits("main", 255), failed).delete().remove().wait(model.MaxReleaseTime).census(model.Census{})
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(withAgent, test.expect)
			test.story(h)
			wantTripped(t, h.end(), test.want)
		})
	}
}

func TestPodThatAFaultHitRulesOutNoDeath(t *testing.T) {
	h := newHistory(withAgent, neverExits).started().killShim().then(exits("main", 255), failed).end()
	if h.exposed["unexpected-exit"] > 0 || h.exposed["false-success"] != 1 {
		t.Errorf("exposed: %v", h.exposed)
	}
}

func TestLeakOfAPodThatSomeoneElseDeleted(t *testing.T) {
	for isRemoved, want := range map[bool][]string{true: {"disrupted", "node-leak"}, false: {"disrupted"}} {
		h := newHistory(withAgent, model.Expect{}).baseline().started()
		h.census(model.Census{Added: h.its(model.Shim)})
		if isRemoved {
			h.then(terminating(1)).then(exits("main", 137), failed).remove()
		} else {
			// It has only lost its label.
			h.show(model.Deleted)
		}
		wantTripped(t, h.wait(model.ReleaseTime).lastCensus(), want...)
	}
}

func TestInitMayRunAgainBeforeADeathShows(t *testing.T) {
	for isKilled, want := range map[bool][]string{true: nil, false: {"init-order"}} {
		h := newHistory(withAgent, model.Expect{}).bound(withInit, restartsAlways).then(exits("init", 0), running("main"))
		if isKilled {
			h.killShim()
		}
		wantTripped(t, h.then(again("init"), running("init")).then(exits("main", 255)).end(), want...)
	}
}

func TestFaultThatHitNoContainerLeavesThePodItsGoals(t *testing.T) {
	h := newHistory(withAgent, model.Expect{NoEvents: []string{"Bad"}}).bound()
	h.sendFault().answerFault(model.Injection{Killed: h.its(model.Shim), NodeTime: epoch})
	h.then(running("main")).wait(3 * timeout).event("Bad")
	wantTripped(t, h.end(), "check-failed")
}

func TestGuestThatOutlivesItsVirtiofsdMaySucceed(t *testing.T) {
	h := newHistory(withAgent, model.Expect{}).started()
	h.judge.facts.Each(func(p *facts.Pod) { p.Plan.Chaos.Fault = model.KillVirtiofsd })
	wantTripped(t, h.sendFault().answerFault(h.hit()).delete().then(exits("main", 0), succeeded).end())
}
