package actions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/apicall"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
)

// The kubelet's figures are up to 20 s old.
const defaultStatsTimeout = 2 * time.Minute

// containerStats is a container's part of the kubelet's summary, from which kubectl top and the autoscalers get theirs.
type containerStats struct {
	Name   string
	CPU    struct{ UsageCoreNanoSeconds int64 }
	Memory struct{ WorkingSetBytes int64 }
}

func findStats(summaryJSON []byte, pod types.UID, container string) (*containerStats, error) {
	var summary struct {
		Pods []struct {
			PodRef     struct{ UID types.UID }
			Containers []*containerStats
		}
	}
	err := json.Unmarshal(summaryJSON, &summary)
	for _, p := range summary.Pods {
		for _, c := range p.Containers {
			if p.PodRef.UID == pod && c.Name == container {
				return c, err
			}
		}
	}
	return nil, err
}

// statsCheck follows the readings of one action.
type statsCheck struct {
	minMemory resource.Quantity
	firstCPU  int64
}

func (c *statsCheck) mismatch(stats *containerStats) string {
	if stats == nil {
		return "the kubelet has none of the container"
	}
	cpu := stats.CPU.UsageCoreNanoSeconds
	memory := stats.Memory.WorkingSetBytes
	c.firstCPU = cmp.Or(c.firstCPU, cpu)
	switch {
	case memory == 0:
		return "the container has no working set"
	case memory < c.minMemory.Value():
		return fmt.Sprintf("expected a working set of %s or more, saw %d KiB", &c.minMemory, memory>>10)
	case cpu <= c.firstCPU:
		return fmt.Sprintf("expected its CPU time to rise, saw it stay at %s", time.Duration(cpu))
	}
	return ""
}

func (a *podActions) stats(ctx context.Context, action model.Action) (model.ActionOutcome, error) {
	check := statsCheck{minMemory: action.Stats.MinMemory}
	return a.poll(ctx, cmp.Or(time.Duration(action.Within), defaultStatsTimeout), func() (outcome model.ActionOutcome, err error) {
		var stats *containerStats
		err = apicall.Retry(ctx, maxTries, kube.IsTransient, func() error {
			ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
			defer cancel()
			summary, err := a.namespace.Client.NodeProxy(ctx, a.pod.Spec.NodeName, "stats/summary")
			if err == nil {
				stats, err = findStats(summary, a.pod.UID, action.Container)
			}
			return err
		})
		if mismatch := check.mismatch(stats); err == nil && mismatch != "" {
			outcome.Mismatch = "stats: " + mismatch
		}
		return outcome, err
	})
}
