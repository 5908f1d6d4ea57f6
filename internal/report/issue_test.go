package report

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

func TestIssueHasKatasSettingsOnlyFromTheSameClass(t *testing.T) {
	stored := &result.Summary{NodeAgents: []model.AgentReport{{KataSettings: []string{"default_memory = 512"}}}}
	stored.Environment.RuntimeClass = "kata-qemu"
	finding := &model.Finding{Status: &corev1.PodStatus{Phase: corev1.PodFailed}}
	for class, wantsSettings := range map[string]bool{"kata-qemu": true, "kata-clh": false} {
		s := &result.Summary{Repro: &result.Repro{Rule: "raw-signal-exit"}}
		s.Environment.RuntimeClass = class
		text := Issue(s, stored, s.Repro, finding, &result.ReproKit{Script: "the whole script"})
		if strings.Contains(text, "```toml\ndefault_memory = 512\n") != wantsSettings {
			t.Errorf("on %s:\n%s", class, text)
		}
		if strings.Contains(text, "the whole script") || !strings.Contains(text, "phase: Failed") {
			t.Errorf("the script belongs in its own file, and the status in the report:\n%s", text)
		}
	}
}
