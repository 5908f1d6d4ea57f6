package scenario

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podchurn/internal/model"
)

// runLoad runs a load's script under busybox. The prelude replaces commands with functions, and must make it end.
func runLoad(t *testing.T, load model.BackgroundLoad, prelude string) (code int, message string) {
	t.Helper()
	if _, err := exec.LookPath("busybox"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the scripts need busybox")
	}
	limits := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("24Mi")}
	containers := Background(&Scenario{}, BackgroundOptions{Load: load, Limits: limits}).Pod.Containers
	command := slices.Clone(containers[len(containers)-1].Command)
	command[2] = prelude + "\n" + command[2]
	cmd := exec.CommandContext(t.Context(), "busybox", command...)
	cmd.Dir = t.TempDir()
	log := filepath.Join(t.TempDir(), "log")
	cmd.Env = append(os.Environ(), "TERMINATION_LOG="+log)
	_ = cmd.Run()               // The exit code says how it went.
	text, _ := os.ReadFile(log) // There is no file unless it failed.
	return cmd.ProcessState.ExitCode(), string(text)
}

func TestBackgroundLoadChecksItsData(t *testing.T) {
	const endsAfterTwoRounds = `[ -e slept ] && exit 0; touch slept;`
	const endsAtThirdSum = `echo >>sums; [ "$(wc -l <sums)" -lt 3 ] || kill $$;`
	for _, test := range []struct {
		load          model.BackgroundLoad
		prelude, want string
	}{
		{load: model.MemoryLoad, prelude: `sleep() { ` + endsAfterTwoRounds + ` }`},
		{load: model.MemoryLoad, prelude: `sleep() { ` + endsAfterTwoRounds + ` echo >>2; }`, want: "was written with the MD5 sum"},
		{load: model.IOLoad, prelude: `sleep() { ` + endsAfterTwoRounds + ` rm 8; }`, want: "was written with the MD5 sum"},
		{load: model.CPULoad, prelude: `sha256sum() { ` + endsAtThirdSum + ` command sha256sum; }`},
		{load: model.CPULoad, prelude: `sha256sum() { ` + endsAtThirdSum + ` tr '\0' 1 | command sha256sum; }`, want: "expected the SHA-256 sum"},
	} {
		code, message := runLoad(t, test.load, test.prelude)
		if (code == failedCheckCode) != (test.want != "") || code > 0 && test.want == "" || !strings.Contains(message, test.want) {
			t.Errorf("%s after %s: exit code %d, with the message %q", test.load, test.prelude, code, message)
		}
	}
}
