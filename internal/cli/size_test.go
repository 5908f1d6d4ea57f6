package cli

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"podchurn/internal/result"
	"podchurn/internal/room"
)

func (r ran) answer(t *testing.T) *result.Capacity {
	t.Helper()
	var a result.Capacity
	if err := json.Unmarshal([]byte(r.stdout), &a); err != nil {
		t.Fatalf("standard output is not the answer alone: %v", err)
	}
	return &a
}

func (r ran) says(t *testing.T, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(r.stdout+r.stderr, want) {
			t.Errorf("%q is missing from:\n%s%s", want, r.stdout, r.stderr)
		}
	}
}

func TestSizeShowsItsWorking(t *testing.T) {
	sandbox(t)
	r := podchurn(t, 0, "size --simulate --seed 1 --density --target-qps 20 --target-job-duration 90s --out sized")
	for _, want := range []string{"this takes about", "confirm", "extrapolated", "bound by maxPods", "110 pods per node"} {
		if !strings.Contains(r.stdout, want) {
			t.Errorf("%q is missing from:\n%s", want, r.stdout)
		}
	}
	for _, key := range []string{"maxSustainedQps", "perNodeQps", "limitedBy", "nodesNeeded", "steps"} {
		if !strings.Contains(read(t, "sized/size.json"), "\n  \""+key+`"`) {
			t.Errorf("size.json lacks %s", key)
		}
	}
	if podchurn(t, 0, "report sized --out again"); !strings.Contains(read(t, "again/report.html"), "knee: ") {
		t.Error("the curve has no knee")
	}
	junit := read(t, "sized/junit.xml")
	write(t, "sized/junit.xml", "")
	if podchurn(t, 0, "report sized"); read(t, "sized/junit.xml") != junit || read(t, "again/size.json") != read(t, "sized/size.json") {
		t.Error("report did not give all the files again")
	}
}

func TestSizeFromStoredMeasurements(t *testing.T) {
	sandbox(t)
	const both = " --target-qps 20 --target-job-duration 10s --target-burst 200 --target-ready-within 20s"
	live := podchurn(t, 0, "size --simulate --seed 1 --hold 20s --requests example.com/keys=1 --out both"+both)
	live.says(t, "nodes for both", "1 example.com/keys", "started, ", "a wave of")
	stored := read(t, "both/size.json")
	if podchurn(t, 0, "size --from both/size.json --out again"+both); read(t, "again/size.json") != stored {
		t.Errorf("the answers differ:\n%s", cmp.Diff(stored, read(t, "again/size.json")))
	}
	// A simulated node starts 2.5 pods a second, and has room for 110.
	for target, want := range map[string]int{
		"--target-burst 900 --target-ready-within 20s": 19, "--target-burst 200 --target-ready-within 10s": 9,
		"--target-qps 20 --target-job-duration 90s": 17, "--target-qps 20 --target-job-duration 90s --requests cpu=6": 166,
	} {
		if s := podchurn(t, 0, "size --json --from both "+target).answer(t).NodeTypes[0].Sizing; s.BareNodes < want || s.BareNodes > want+1 {
			t.Errorf("%s: %+v", target, s)
		}
	}
	for _, target := range []string{
		"--target-burst 2000 --target-ready-within 5m --requests cpu=100", "--target-burst 200 --target-ready-within 1s", "--target-qps 1 --requests example.com/other=1",
	} {
		podchurn(t, 3, "size --from both "+target).says(t, "do not cover this target")
	}
	if read(t, "both/size.json") != stored {
		t.Error("the stored result was changed")
	}
}

func TestSizeFromSaysWhatWasNeverMeasured(t *testing.T) {
	sandbox(t)
	podchurn(t, 0, "size --simulate --seed 1 --target-burst 200 --target-ready-within 5s --out waves")
	podchurn(t, 3, "size --from waves --target-qps 5").says(t, "no rate was measured")
	podchurn(t, 3, "size --from waves --target-burst 200 --target-ready-within 1m").says(t, "says nothing of larger ones", "fewer may do")
	podchurn(t, 2, "size --from waves").says(t, "add the target")
	podchurn(t, 2, "size --from none --target-qps 5").says(t, "has no size.json")
	podchurn(t, 2, "size --from waves --target-qps 5 --out waves").says(t, "never overwritten")
}

func TestSizeFromAResultOfVersion1(t *testing.T) {
	dir := filepath.Join(sandbox(t), "internal/cli/testdata/size-v1")
	then := ran{stdout: read(t, dir+"/size.json")}.answer(t)
	want := then.NodeTypes[0].Sizing
	target := " --target-qps 20 --target-job-duration 90s"
	got := podchurn(t, 0, "size --json --from "+dir+target).answer(t).NodeTypes[0].Sizing
	if want.NodesForStarts, want.FewerMayDo = want.NodesForRate, got.FewerMayDo; !cmp.Equal(got, want) {
		t.Error(cmp.Diff(want, got))
	}
	podchurn(t, 3, "size --from "+dir+" --target-burst 200 --target-ready-within 1m").says(t, "no wave was measured")

	// With no target, version 1 did not store what its pod takes.
	untargeted := strings.Replace(read(t, dir+"/size.json"), `"sizing"`, `"x"`, 1)
	write(t, "size.json", untargeted)
	if got := podchurn(t, 0, "size --json --from ."+target).answer(t).NodeTypes[0].Sizing; got.NodesNeeded != want.NodesNeeded || !cmp.Equal(got.PerPod, want.PerPod) {
		t.Errorf("%+v", got)
	}
	write(t, "size.json", strings.Replace(untargeted, "podchurn size ", "podchurn size --pod-template job.yaml ", 1))
	podchurn(t, 2, "size --from ."+target).says(t, "add --requests")
}

func TestAWaveThatFilledTheNodesIsNotTheirLimit(t *testing.T) {
	sandbox(t)
	const target = " --target-burst 1100 --target-ready-within 2m"
	s := podchurn(t, 0, "size --simulate --seed 1 --json --out full --requests cpu=4 --hold 20s --target-qps 100"+target).answer(t).NodeTypes[0].Sizing
	if s.BoundBy != "cpu" || s.BareNodes != s.NodesForRoom || s.FewerMayDo {
		t.Errorf("%+v", s)
	}
	podchurn(t, 0, "size --from full --target-burst 1100 --target-ready-within 3m").says(t, "bound by cpu")
	podchurn(t, 3, "size --from full --requests cpu=100m"+target).says(t, "fewer may do", "do not cover this target")

	write(t, "size.json", strings.ReplaceAll(read(t, "full/size.json"), `"steps"`, `"x"`))
	podchurn(t, 3, "size --from . --target-qps 5").says(t, "figures are missing")
}

func TestAPodThatEndsUnreadyWasNotReadyInTime(t *testing.T) {
	sandbox(t)
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: job}, spec: {restartPolicy: Never, containers: [{name: main, image: job, command: ['true']%s}]}}"
	for probe, code := range map[string]int{"": 0, ", readinessProbe: {tcpSocket: {port: 80}}": 3} {
		write(t, "job.yaml", fmt.Sprintf(pod, probe))
		podchurn(t, code, "size --simulate --seed 1 --target-burst 4 --target-ready-within 10s --pod-template job.yaml --expect-exit main=0")
	}
}

func TestSizeFromEarlierReleasesSaysWhatTheyLack(t *testing.T) {
	testdata := filepath.Join(sandbox(t), "internal/cli/testdata")
	lacks := []string{"lack the size of a pod's VM", "lack a measured overhead"}
	podchurn(t, 0, "size --from "+testdata+"/size-v1 --target-qps 20").says(t, lacks...)

	// This one is of real Kata.
	r := podchurn(t, 0, "size --json --from "+testdata+"/size-v2 --target-burst 2 --target-ready-within 1m")
	r.says(t, lacks...)
	then := ran{stdout: read(t, testdata+"/size-v2/size.json")}.answer(t)
	if now := r.answer(t); !cmp.Equal(now.Steps, then.Steps) || *now.Wave.Pods != *then.Wave.Pods || now.NodesNeeded == nil {
		t.Errorf("%+v", now)
	}
}

func TestSizeFromSaysThatNothingNamesWhatGaveOut(t *testing.T) {
	sandbox(t)
	const from, lack = "size --from . --target-qps 5", "lack what gave out"
	stored := podchurn(t, 0, "size --simulate --seed 1 --json --hold 20s").stdout
	write(t, "size.json", stored)
	if r := podchurn(t, 0, from); strings.Contains(r.stdout+r.stderr, lack) {
		t.Error(r.stdout, r.stderr)
	}
	write(t, "size.json", strings.ReplaceAll(stored, `"gaveOut"`, `"x"`))
	podchurn(t, 0, from).says(t, lack)
}

func TestSizeFromGivesLimitsTheirVM(t *testing.T) {
	sandbox(t)
	stored := podchurn(t, 0, "size --simulate --seed 1 --json --max-qps 1").answer(t)
	stored.VM = room.VM{Memory: 640 << 20, CPUs: 1, MemoryLimit: 512 << 20, Backing: room.SharedMemory}
	data, err := json.Marshal(stored)
	if err != nil {
		t.Fatal(err)
	}
	write(t, "size.json", string(data))
	// Half of 220 GiB, for VMs of 8 GiB and 128 MiB.
	for flags, want := range map[string]int{"": 110, " --limits memory=8Gi": 13} {
		if got := podchurn(t, 0, "size --json --from . --target-qps 1"+flags).answer(t).NodeTypes[0].Sizing.PodsPerNode; got != want {
			t.Errorf("with %q a node holds %d pods, want %d", flags, got, want)
		}
	}
}

func TestSizeBesideBackgroundPods(t *testing.T) {
	sandbox(t)
	r := podchurn(t, 0, "size --simulate --seed 1 --json --background 180 --target-burst 200 --target-ready-within 1m")
	r.says(t, "of 180 background pods up", "with 180 background pods")
	// Two nodes have room for 220.
	if wave := r.answer(t).Wave; *wave.Pods != 40 || wave.LimitedBy != result.LimitRoom {
		t.Errorf("%d pods: %+v", *wave.Pods, wave)
	}
	alone := *podchurn(t, 0, "size --simulate --seed 1 --json --hold 30s").answer(t).MaxSustainedQPS
	beside := *podchurn(t, 0, "size --simulate --seed 1 --json --hold 30s --background 40").answer(t).MaxSustainedQPS
	if math.Abs(beside/alone-1) > 0.1 {
		t.Errorf("the background pods' own starts changed the rate from %v to %v", alone, beside)
	}
}

func TestDensityOfBusyPods(t *testing.T) {
	sandbox(t)
	r := podchurn(t, 0, "size --simulate --seed 1 --max-qps 2 --density --background-load memory --limits cpu=1,memory=8Gi")
	r.says(t, "the density reached 27 pods under memory load per node")
}

func TestSizeRefusesFlagsThatCannotWork(t *testing.T) {
	sandbox(t)
	for flags, want := range map[string]string{
		"--overhead":                             "add --node-agent",
		"--shape 2x2Gi":                          "it is for the pods of --overhead",
		"--overhead --node-agent --shape 2x2":    "is not CPUxMEMORY",
		"--overhead --node-agent --shape 2Gi":    "is not CPUxMEMORY",
		"--overhead --node-agent --shape 0x2Gi":  "is not CPUxMEMORY",
		"--overhead --node-agent --shape 1x1e30": "is not CPUxMEMORY",
		"--background-load cpu":                  "add --background N",
	} {
		podchurn(t, 2, "size "+flags).says(t, want)
	}
}
