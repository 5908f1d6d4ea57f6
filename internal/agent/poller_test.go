package agent

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// slowNode has a deleted pod for each of releases, which keeps one file under path for that long.
type slowNode struct {
	runtime, path string
	releases      []time.Duration
	drained       time.Time
}

func podUID(i int) string { return fmt.Sprintf("%08d-1111-1111-1111-111111111111", i) }

func (n *slowNode) exec(context.Context, []string) (string, error) {
	var paths, links string
	for i, release := range n.releases {
		id := fmt.Sprintf("%032d%032d", i, i)
		if !n.drained.IsZero() && time.Since(n.drained) < release {
			paths += n.path + id + "\n"
			links += fmt.Sprintf("links/1:%s/config.json %s %[1]s - -\n", id, podUID(i))
		}
	}
	daemon := "proc/2/cmdline:" + n.runtime + "\nproc/2/stat:2 (a)" + strings.Repeat(" 1", 20) + "\n"
	text := ""
	for name, lines := range map[string]string{"processes": daemon, "daemons": "2\n", "paths": paths, "links": links} {
		text += "== " + name + "\n" + lines + "== status 0\n"
	}
	return text + "== end\n", nil
}

func TestHowLongFinishWaits(t *testing.T) {
	const address, folder, socket = "var/lib/cni/results/", "run/vc/sbs/", "run/containerd/s/"
	const second, never = time.Second, time.Hour
	var backlog []time.Duration
	for release := time.Minute; release < never; release += time.Minute {
		backlog = append(backlog, release)
	}
	for _, test := range []struct {
		name, runtime, path string
		releases            []time.Duration
		skipResidue         bool
		want                time.Duration
	}{
		{name: "a clean node", runtime: "crio", path: address, releases: []time.Duration{0}},
		{name: "a prompt release", runtime: "crio", path: address, releases: []time.Duration{10 * second}, want: 10 * second},
		{name: "a leak on containerd", runtime: "containerd", path: address, releases: []time.Duration{never}, want: 90 * second},
		{name: "a leak on CRI-O", runtime: "crio", path: address, releases: []time.Duration{never}, want: 240 * second},
		{name: "CRI-O's garbage collection", runtime: "crio", path: folder, releases: []time.Duration{180 * second}, want: 180 * second},
		{name: "sockets", runtime: "crio", path: socket, releases: []time.Duration{80 * second, never}, want: 90 * second},
		{name: "conmon's symlinks", runtime: "crio", path: "run/crio/", releases: []time.Duration{never}, want: 90 * second},
		{name: "residue that nobody awaits", runtime: "crio", path: folder, releases: []time.Duration{never}, skipResidue: true},
		{name: "a backlog", runtime: "containerd", path: address, releases: backlog[:3], want: 180 * second},
		{name: "a backlog that stops", runtime: "containerd", path: address, releases: []time.Duration{60 * second, never}, want: 130 * second},
		{name: "an endless backlog", runtime: "containerd", path: address, releases: backlog, want: model.MaxReleaseTime},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				node := &slowNode{runtime: test.runtime, path: test.path, releases: test.releases}
				poller := Fleet{"node": NewNode("node", node.exec)}.NewPoller(t.Context(), !test.skipResidue)
				node.drained = time.Now()
				for i := range test.releases {
					pod := &model.PodState{UID: types.UID(podUID(i)), Node: "node", Ran: true, ReleaseBy: node.drained.Add(model.ReleaseTime)}
					poller.Reached(model.Gone, pod)
				}
				var last *model.Census
				poller.Finish(t.Context(), func(o model.Observation) { last = o.Census })
				if took := time.Since(node.drained); took != test.want || last.Phase != model.AfterLoad || last.Error != "" {
					t.Errorf("it took %s, want %s; the last census: %+v", took, test.want, last)
				}
			})
		})
	}
}

func TestCensusesAreSpacedByTheirCPUTime(t *testing.T) {
	for cpu, want := range map[string]int{"0m0.020s": 30, "0m0.230s": 9} {
		synctest.Test(t, func(t *testing.T) {
			node := NewNode("node", func(context.Context, []string) (string, error) {
				return "== cpu\n0m0.000s 0m0.000s\n" + cpu + " 0m0.000s\n== status 0\n== end\n", nil
			})
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute-time.Second)
			defer cancel()
			censuses := 0
			Fleet{"node": node}.NewPoller(ctx, false).During(ctx, func(model.Observation) { censuses++ })
			if censuses != want {
				t.Errorf("at %s each, %d censuses in 5 minutes; want %d", cpu, censuses, want)
			}
		})
	}
}

func TestAgentRequestsNoMoreThanItsLimit(t *testing.T) {
	for limit, want := range map[string]string{"1": "50m", "20m": "20m"} {
		options := scenario.Options{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(limit)}}
		if got := Pod("node", options, time.Minute).Spec.Containers[0].Resources.Requests.Cpu().String(); got != want {
			t.Errorf("with a limit of %s it requests %s", limit, got)
		}
	}
}
