package model

import (
	"fmt"
	"strings"
	"time"
)

// BackgroundScenario names the long-lived pods of --background.
const BackgroundScenario = "background"

// Poisson is the Arrivals of a stream whose pods come at random.
const Poisson = "poisson"

// Shape is how a load's pods arrive. It is zero for an even stream on idle nodes.
type Shape struct {
	// QPS is the stream's rate at its start, and RampTo at its end. A load of waves alone has neither.
	QPS      float64 `json:"qps,omitempty"`
	RampTo   float64 `json:"rampTo,omitempty"`
	Arrivals string  `json:"arrivals,omitempty"`
	// Burst is the pods of a wave. With no BurstEvery there is one wave.
	Burst      int      `json:"burst,omitempty"`
	BurstEvery Duration `json:"burstEvery,omitempty"`
	Background int      `json:"background,omitempty"`
}

// IsEven reports whether the slots come at a fixed interval.
func (s Shape) IsEven() bool { return s.RampTo == 0 && s.Arrivals != Poisson && s.Burst == 0 }

// WaveDue is when a wave begins, from the load's start. Waves count from 1.
func (s Shape) WaveDue(wave int) time.Duration {
	return time.Duration(wave-1) * time.Duration(s.BurstEvery)
}

// RateAt is the stream's rate at that share of the load's length.
func (s Shape) RateAt(share float64) float64 {
	if s.RampTo == 0 {
		return s.QPS
	}
	return s.QPS + share*(s.RampTo-s.QPS)
}

func (s Shape) String() string {
	switch {
	case s.QPS == 0:
		return s.WithStream("")
	case s.RampTo > 0:
		return s.WithStream(fmt.Sprintf("a ramp from %.6g to %.6g pods/s", s.QPS, s.RampTo))
	}
	return s.WithStream(fmt.Sprintf("%.6g pods/s", s.QPS))
}

// WithStream describes the shape, with these words for its steady rate.
func (s Shape) WithStream(stream string) string {
	var parts []string
	if stream != "" {
		if s.Arrivals == Poisson {
			stream += " at random"
		}
		parts = append(parts, stream)
	}
	if s.BurstEvery > 0 {
		parts = append(parts, fmt.Sprintf("a wave of %d every %s", s.Burst, s.BurstEvery))
	} else if s.Burst > 0 {
		parts = append(parts, fmt.Sprintf("one wave of %d", s.Burst))
	}
	text := strings.Join(parts, " and ")
	if s.Background > 0 {
		text += fmt.Sprintf(" beside %d background pods", s.Background)
	}
	return text
}

// ControlScenario names the pods of known outcome that are sent beside a template's.
const ControlScenario = "podchurn-control"

// AutoRate is what --qps auto measured. It has no steps in a run that ended during the search.
type AutoRate struct {
	Steps []RateStep `json:"steps,omitempty"`
}

// RateStep is how many pods a second were removed, with a number of them in flight.
type RateStep struct {
	InFlight      int     `json:"inFlight"`
	PodsPerSecond float64 `json:"podsPerSecond"`
}
