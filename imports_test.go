package main

import (
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// dependenciesOf lists what a package links, with this module's packages as their folders.
// It must name surely, which shows that the list is the right one.
func dependenciesOf(t *testing.T, path, surely string) []string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", path).CombinedOutput()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, output)
	}
	build, _ := debug.ReadBuildInfo()
	deps := strings.Fields(strings.ReplaceAll(string(output), build.Main.Path+"/", ""))
	if !slices.Contains(deps, surely) {
		t.Fatalf("go list does not name %s:\n%s", surely, output)
	}
	return deps
}

// Most of a run's memory is the binary's own pages, and each of these packages adds megabytes to them.
func TestBinaryLinksNoHeavyPackage(t *testing.T) {
	deps := dependenciesOf(t, ".", "k8s.io/client-go/rest")
	for _, heavy := range []string{"k8s.io/client-go/kubernetes/scheme", "k8s.io/client-go/testing", "k8s.io/kube-openapi/pkg/validation/spec"} {
		if slices.Contains(deps, heavy) {
			t.Errorf("the binary links %s", heavy)
		}
	}
}

// A report reads stored results alone, so that a new output format needs to know nothing of how they are made.
func TestReportDoesNotDependOnTheCommands(t *testing.T) {
	deps := dependenciesOf(t, "./internal/report", "internal/result")
	for _, name := range []string{"capacity", "compare", "engine", "repro", "trend"} {
		if slices.Contains(deps, "internal/"+name) {
			t.Errorf("report depends on %s", name)
		}
	}
}
