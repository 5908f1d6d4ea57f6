package report

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A report reads stored results alone, so that a new output format needs to know nothing of how they are made.
func TestReportDoesNotDependOnTheCommands(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").CombinedOutput()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, output)
	}
	deps := strings.Fields(string(output))
	if !slices.Contains(deps, "podchurn/internal/result") {
		t.Fatalf("go list does not name the result package:\n%s", output)
	}
	for _, name := range []string{"capacity", "compare", "engine", "repro", "trend"} {
		if slices.Contains(deps, "podchurn/internal/"+name) {
			t.Errorf("report depends on %s", name)
		}
	}
}
