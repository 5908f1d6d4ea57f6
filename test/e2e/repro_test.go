package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"podchurn/hack/fault"
	"podchurn/internal/result"
)

// runScript runs a repro.sh with nothing on its PATH but bash and kubectl.
func runScript(t *testing.T, path string, code int, env ...string) string {
	t.Helper()
	bin := t.TempDir()
	for _, program := range []string{"bash", "kubectl"} {
		found, err := exec.LookPath(program)
		if err != nil || os.Symlink(found, filepath.Join(bin, program)) != nil {
			t.Fatalf("%s: %v", program, err)
		}
	}
	cmd := exec.Command(path)
	cmd.Dir, cmd.Env = t.TempDir(), append(env, "PATH="+bin, "HOME="+t.TempDir(), "KUBECONFIG="+os.Getenv("KUBECONFIG"))
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !strings.HasPrefix(string(output), "context: local\n") {
		t.Errorf("exit code %d, want %d:\n%s", cmd.ProcessState.ExitCode(), code, output)
	}
	return string(output)
}

func TestReproOfExitCodeNine(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	namespace := newNamespace(t)
	heal := inject(t, namespace, fault.Faults{RawSignal: true, Handler: "standin"})
	red := newRun(t).start("--qps 1 --count 18 --scenario kill:2,fail -n " + namespace).exits(1)

	newRun(t).start("repro", red.out).exits(2).says("--namespace "+namespace, "--forget namespace")

	began := time.Now()
	p := newRun(t).start("repro -n "+namespace, red.out).exits(1).leftNothing().says("when deleted while running", "the default runtime does not show it", "it needs no other pod")
	t.Logf("the repro took %s", time.Since(began).Round(time.Second))
	if stage := p.summary().Repro.Asked(result.StageFactor); stage.Answer != result.Confined || stage.Chosen != "running" {
		t.Errorf("%+v", stage)
	}
	script := filepath.Join(p.out, result.ScriptFile)
	if output := runScript(t, script, 1, "NAMESPACE="+namespace); !strings.Contains(output, "main:exit=9") {
		t.Error(output)
	}
	runScript(t, script, 0, "NAMESPACE="+namespace, "TRIES=2", "CLASS=none", "IMAGE="+os.Getenv("E2E_IMAGE"))

	heal()
	newRun(t).start("repro -n "+namespace, red.out).exits(0).leftNothing().says("is ruled out")
	own := strings.Fields(runScript(t, script, 0, "TRIES=2"))[3]
	if left := kubectl(t, "get pods -o name -n "+namespace) + kubectl(t, "get namespace --ignore-not-found -o name "+own); left != "" {
		t.Errorf("the script left %s", left)
	}
}
