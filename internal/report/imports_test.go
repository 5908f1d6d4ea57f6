package report

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestReportDependsOnNoCommand(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	dependencies := strings.Fields(string(output))
	if !slices.Contains(dependencies, "podchurn/internal/result") {
		t.Fatalf("go list does not show the result package:\n%s", output)
	}
	forbidden := []string{"k8s.io/client-go"}
	for _, name := range []string{"engine", "workload", "cluster", "capacity", "repro", "trend", "compare"} {
		forbidden = append(forbidden, "podchurn/internal/"+name)
	}
	for _, dependency := range dependencies {
		for _, root := range forbidden {
			if dependency == root || strings.HasPrefix(dependency, root+"/") {
				t.Errorf("report depends on %s; move the types that it needs into result", dependency)
			}
		}
	}
}
