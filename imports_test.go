package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Most of a run's memory is the binary's own pages, and each of these packages adds megabytes to them.
func TestBinaryLinksNoHeavyPackage(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").CombinedOutput()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, output)
	}
	deps := strings.Fields(string(output))
	if !slices.Contains(deps, "k8s.io/client-go/rest") {
		t.Fatalf("go list does not name the REST client:\n%s", output)
	}
	for _, heavy := range []string{"k8s.io/client-go/kubernetes/scheme", "k8s.io/client-go/testing", "k8s.io/kube-openapi/pkg/validation/spec"} {
		if slices.Contains(deps, heavy) {
			t.Errorf("the binary links %s", heavy)
		}
	}
}
