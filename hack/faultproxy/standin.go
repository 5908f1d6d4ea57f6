package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"podchurn/hack/fault"
)

// This file lets the proxy pose as one of a sandbox's processes.

func standInCommand(program, sandbox string, growth fault.Growth) *exec.Cmd {
	text, _ := json.Marshal(growth) // It has only numbers.
	return &exec.Cmd{
		Path: "/proc/self/exe",
		Args: []string{program, "-name", "sandbox-" + sandbox},
		Env:  []string{fault.StandIn + "=" + string(text)},
	}
}

func (p *proxy) startStandIns(sandbox string, standIns map[string]fault.Growth) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for program, growth := range standIns {
		command := standInCommand(program, sandbox, growth)
		if err := command.Start(); err != nil {
			return err
		}
		p.standIns[sandbox] = append(p.standIns[sandbox], command)
	}
	return nil
}

func (p *proxy) stopStandIns(sandbox string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, command := range p.standIns[sandbox] {
		_ = errors.Join(command.Process.Kill(), command.Wait()) // A test may have killed it.
	}
	delete(p.standIns, sandbox)
}

// standIn grows for an hour, and always returns an error.
func standIn(growthJSON string) error {
	var growth fault.Growth
	err := json.Unmarshal([]byte(growthJSON), &growth)
	began := time.Now()
	for second := time.Second; err == nil && second < time.Hour; second += time.Second {
		time.Sleep(time.Until(began.Add(second)))
		err = grow(growth)
	}
	return errors.Join(err, errors.New("the stand-in has ended"))
}

func grow(growth fault.Growth) error {
	for range growth.Descriptors {
		if _, err := syscall.Dup(0); err != nil {
			return err
		}
	}
	for range growth.Threads {
		go func() {
			runtime.LockOSThread()
			select {}
		}()
	}
	if growth.MemoryKiB == 0 {
		return nil
	}
	memory, err := syscall.Mmap(-1, 0, growth.MemoryKiB<<10, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return err
}
