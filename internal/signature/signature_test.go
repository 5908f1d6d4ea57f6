package signature

import (
	"strings"
	"testing"
	"unicode/utf8"

	"podchurn/internal/model"
)

const sandbox = "a67c3906b7fa10b9eb6adb254a497f1e5a3589af318e0f41b6c1fdd4908610a3"

func TestNormalise(t *testing.T) {
	for _, test := range []struct{ message, want string }{
		{message: "it reported exit code 9 where 137 is due", want: "it reported exit code 9 where 137 is due"},
		{message: "exec: expected 20000 numbered lines, saw 18235", want: "exec: expected N numbered lines, saw N"},
		{message: "exec: expected 20000 numbered lines, saw 7", want: "exec: expected N numbered lines, saw N"},
		{message: "exec: no output (3 of 20 concurrent streams failed)", want: "exec: no output (N of N concurrent streams failed)"},
		{message: "not gone 5m0s after its grace period of 1s", want: "not gone <duration> after its grace period of <duration>"},
		{message: "killed (pid 71) of sandbox " + sandbox, want: "killed (pid N) of sandbox <id>"},
		{message: "the hypervisor /opt/kata-4.1.0/bin/qemu-system-x86_64 (pid 71)", want: "the hypervisor qemu-system-x86_64 (pid N)"},
		{message: "in /run/netns/cni-c0fed7f0-bd8e-9507-8b70-0ef2f9d9ebfb", want: "in /run/netns/cni-<id>"},
		{message: "pid  12, 3\n of 4, fd 17, vsock 3:1024", want: "pid N, N of N, fd N, vsock N:N"},
		{message: "open /tmp/runc-process123456789 in snapshots/41/fs", want: "open /tmp/runc-processN in snapshots/N/fs"},
		{message: "dial tcp 10.88.0.238:41234: i/o timeout\n", want: "dial tcp <ip>:N: i/o timeout"},
		{message: "pod kill-k3x9q-412 has fd00:10:244::5 too", want: "pod <pod> has <ip> too"},
		{message: "started at 2026-12-30T02:56:24.48Z, container 3f9a1c2d4e5b", want: "started at <time>, container <id>"},
		{message: "memory rose from 200 MiB to 3024 MiB, by 12.5%", want: "memory rose from N MiB to N MiB, by N %"},
		{message: "the guest is defaced (os error 22)\n\nStack backtrace:\n 0: ttrpc::client", want: "the guest is defaced (os error 22)"},
	} {
		got := Normalise(test.message)
		if got != test.want || Normalise(got) != got {
			t.Errorf("%q\nbecame %q, and then %q", test.message, got, Normalise(got))
		}
	}
}

func TestLongMessageKeepsItsCause(t *testing.T) {
	got := Normalise("FailedKillPod: " + strings.Repeat("wrapped é: ", 300) + "no such device")
	if !strings.HasPrefix(got, "FailedKillPod") || !strings.HasSuffix(got, "no such device") {
		t.Error(got)
	}
	if utf8.RuneCountInString(got) != maxLength || Normalise(got) != got {
		t.Errorf("%d runes: %s", utf8.RuneCountInString(got), got)
	}
}

func TestNamesOfAnyFormAreRemoved(t *testing.T) {
	got := OfFinding("web-0_default on worker.example failed by default", "web-0", "default", "worker.example")
	if got != "<pod>_default on <node> failed by default" {
		t.Error(got)
	}
}

func TestOfResource(t *testing.T) {
	for want, resource := range map[string]model.Resource{
		"hypervisor qemu-system-x86_64":    {Kind: model.Hypervisor, Path: "/opt/kata/bin/qemu-system-x86_64", PID: 7},
		"socket /run/containerd/s/<id>":    {Kind: model.Socket, Path: "/run/containerd/s/" + strings.ToUpper(sandbox)},
		"mount /run/kata/shared/<id>":      {Kind: model.Mount, Path: "/run/kata/shared/" + sandbox + "/mounts/hostname"},
		"address /var/lib/cni/bridge/<ip>": {Kind: model.Address, Path: "/var/lib/cni/bridge/10.88.0.15"},
	} {
		if got := OfResource(resource); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
