// Package leak reads nodes through the kubelet, and finds what a run left behind on them.
package leak

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// Proxy fetches a path from a node's kubelet.
type Proxy interface {
	NodeProxy(ctx context.Context, node, path string) ([]byte, error)
}

// Read reads a node's sandbox, pod, process and memory counts from its kubelet.
func Read(ctx context.Context, proxy Proxy, node string) (model.NodeReading, error) {
	var r model.NodeReading
	if err := readMetrics(ctx, &r, proxy, node); err != nil {
		return r, err
	}
	var list struct {
		Items []struct {
			Status struct{ Phase corev1.PodPhase }
		}
	}
	if err := fetchJSON(ctx, proxy, node, "pods", &list); err != nil {
		return r, err
	}
	for _, item := range list.Items {
		if !model.IsTerminal(item.Status.Phase) {
			r.Pods++
		}
	}
	var summary struct {
		Node struct {
			Memory struct{ WorkingSetBytes int64 }
			Rlimit struct{ Curproc int64 }
		}
	}
	// The summary is optional.
	if err := fetchJSON(ctx, proxy, node, "stats/summary", &summary); err == nil {
		r.Processes = summary.Node.Rlimit.Curproc
		r.MemoryBytes = summary.Node.Memory.WorkingSetBytes
	}
	return r, nil
}

func fetchJSON[T any](ctx context.Context, proxy Proxy, node, path string, into *T) error {
	data, err := proxy.NodeProxy(ctx, node, path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func readMetrics(ctx context.Context, r *model.NodeReading, proxy Proxy, node string) error {
	data, err := proxy.NodeProxy(ctx, node, "metrics")
	if err != nil {
		return err
	}
	parser := expfmt.NewTextParser(prommodel.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("the kubelet's metrics do not parse: %w", err)
	}
	running := families["kubelet_running_pods"].GetMetric()
	if len(running) == 0 {
		return errors.New("the kubelet has no metric kubelet_running_pods")
	}
	r.Sandboxes = int(running[0].GetGauge().GetValue())
	for _, metric := range families["kubelet_runtime_operations_errors_total"].GetMetric() {
		r.RuntimeErrors += int64(metric.GetCounter().GetValue())
	}
	return nil
}
