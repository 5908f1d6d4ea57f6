package model

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// PodRecord is what a result says of a pod that it singles out. pods.csv.gz has the same of every pod.
type PodRecord struct {
	Name         string              `json:"name"`
	UID          types.UID           `json:"uid"`
	Scenario     string              `json:"scenario,omitempty"`
	RuntimeClass string              `json:"runtimeClass,omitempty"`
	Node         string              `json:"node,omitempty"`
	CreatedAt    time.Time           `json:"createdAt,omitzero"`
	Rules        []string            `json:"rules,omitempty"`
	LatencyMs    map[Latency]float64 `json:"latencyMs"`
}

// Trace is one pod's whole history.
type Trace struct {
	PodRecord
	Timeline []Step `json:"timeline"`
}

// BornAt is when the pod's create was sent, or else when the server says that it was created.
func (p *PodState) BornAt() time.Time { return cmp.Or(p.CreateSentAt, p.CreatedAt).UTC() }

// Record sums up a pod whose state is final.
func (p *PodState) Record() PodRecord {
	r := PodRecord{
		Name:         p.Name,
		UID:          p.UID,
		Scenario:     p.Scenario,
		RuntimeClass: p.RuntimeClass,
		Node:         p.Node,
		CreatedAt:    p.BornAt().Round(time.Millisecond),
		Rules:        p.Rules,
		LatencyMs:    map[Latency]float64{},
	}
	for _, latency := range PodLatencies {
		if took, ok := p.Took.Get(latency); ok {
			r.LatencyMs[latency] = Millis(took)
		}
	}
	return r
}
