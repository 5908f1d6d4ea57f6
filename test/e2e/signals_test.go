package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"podchurn/hack/fault"
	"podchurn/internal/result"
)

func TestSignalsSaveAndCleanUp(t *testing.T) {
	for name, signals := range map[string][]os.Signal{
		"SIGINT": {syscall.SIGINT}, "SIGTERM": {syscall.SIGTERM}, "both, back to back": {syscall.SIGINT, syscall.SIGTERM},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRun(t).start("--qps 1 --duration 10m --scenario kill --delete-after 5m --window 1s")
			p.awaitPods(3)
			sent := time.Now()
			p.signal(signals...)
			p.awaitSummary("the interrupt is saved", func(s *result.Summary) bool { return s.Interrupted })
			if took := time.Since(sent); took > 2*time.Second {
				t.Errorf("results took %s", took)
			}
			if s := p.exits(130).tripped().leftNothing().summary(); s.Finished || s.Verdict != result.Inconclusive {
				t.Errorf("finished: %v, verdict: %s", s.Finished, s.Verdict)
			}
		})
	}
}

func TestLaterSignalSkipsTheWait(t *testing.T) {
	t.Parallel()
	p := newRun(t)
	heal := inject(t, p.namespace(), fault.Faults{NeverStop: true})
	p.start("--qps 1 --duration 10m --scenario kill --delete-after 5m --window 1s")
	p.awaitSummary("pods run", func(s *result.Summary) bool { return s.RuledOut["stuck-starting"].Of >= 2 })
	p.signal(syscall.SIGINT)
	sent := time.Now()
	p.awaitSummary("it has waited a while", func(s *result.Summary) bool { return s.EndedAt.Sub(sent) > 2*time.Second })
	p.signal(syscall.SIGINT)
	if s := p.exits(130).summary(); s.Pods.Leftover == 0 || time.Since(sent) > time.Minute {
		t.Errorf("%d pods are left after %s", s.Pods.Leftover, time.Since(sent))
	}
	p.says("podchurn cleanup --run-id " + p.id)
	heal()
	tool(t, "cleanup --force --run-id "+p.id).exits(0)
	wantNoLeftovers(t, p.id)
}

func TestKilledRunRendersAndCleansUp(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	defer withBystander(t, namespace)()
	p := newRun(t).start("--qps 1 --duration 10m --scenario kill --delete-after 5m --window 1s -n " + namespace)
	p.awaitPods(4)
	p.signal(syscall.SIGKILL)
	if r := p.exits(-1).result(); r.Summary.Finished || len(r.Windows) < 3 {
		t.Errorf("finished: %v, with %d windows", r.Summary.Finished, len(r.Windows))
	}
	tool(t, "report", p.out).exits(3).says("has not finished")
	if rows := strings.Count(mustRun(t, "", "gzip", "-dc", filepath.Join(p.out, result.PodsFile)), "\n"); rows < p.summary().Pods.Created {
		t.Errorf("%d rows, for %+v", rows, p.summary().Pods)
	}
	if _, err := os.Stat(p.out + "/report.html"); err != nil {
		t.Error(err)
	}

	tool(t, "cleanup --all -n "+namespace).exits(0).says(p.id + ": spared")
	tool(t, "cleanup --run-id "+p.id).exits(0).says("removed")
	wantNoLeftovers(t, p.id)
	await(t, "only the bystander is there", func(context.Context) bool {
		return kubectl(t, "get pods -o jsonpath={.items[*].metadata.name}{.items[*].metadata.deletionTimestamp} -n "+namespace) == "bystander"
	})
}

func TestFullDiskStillCleansUp(t *testing.T) {
	t.Parallel()
	needLocalCluster(t)
	p := newRun(t)
	p.out = t.TempDir()
	mustRun(t, "", "mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", p.out)
	defer mustRun(t, "", "umount", "--lazy", p.out)
	p.start("--qps 1 --duration 12s --window 1s")
	p.awaitPods(2)
	// A file is replaced by way of a new one, so a little room may come free for a moment.
	filler, err := os.Create(p.out + "/filler")
	if err != nil {
		t.Fatal(err)
	}
	defer filler.Close()
	await(t, "the run ends", func(context.Context) bool {
		_, _ = filler.Write(make([]byte, 256<<10))
		select {
		case <-p.exited:
			return true
		default:
			return false
		}
	})
	if r := p.exits(3).says("no space left on device").result(); r.Summary.Finished || len(r.Windows) == 0 {
		t.Errorf("finished: %v, with %d windows", r.Summary.Finished, len(r.Windows))
	}
	wantNoLeftovers(t, p.id)
}
