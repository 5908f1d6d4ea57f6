package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"podchurn/internal/result"
)

type bench struct {
	scratch string
	runs    int
}

// usage is what the kernel counted for a whole process, its start and its reports included.
type usage struct {
	wall, cpu time.Duration
	peakMB    float64
}

func (u *usage) add(more usage) {
	u.wall += more.wall
	u.cpu += more.cpu
	u.peakMB = max(u.peakMB, more.peakMB)
}

// inconclusive is the exit code of a run in which no pod reached a node.
const inconclusive = 3

// resetPeakRSS keeps the benchmark's memory out of the figures: a child starts with its parent's peak.
func resetPeakRSS() {
	debug.FreeOSMemory()
	const resetPeak = "5"
	if err := os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0); err != nil {
		log.Fatal(err)
	}
}

func measure(program, arguments string) usage {
	var output strings.Builder
	used, code := measureInto(&output, program, arguments)
	if code != 0 && code != inconclusive {
		log.Fatalf("%s %s: exit code %d\n%s", program, arguments, code, &output)
	}
	return used
}

func measureInto(output io.Writer, program, arguments string) (_ usage, exitCode int) {
	resetPeakRSS()
	cmd := exec.Command(program, strings.Fields(arguments)...)
	cmd.Stdout = output
	cmd.Stderr = output
	began := time.Now()
	err := cmd.Run()
	if cmd.ProcessState == nil {
		log.Fatal(err)
	}
	used := usage{wall: time.Since(began), cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
	if counted, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		used.peakMB = float64(counted.Maxrss) * 1024 / 1e6
	}
	return used, cmd.ProcessState.ExitCode()
}

func (b *bench) churn(flags string) (usage, *result.Summary) {
	b.runs++
	out := filepath.Join(b.scratch, fmt.Sprint("run-", b.runs))
	used := measure("bin/podchurn", flags+" --out "+out)
	return used, summaryIn(out)
}

func summaryIn(dir string) *result.Summary {
	r, err := result.Load(dir)
	if err != nil {
		log.Fatal(err)
	}
	return &r.Summary
}
