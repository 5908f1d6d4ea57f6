package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"podchurn/internal/result"
	"podchurn/internal/run"
)

// process is one run of podchurn.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	id, out string
	exited  chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

func (p *process) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// newRun returns a run that has an id, and so a namespace, but has not started.
func newRun(t *testing.T) *process {
	t.Helper()
	needCluster(t)
	return &process{t: t, id: "e2e-" + run.Token(), out: filepath.Join(t.TempDir(), "out"), exited: make(chan struct{})}
}

// namespace is the one that the run makes for itself.
func (p *process) namespace() string { return "podchurn-" + p.id }

// start takes the arguments as one line, and any that hold spaces after it.
func (p *process) start(line string, more ...string) *process {
	p.t.Helper()
	args := append(strings.Fields(line), more...)
	p.cmd = exec.CommandContext(p.t.Context(), filepath.Join(os.Getenv(binVariable), "podchurn"), args...)
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "GITHUB_STEP_SUMMARY=") })
	p.cmd.Env = append(p.cmd.Env, "PODCHURN_SEED=1", "PODCHURN_FULL=true", "PODCHURN_IMAGE="+os.Getenv("E2E_IMAGE"),
		"PODCHURN_GRPC_IMAGE="+os.Getenv("E2E_GRPC_IMAGE"), "PODCHURN_RUNTIME_CLASS="+os.Getenv("E2E_RUNTIME_CLASS"),
		// The local cluster's class runs on runc.
		"PODCHURN_ALLOW_HOST_KERNEL="+strconv.FormatBool(os.Getenv("CLUSTER_DIR") != ""))
	if p.id != "" {
		p.cmd.Env = append(p.cmd.Env, "PODCHURN_RUN_ID="+p.id, "PODCHURN_OUT="+p.out)
	}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	if err := p.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		if <-p.exited; p.t.Failed() {
			p.t.Logf("podchurn %s\n%s", strings.Join(args, " "), p.text())
		}
	})
	return p
}

// tool runs a command that makes no pods.
func tool(t *testing.T, line string, more ...string) *process {
	t.Helper()
	p := newRun(t)
	p.id = ""
	return p.start(line, more...)
}

// exits waits for the end, which must have one of these codes.
func (p *process) exits(codes ...int) *process {
	p.t.Helper()
	if <-p.exited; !slices.Contains(codes, p.cmd.ProcessState.ExitCode()) {
		p.t.Fatalf("exit code %d, want %v", p.cmd.ProcessState.ExitCode(), codes)
	}
	return p
}

func (p *process) says(wanted ...string) *process {
	p.t.Helper()
	for _, want := range wanted {
		if !strings.Contains(p.text(), want) {
			p.t.Errorf("the output lacks %q", want)
		}
	}
	return p
}

func (p *process) signal(signals ...os.Signal) {
	p.t.Helper()
	for _, signal := range signals {
		if err := p.cmd.Process.Signal(signal); err != nil {
			p.t.Fatal(err)
		}
	}
}

func (p *process) result() *result.Result {
	p.t.Helper()
	r, err := result.Load(p.out)
	if err != nil {
		p.t.Fatal(err)
	}
	return r
}

func (p *process) summary() *result.Summary {
	p.t.Helper()
	return &p.result().Summary
}

// awaitSummary waits until the saved summary meets a condition.
func (p *process) awaitSummary(what string, holds func(*result.Summary) bool) {
	p.t.Helper()
	await(p.t, what, func(context.Context) bool {
		r, err := result.Load(p.out)
		if err == nil && holds(&r.Summary) {
			return true
		}
		select {
		case <-p.exited:
			if r, err = result.Load(p.out); err != nil || !holds(&r.Summary) {
				p.t.Fatalf("podchurn ended before %s", what)
			}
		default:
		}
		return false
	})
}

func (p *process) awaitPods(n int) {
	p.t.Helper()
	p.awaitSummary("enough pods were created", func(s *result.Summary) bool { return s.Pods.Created >= n })
}

// tripped checks that the first rule is a violation of the run, and that only the others may be too.
// With no rule, it checks that there is no violation.
func (p *process) tripped(rules ...string) *process {
	p.t.Helper()
	s := p.summary()
	if len(rules) > 0 && !s.Fails(rules[0]) {
		p.t.Errorf("%s did not fail the run", rules[0])
	}
	for rule, anomaly := range s.Anomalies {
		if anomaly.Violations > 0 && !slices.Contains(rules, rule) {
			p.t.Errorf("false violation: %s on %d pods", rule, anomaly.Pods)
		}
	}
	return p
}

// leftNothing checks the account of pods against itself, and against the cluster.
func (p *process) leftNothing() *process {
	p.t.Helper()
	pods := p.summary().Pods
	if pods.Slots != pods.Created+pods.CreateFailed+pods.HeldBack || pods.Created != pods.Removed || pods.Leftover != 0 {
		p.t.Errorf("the pods do not add up: %+v", pods)
	}
	wantNoLeftovers(p.t, p.id)
	return p
}

func await(t *testing.T, what string, holds func(context.Context) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for !holds(ctx) {
		select {
		case <-poll.C:
		case <-ctx.Done():
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
