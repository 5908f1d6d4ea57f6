package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podchurn/hack/fault"
)

// litter leaks a process, a mount and a directory, as Kata does when its shim fails during teardown.
func (p *proxy) litter(sandbox string, o owner) error {
	shared := "/run/kata-containers/shared/sandboxes/" + sandbox
	left := fault.Litter{
		Namespace: o.namespace, Pod: o.name, UID: o.uid, Sandbox: sandbox,
		Program: "/opt/kata/bin/qemu-system-x86_64", Mount: shared + "/shared", Folder: "/run/vc/sbs/" + sandbox,
	}
	process := standInCommand(left.Program, sandbox, fault.Growth{})
	err := errors.Join(os.MkdirAll(left.Mount, 0o755), os.MkdirAll(left.Folder, 0o755), mountTmpfs(left.Mount), process.Start())
	if err != nil {
		return err
	}
	go func() {
		isRemoved := func(context.Context) (bool, error) { return !p.faultsOf(o).Litter, nil }
		_ = wait.PollUntilContextCancel(context.Background(), time.Second, false, isRemoved)
		_ = errors.Join(process.Process.Kill(), process.Wait(), syscall.Unmount(left.Mount, 0), os.RemoveAll(shared), os.Remove(left.Folder))
	}()
	left.PID = process.Process.Pid
	notes, err := os.OpenFile(filepath.Join(p.folder, fault.LitterFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(notes).Encode(left), notes.Close())
}

func mountTmpfs(path string) error { return exec.Command("mount", "-t", "tmpfs", "tmpfs", path).Run() }
