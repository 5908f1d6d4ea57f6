// Package e2e tests podchurn as a user runs it, on a real cluster.
//
// By default it starts hack/cluster behind the fault proxy, and runs itself again inside that
// cluster's network. With E2E_KUBECONFIG it uses that cluster instead, and skips the tests that
// need to break one. E2E_IMAGE, E2E_GRPC_IMAGE and E2E_RUNTIME_CLASS then say what to run there.
package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// binVariable names the folder of built programs, and marks the inner run.
const binVariable = "E2E_BIN"

// skipReason is set where no cluster can be had.
var skipReason string

func TestMain(m *testing.M) {
	flag.Parse()
	if os.Getenv(binVariable) != "" {
		os.Exit(m.Run())
	}
	code, err := launch(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		code = 1
	}
	os.Exit(code)
}

func launch(m *testing.M) (int, error) {
	external := os.Getenv("E2E_KUBECONFIG")
	if why, err := exec.Command(clusterScript(), "can-run").CombinedOutput(); err != nil && external == "" {
		if os.Getenv("CI") != "" {
			return 0, fmt.Errorf("CI must not skip these tests: %s", why)
		}
		skipReason = "THE E2E TESTS DID NOT RUN: " + strings.TrimSpace(string(why)) + ". Set E2E_KUBECONFIG to use another cluster."
		fmt.Println(skipReason)
		return m.Run(), nil
	}

	bin, err := os.MkdirTemp("", "podchurn-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(bin)
	build := exec.Command("go", "build", "-trimpath", "-o", bin, "../..", "../../hack/faultproxy")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w: %s", err, output)
	}

	inner := exec.Command(os.Args[0], os.Args[1:]...)
	env := []string{"KUBECONFIG=" + external, "CLUSTER_DIR="}
	if external == "" {
		// The pool's test runs where there is no route out, so it cannot fetch kwok itself.
		if !testing.Short() {
			if output, err := exec.Command(clusterScript(), "install-kwok").CombinedOutput(); err != nil {
				return 0, fmt.Errorf("%w: %s", err, output)
			}
		}
		// with-images runs from the repository's root, so the tests are sent back here.
		here, err := os.Getwd()
		if err != nil {
			return 0, err
		}
		inner = exec.Command(clusterScript(), append([]string{"with", repoPath("hack/with-images"), "env", "-C", here}, os.Args...)...)
		env = []string{
			"CLUSTER_NAME=e2e", "CLUSTER_PROXY=" + filepath.Join(bin, "faultproxy"),
			"E2E_IMAGE=localhost/busybox:local", "E2E_GRPC_IMAGE=localhost/grpchealth:local",
		}
	}
	inner.Env = append(append(os.Environ(), env...), binVariable+"="+bin)
	inner.Stdout, inner.Stderr = os.Stdout, os.Stderr
	if err := inner.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return 0, err
	}
	return inner.ProcessState.ExitCode(), nil
}

func repoPath(path string) string {
	absolute, _ := filepath.Abs(filepath.Join("../..", path))
	return absolute
}

func clusterScript() string { return repoPath("hack/cluster") }
