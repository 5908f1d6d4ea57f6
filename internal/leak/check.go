package leak

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"podchurn/internal/model"
)

const (
	// A node is given settleTime to tidy up, and is looked at every pollInterval.
	settleTime, pollInterval = model.LeakSettleTime, 3 * time.Second
	sampleInterval           = 30 * time.Second
	readTimeout              = 20 * time.Second
	baselineTries            = 3
	parallelReads            = 8
)

// Checker follows a set of nodes. Its methods must be called one after another.
type Checker struct {
	proxy  Proxy
	checks []model.NodeCheck
}

// Baseline reads the nodes before a run.
func Baseline(ctx context.Context, proxy Proxy, nodes []string) *Checker {
	c := &Checker{proxy: proxy}
	for _, node := range nodes {
		c.checks = append(c.checks, model.NodeCheck{Node: node})
	}
	c.each(func(check *model.NodeCheck) {
		// The canary's sandbox can show for a moment after its pod has gone, and would hide a leak.
		for range baselineTries {
			var err error
			if check.Before, err = c.read(ctx, check); err != nil {
				check.NotChecked = err.Error()
			}
			if err != nil || check.Before.Orphans() == 0 || !model.Pause(ctx, pollInterval) {
				break
			}
		}
		check.Peak = check.Before
	})
	return c
}

func (c *Checker) read(ctx context.Context, check *model.NodeCheck) (model.NodeReading, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return Read(ctx, c.proxy, check.Node)
}

func (c *Checker) each(visit func(*model.NodeCheck)) {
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
	for wait := sampleInterval / 6; model.Pause(ctx, wait); wait = sampleInterval {
		c.each(func(check *model.NodeCheck) {
			if r, err := c.read(ctx, check); err == nil {
				peak := check.Peak
				check.Peak = model.NodeReading{
					Sandboxes: max(peak.Sandboxes, r.Sandboxes), Pods: max(peak.Pods, r.Pods),
					Processes: max(peak.Processes, r.Processes), MemoryBytes: max(peak.MemoryBytes, r.MemoryBytes),
					RuntimeErrors: max(peak.RuntimeErrors, r.RuntimeErrors),
				}
			}
		})
	}
}

// Finish reads the nodes after the drain, until each is back at its baseline or has had its time.
func (c *Checker) Finish(ctx context.Context) []model.NodeCheck {
	deadline := time.Now().Add(settleTime)
	c.each(func(check *model.NodeCheck) {
		for {
			var err error
			check.After, err = c.read(ctx, check)
			if leak, _ := check.Leak(); err == nil && (leak == "" || time.Now().After(deadline)) {
				return
			}
			if time.Now().After(deadline) || !model.Pause(ctx, pollInterval) {
				check.NotChecked = fmt.Sprint("no reading after the drain: ", cmp.Or(err, ctx.Err()))
				return
			}
		}
	})
	return c.checks
}
