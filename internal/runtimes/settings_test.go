package runtimes

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// The files were saved by the shims of Kata 4.1, for a running sandbox.
func TestKataSettingsOfEachShim(t *testing.T) {
	for file, want := range map[string][]string{
		"go-shim-4.1-persist.json":  {"default_memory = 512", "default_maxvcpus = 1", "sandbox_cgroup_only = false"},
		"runtime-rs-4.1-state.json": {"default_memory = 512", "default_vcpus = 1", "sandbox_cgroup_only = true"},
	} {
		data, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		kata := ReadKata(data)
		// With its overhead_memory of 32, runtime-rs gives that VM to a limit of 480Mi.
		usesOverhead := kata.MemorySetting(480<<20) == OverheadMemory
		if kata.Hypervisor != "qemu" || usesOverhead != strings.HasPrefix(file, "runtime-rs") || kata.MemorySetting(1<<30) != DefaultMemory {
			t.Errorf("%s: %+v", file, kata)
		}
		got := kata.Settings
		want = append(want, `# The hypervisor is "qemu", and the guest boots from an initrd.`, `shared_fs = "virtio-fs"`)
		for _, line := range want {
			if !slices.Contains(got, line) {
				t.Errorf("%s lacks %s:\n%s", file, line, strings.Join(got, "\n"))
			}
		}
	}
}

func TestOtherFilesHaveNoKataSettings(t *testing.T) {
	for _, text := range []string{"", "{}", `{"Config": 7}`} {
		if got := ReadKata([]byte(text)).Settings; got != nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
