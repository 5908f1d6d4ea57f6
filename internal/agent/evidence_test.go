package agent

import (
	"slices"
	"testing"
)

func TestKataSettingsAreThoseOfOneSandbox(t *testing.T) {
	n := threeVMs(t)
	n.write("run/kata/"+ourSandbox+"/state.json", "{\n\"hypervisor\": {\n\"hypervisor_type\": \"qemu\", \"config\": {\"default_memory\": 768}}\n}")
	n.write("run/vc/sbs/"+theirSandbox+"/persist.json", "\n== end\n")
	if got := n.agent().kata(t.Context(), ourSandbox).Settings; !slices.Contains(got, "default_memory = 768") {
		t.Errorf("got %q", got)
	}
	for _, sandbox := range []string{theirSandbox, oldSandbox} {
		if got := n.agent().kata(t.Context(), sandbox).Settings; got != nil {
			t.Errorf("a sandbox with no state has %q", got)
		}
	}
}
