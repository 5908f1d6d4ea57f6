package leak

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"podchurn/internal/pod"
)

const (
	// A node is given settleTime to tidy up, and is looked at every pollInterval.
	settleTime, pollInterval = 45 * time.Second, 3 * time.Second
	sampleInterval           = 30 * time.Second
	readTimeout              = 20 * time.Second
	baselineTries            = 3
	parallelReads            = 8
	// Growth counts from these floors, and from a tenth of the baseline.
	processSlack, memorySlack = 200, 512 << 20
)

// Check is one node's readings before, during and after a run.
type Check struct {
	Node   string  `json:"node"`
	Before Reading `json:"before"`
	// Peak holds the highest of each value during the run.
	Peak  Reading `json:"peak"`
	After Reading `json:"after"`
	// NotChecked says why the node could not be judged.
	NotChecked string `json:"notChecked,omitempty"`
}

// orphans counts the sandboxes that no pod explains, so that other people's pods do not count.
func (r *Reading) orphans() int { return max(r.Sandboxes-r.Pods, 0) }

// Leak returns what the node did not give back, or "".
func (c *Check) Leak() (string, pod.Severity) {
	before, after := &c.Before, &c.After
	grew := func(from, to, slack int64) bool { return from > 0 && to-from > max(slack, from/10) }
	switch {
	case c.NotChecked != "":
	case after.orphans() > before.orphans():
		return fmt.Sprintf("%d sandboxes run for %d pods, %s after the drain; before the run it was %d for %d",
			after.Sandboxes, after.Pods, settleTime, before.Sandboxes, before.Pods), pod.Violation
	case after.Pods > before.Pods:
		// New pods of other people explain any growth.
	case grew(before.Processes, after.Processes, processSlack):
		return fmt.Sprintf("processes and threads rose from %d to %d", before.Processes, after.Processes), pod.Warning
	case grew(before.MemoryBytes, after.MemoryBytes, memorySlack):
		return fmt.Sprintf("memory in use rose from %d MiB to %d MiB", before.MemoryBytes>>20, after.MemoryBytes>>20), pod.Warning
	}
	return "", ""
}

// Checker follows a set of nodes. Its methods must be called one after another.
type Checker struct {
	proxy  Proxy
	checks []Check
}

// Baseline reads the nodes before a run.
func Baseline(ctx context.Context, proxy Proxy, nodes []string) *Checker {
	c := &Checker{proxy: proxy}
	for _, node := range nodes {
		c.checks = append(c.checks, Check{Node: node})
	}
	c.each(func(check *Check) {
		// The canary's sandbox can show for a moment after its pod has gone, and would hide a leak.
		for range baselineTries {
			var err error
			if check.Before, err = c.read(ctx, check); err != nil {
				check.NotChecked = err.Error()
			}
			if err != nil || check.Before.orphans() == 0 || !pod.Pause(ctx, pollInterval) {
				break
			}
		}
		check.Peak = check.Before
	})
	return c
}

func (c *Checker) read(ctx context.Context, check *Check) (Reading, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return Read(ctx, c.proxy, check.Node)
}

func (c *Checker) each(visit func(*Check)) {
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i := range c.checks {
		if c.checks[i].NotChecked == "" {
			group.Go(func() error {
				visit(&c.checks[i])
				return nil
			})
		}
	}
	_ = group.Wait() // No visit fails.
}

// Sample reads the nodes now and then, until ctx ends.
func (c *Checker) Sample(ctx context.Context) {
	for wait := sampleInterval / 6; pod.Pause(ctx, wait); wait = sampleInterval {
		c.each(func(check *Check) {
			if r, err := c.read(ctx, check); err == nil {
				peak := check.Peak
				check.Peak = Reading{
					Sandboxes: max(peak.Sandboxes, r.Sandboxes), Pods: max(peak.Pods, r.Pods),
					Processes: max(peak.Processes, r.Processes), MemoryBytes: max(peak.MemoryBytes, r.MemoryBytes),
					RuntimeErrors: max(peak.RuntimeErrors, r.RuntimeErrors),
				}
			}
		})
	}
}

// Finish reads the nodes after the drain, until each is back at its baseline or has had its time.
func (c *Checker) Finish(ctx context.Context) []Check {
	deadline := time.Now().Add(settleTime)
	c.each(func(check *Check) {
		for {
			var err error
			check.After, err = c.read(ctx, check)
			if leak, _ := check.Leak(); err == nil && (leak == "" || time.Now().After(deadline)) {
				return
			}
			if time.Now().After(deadline) || !pod.Pause(ctx, pollInterval) {
				check.NotChecked = fmt.Sprint("no reading after the drain: ", cmp.Or(err, ctx.Err()))
				return
			}
		}
	})
	return c.checks
}
