package sim

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"podchurn/internal/scenario"
)

// This file answers --wear as a background pod does.

const (
	streamTime        = 20 * time.Millisecond
	logLinesPerSecond = 32
)

// Exec knows the two commands of --wear.
func (c *Cluster) Exec(_ context.Context, name, _ string, command []string) (output string, code int, err error) {
	time.Sleep(streamTime)
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pods[name]
	switch {
	case c.down || p == nil:
		return "", 0, errDown
	case slices.Equal(command, scenario.RestartCommand):
		c.after(c.jitter(p, 500*time.Millisecond), p, c.exitAndRestart)
		return "", 0, nil
	}
	sum := 0
	for _, word := range command {
		number, _ := strconv.Atoi(word) // The other words add nothing.
		sum += number
	}
	return fmt.Sprintln(sum), 0, nil
}

func (c *Cluster) exitAndRestart(p *simPod) {
	for _, k := range p.containers {
		if k.spec.Name == scenario.RestartedContainer && k.isRunning() && !p.isDeleted() {
			c.end(p, k, End{OwnExit, scenario.RestartExitCode})
			c.restartOrFinish(p, k, doubledBackoff(k.status.RestartCount))
			c.sync(p)
		}
	}
}

// TailLog returns the logger's last line.
func (c *Cluster) TailLog(context.Context, string, string, int64) (string, error) {
	time.Sleep(streamTime)
	line := strconv.Itoa(1 + int(time.Since(c.createdAt).Seconds()*logLinesPerSecond))
	return line + strings.Repeat(" ", scenario.LogLineLength-len(line)-1) + "\n", nil
}

// ReachesRuntime is true while the API server is up.
func (c *Cluster) ReachesRuntime(context.Context, string, error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.down
}
