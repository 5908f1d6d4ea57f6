package model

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
		task + "ttrpc: closed":                                                              BrokenLink,
		task + "Could not run qemu: open /dev/kvm: no such file or directory":               UnknownCause,
		task + "open /run/vc/sbs/4f0a/persist.json: permission denied":                      UnknownCause,
		task + "QMP command failed: Device 'virtio-blk-pci' not found":                      UnknownCause,
	} {
		if got := CauseOfStartError(message); got != want {
			t.Errorf("%s: got cause %d, want %d", message, got, want)
		}
	}
}
