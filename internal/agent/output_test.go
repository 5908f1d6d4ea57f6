package agent

import (
	"strings"
	"testing"
	"time"

	"podchurn/internal/model"
)

func TestParseOutput(t *testing.T) {
	for text, wantError := range map[string]string{
		"== mounts\n/ /a\n== status 0 \n== end\n":                   "",
		"== mounts\n/ /a\n== status 0 \n":                           "truncated",
		"== mounts\n/ /a\n== end\n":                                 `"mounts" has no status`,
		"== mounts\n/ /a\n== status 1 \n== end\n":                   "mounts: exit status 1",
		"== mounts\n/ /a\n== status 0 cut: out of memory\n== end\n": "mounts: cut: out of memory",
	} {
		out, err := parseOutput(text)
		if wantError == "" && len(out["mounts"]) != 1 || wantError != "" && (err == nil || !strings.Contains(err.Error(), wantError)) {
			t.Errorf("%q gives %v and the error %v", text, out, err)
		}
	}
}

func TestProcessesWithEitherGrep(t *testing.T) {
	stat := "proc/7/stat:7 (a) b) S" + strings.Repeat(" 0", 18) + " 42 0"
	for _, lines := range [][]string{
		{"proc/7/cmdline:/bin/conmon\x00-c\x00id", stat},
		{"proc/7/cmdline:/bin/conmon", "proc/7/cmdline:-c", "proc/7/cmdline:id", stat, "proc/8/cmdline:/bin/conmon"},
	} {
		found := output{"processes": lines}.processes()
		if len(found) != 1 || found[0].kind != model.Conmon || found[0].started != 42 || found[0].flag("-c") != "id" {
			t.Errorf("%q gives %+v", lines, found)
		}
	}
}

func TestLinksResolve(t *testing.T) {
	sandbox := model.Link{Pod: ourPod, Sandbox: ourSandbox}
	container := strings.Repeat("d", 64)
	now := time.Now()
	l := newLinks()
	l.learn(ociConfig{id: ourSandbox, netns: "cni-ours", Link: sandbox}, now)
	l.learn(ociConfig{id: container, netns: "cni-theirs", Link: sandbox}, now)
	for text, want := range map[string]model.Link{
		"-id " + ourSandbox:                              sandbox,
		"--id " + ourSandbox[:32]:                        sandbox,
		"/run/a/" + container + "/rootfs":                sandbox,
		"/run/netns/cni-ours":                            sandbox,
		"/run/netns/cni-theirs":                          {},
		"-id " + theirSandbox:                            {},
		"/var/lib/kubelet/pods/" + theirPod + "/volumes": {Pod: theirPod},
		"kubepods-pod" + strings.ReplaceAll(theirPod, "-", "_") + ".slice": {Pod: theirPod},
	} {
		if got, _ := l.resolve(text, now); got != want {
			t.Errorf("%s resolves to %v", text, got)
		}
	}
	l.forgetOld(now.Add(linkMemory + time.Second))
	if len(l.byName)+len(l.lastSeen) > 0 {
		t.Errorf("old links are kept: %+v", l)
	}
}

func TestSocketsOfBothShimsUnderCRIO(t *testing.T) {
	sandbox := model.Link{Pod: ourPod, Sandbox: "db376fb3e9d1778e2fdc6b1bef41460dd8850ae2931ecc300c7dee23654f35ca"}
	l := newLinks()
	l.learn(ociConfig{id: sandbox.Sandbox, Link: sandbox}, time.Now())
	for shim, socket := range map[string]string{
		"the Go shim": "21d5186c8ff553bf1a88f2a96af49d04c4734646a40256bbc6e2fee39634e084",
		"runtime-rs":  "A5EC23589C4B864991444BE20F5B984E672AB6A5F62F8DF99626048BC43326C7",
	} {
		if got, _ := l.resolve("run/containerd/s/"+socket, time.Now()); got != sandbox {
			t.Errorf("the socket of %s resolves to %v", shim, got)
		}
	}
}
