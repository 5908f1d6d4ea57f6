// Podchurn stress- and soak-tests pod churn on Kubernetes nodes that run Kata Containers.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"podchurn/internal/cli"
	"podchurn/internal/run"
)

// sameSignal is how close two signals must be to count as one. Prow aborts a job with SIGINT
// and SIGTERM back to back.
const sameSignal = time.Second

func main() {
	os.Exit(cli.Main(cli.Process{Argv: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, CatchSignals: catchSignals}))
}

func catchSignals() run.Stops {
	// Neither a closed pipe nor a file size limit may end a run before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGXFSZ)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	interrupted, interrupt := context.WithCancel(context.Background())
	aborted, abort := context.WithCancel(context.Background())
	go func() {
		<-signals
		first := time.Now()
		interrupt()
		for range signals {
			if time.Since(first) >= sameSignal {
				abort()
			}
		}
	}()
	return run.Stops{Interrupt: interrupted, Abort: aborted}
}
