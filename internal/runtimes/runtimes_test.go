package runtimes

import "testing"

func TestCauseOfStartError(t *testing.T) {
	const task = "failed to create containerd task: failed to create shim task: "
	for message, want := range map[string]StartCause{
		task + `OCI runtime create failed: runc create failed: exec: "serve": executable file not found in $PATH: unknown`: BadCommand,
		task + `unable to start container process: exec: "/bin/timeout": stat /bin/timeout: no such file or directory`:     BadCommand,
		task + "the file /app/serve was not found":                                          BadCommand,
		"container create failed: executable file `serve` not found in $PATH":               BadCommand,
		task + "rpc error: code = DeadlineExceeded desc = CreateContainerRequest timed out": TimedOut,
		task + "context deadline exceeded":                                                  TimedOut,
		task + "Invalid argument\n\nStack backtrace:\n 0: ttrpc::asynchronous::client":      UnknownCause,
		task + "ttrpc: closed": BrokenLink,
		task + "Could not run qemu: open /dev/kvm: no such file or directory": UnknownCause,
		task + "open /run/vc/sbs/4f0a/persist.json: permission denied":        UnknownCause,
		task + "QMP command failed: Device 'virtio-blk-pci' not found":        UnknownCause,
	} {
		if got := Any.CauseOfStartError(message); got != want {
			t.Errorf("%s: got cause %d, want %d", message, got, want)
		}
	}
}

func TestEachRuntimeHasOnlyItsOwnExits(t *testing.T) {
	for _, test := range []struct {
		name                          string
		stack                         Stack
		deadSandbox, lost, signalInit bool
	}{
		{name: "runc on containerd", stack: Of("containerd://1", Host), lost: true, signalInit: true},
		{name: "Kata on containerd", stack: Of("containerd://1", VM), deadSandbox: true, lost: true},
		{name: "Kata on CRI-O", stack: Of("cri-o://1", VM), deadSandbox: true},
		{name: "nothing is known", stack: Any, deadSandbox: true, lost: true, signalInit: true},
	} {
		s := test.stack
		got := [3]bool{s.IsDeadSandbox(Exit{255, "Error"}), s.IsLostExit(Exit{255, "Unknown"}), s.IsSignalledInit(Exit{2, "Error"})}
		if want := [3]bool{test.deadSandbox, test.lost, test.signalInit}; got != want {
			t.Errorf("%s: got %v, want %v", test.name, got, want)
		}
	}
}

func TestRoutineWarningsDoNotCrowdOutTheCause(t *testing.T) {
	log := []string{
		`level=warning msg="Annotation io.kubernetes.cri.container-type not enabled"`,
		`level=warning msg="Could not add /dev/vfio/vfio to the devices cgroup"`,
		`level=warning msg="Annotation io.katacontainers.config.hypervisor.kernel not enabled"`,
	}
	if got := MostTelling(log, 1); got[0] != log[2] {
		t.Errorf("kept %q", got)
	}
}
