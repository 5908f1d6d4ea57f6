package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"podchurn/hack/fault"
	"podchurn/internal/model"
)

// These tests judge users' own pods on a real kubelet.

// testdata returns a file of testdata, with the tests' image in it.
func testdata(t *testing.T, name string) string {
	t.Helper()
	needCluster(t)
	text, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "IMAGE", os.Getenv("E2E_IMAGE"))
}

func TestTemplateWithNoFlagFailsWhereKillsAreMisreported(t *testing.T) {
	for code, rule := range map[int32]string{9: "raw-signal-exit", 15: "raw-signal-exit", 255: "unexpected-exit"} {
		t.Run(fmt.Sprint("as ", code), func(t *testing.T) {
			if code != 9 {
				skipIfShort(t)
			}
			t.Parallel()
			p := newRun(t)
			inject(t, p.namespace(), fault.Faults{ExitCode: &code})
			recording := filepath.Join(t.TempDir(), "run.jsonl")
			p.start("--qps 1 --count 4 --record", recording, "--pod-template", writeFile(t, testdata(t, "deploy-sleep")))
			p.exits(1).tripped(rule).leftNothing().says(model.ControlScenario)
			tool(t, "verify", recording).exits(1).says(p.summary().Reasons[0])
		})
	}
}

func TestProgramMayAnswerSIGTERMWithAnyCode(t *testing.T) {
	for _, test := range []struct {
		name, file, answer, flags string
		// excused is the least number of pods that the control pods must account for.
		excused int
	}{
		{name: "a server exits 0", file: "server-term0"},
		{name: "a server exits 0, and never by itself", file: "server-term0", flags: "--expect-exit main=never"},
		{name: "a job exits 1", file: "job-term1"},
		{name: "a job exits 1, and 0 by itself", file: "job-term1", flags: "--expect-exit main=0"},
		{name: "a server exits 9", file: "server-term0", answer: "exit 9", excused: 1},
		{name: "a server exits 9, and never by itself", file: "server-term0", answer: "exit 9", flags: "--expect-exit main=never", excused: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			manifest := testdata(t, test.file)
			if test.answer != "" {
				manifest = strings.Replace(manifest, `"exit 0"`, `"`+test.answer+`"`, 1)
			}
			p := newRun(t).start("--qps 1 --count 6 --delete-after 4s --keep 30% "+test.flags, "--pod-template", writeFile(t, manifest))
			s := p.exits(0).tripped().leftNothing().summary()
			if s.Pods.Created != 6 || s.Pods.Controls < 2 || s.Excuses["control-pods"].Pods < test.excused {
				t.Errorf("%+v, with the excuses %v", s.Pods, s.Excuses)
			}
		})
	}
}

func TestStatedAnswerToSIGTERMIsChecked(t *testing.T) {
	t.Parallel()
	server := writeFile(t, testdata(t, "server-term0"))
	const line = "--qps 1 --count 4 --delete-after 6s --keep 30% --pod-template "
	if s := newRun(t).start(line + server + " --expect-exit-on-term main=0").exits(0).summary(); s.Pods.Controls > 0 {
		t.Errorf("it had %d control pods", s.Pods.Controls)
	}
	newRun(t).start(line + server + " --expect-exit-on-term main=3").exits(1).tripped("false-success")
}

func TestKillAtTheDeadlineIsLegal(t *testing.T) {
	t.Parallel()
	manifest := strings.Replace(testdata(t, "deploy-sleep"), "shareProcessNamespace: true", "restartPolicy: Never\n      activeDeadlineSeconds: 15", 1)
	recording := filepath.Join(t.TempDir(), "run.jsonl")
	p := newRun(t).start("--qps 1 --count 3 --delete-after 40s --expect-exit main=never --record", recording, "--pod-template", writeFile(t, manifest))
	p.exits(0).tripped()
	if text, err := os.ReadFile(recording); err != nil || !strings.Contains(string(text), `"reason":"DeadlineExceeded"`) {
		t.Errorf("no pod reached its deadline: %v", err)
	}
}

// runningPod waits for a pod of the run's load to run, and returns its name and UID.
func (p *process) runningPod(scenario string) (name, uid string) {
	p.t.Helper()
	selector := model.RunLabel + "=" + p.id + ",!" + model.HelperLabel + "," + model.ScenarioLabel + "=" + scenario
	await(p.t, "a pod runs", func(context.Context) bool {
		pods := kubectl(p.t, "get pods -A --no-headers --field-selector status.phase=Running -o custom-columns=:.metadata.name,:.metadata.uid -l "+selector)
		_, err := fmt.Sscan(pods, &name, &uid)
		return err == nil
	})
	return name, uid
}

func TestServerThatDiesWithItsSandboxFails(t *testing.T) {
	t.Parallel()
	needLocalCluster(t)
	p := newRun(t).start("--count 1 --delete-after 10m --pod-template", writeFile(t, testdata(t, "server-term0")))
	name, uid := p.runningPod("server")
	// The sandbox's process is the one in the pod's cgroup that its shell did not start.
	onNode(t, `for p in $(grep -ls "pod$1" /proc/[0-9]*/cgroup | cut -d/ -f3); do grep -qE 'TERM|9999' "/proc/$p/cmdline" || kill -KILL "$p"; done`, uid)
	await(t, "the server runs in a new sandbox", func(context.Context) bool {
		return kubectl(t, "get pod -o jsonpath={.status.containerStatuses[0].restartCount}{.status.containerStatuses[0].ready} -n "+p.namespace(), name) == "1true"
	})
	p.signal(syscall.SIGINT)
	p.exits(1).tripped("unexpected-exit").says("its sandbox died")
}

func TestEphemeralContainerIsJudged(t *testing.T) {
	t.Parallel()
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{RawSignal: true})
	// The server's own exit is honest, so only the debugger shows the lie.
	p.start("--count 1 --delete-after 10m --expect-exit-on-term main=0 --pod-template", writeFile(t, testdata(t, "server-term0")))
	name, _ := p.runningPod("server")
	debug := "debug --profile general -n " + p.namespace() + " --image " + os.Getenv("E2E_IMAGE") + " --image-pull-policy IfNotPresent " + name
	kubectl(t, debug+" -c typo -- no-such-command")
	kubectl(t, debug+" -c debugger -- sleep 999")
	await(t, "the debugger runs", func(context.Context) bool {
		return kubectl(t, "get pod -o jsonpath={.status.ephemeralContainerStatuses[*].state.running} -n "+p.namespace(), name) != ""
	})
	p.signal(syscall.SIGINT)
	p.exits(1).tripped("raw-signal-exit").says("container debugger")
}

func TestActionsGetTheirWholeOutputAndTime(t *testing.T) {
	t.Parallel()
	file := writeFile(t, testdata(t, "want-late")+"---\n"+testdata(t, "slow-exec"))
	newRun(t).start("check --scenario-file", file).exits(0).says("3 passed")
}
