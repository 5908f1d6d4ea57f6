package sim

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/scenario"
)

// This file answers --wear as a background pod does.

const (
	streamTime = 20 * time.Millisecond
	// The kubelet's back-off doubles from firstBackoff to maxBackoff.
	firstBackoff, maxBackoff = 10 * time.Second, 5 * time.Minute
	logLinesPerSecond        = 32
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
	var restarts int32
	c.changeRestarted(p, func(status *corev1.ContainerStatus) {
		restarts = status.RestartCount
		setTerminated(status, scenario.RestartExitCode)
	})
	const maxDoublings = 5
	c.after(min(firstBackoff<<min(restarts, maxDoublings), maxBackoff), p, func(p *simPod) {
		c.changeRestarted(p, func(status *corev1.ContainerStatus) {
			status.LastTerminationState = status.State
			status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
			status.RestartCount++
			status.ContainerID = fmt.Sprint("sim://", p.object.UID, "/restart-", status.RestartCount)
		})
	})
}

func (c *Cluster) changeRestarted(p *simPod, change func(*corev1.ContainerStatus)) {
	if p.isDeleted() {
		return
	}
	c.setStates(p, corev1.PodRunning, func(spec *corev1.Container, _ bool, status *corev1.ContainerStatus) {
		if spec.Name == scenario.RestartedContainer {
			change(status)
		}
	})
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
