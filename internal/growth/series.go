// Package growth tells a resource that leaks from one that is steady, noisy, or levelling off.
package growth

import (
	"cmp"
	"slices"

	"podchurn/internal/model"
)

const maxPoints = 128

// Series is the floor of a gauge over time: each point is the lowest of some samples in a row. That leaves out what comes
// and goes, such as an exec's descriptors and the garbage between two collections. Its size is bounded.
type Series struct {
	points []model.GaugePoint
	// samples counts them all. Each point stands for 1<<halvings of them.
	samples, halvings int
}

// Add takes a sample. They must come in order of time.
func (s *Series) Add(seconds, value float64) {
	point := model.GaugePoint{Seconds: seconds, Value: value}
	beginsPoint := s.samples%(1<<s.halvings) == 0
	s.samples++
	if !beginsPoint {
		last := &s.points[len(s.points)-1]
		*last = lowest(*last, point)
		return
	}
	if len(s.points) == maxPoints {
		for i := range maxPoints / 2 {
			s.points[i] = lowest(s.points[2*i], s.points[2*i+1])
		}
		s.points = s.points[:maxPoints/2]
		s.halvings++
	}
	s.points = append(s.points, point)
}

// Points returns a copy.
func (s *Series) Points() []model.GaugePoint { return slices.Clone(s.points) }

// lowest takes the earliest of equals.
func lowest(points ...model.GaugePoint) model.GaugePoint {
	return slices.MinFunc(points, func(a, b model.GaugePoint) int { return cmp.Compare(a.Value, b.Value) })
}

func (s *Series) between(from, until float64) []model.GaugePoint {
	return slices.DeleteFunc(s.Points(), func(p model.GaugePoint) bool { return p.Seconds < from || p.Seconds > until })
}

// floorBetween is zero for a period with no point.
func (s *Series) floorBetween(from, until float64) float64 {
	if inside := s.between(from, until); len(inside) > 0 {
		return lowest(inside...).Value
	}
	return 0
}

// slope is from the first point to the last.
func slope(points []model.GaugePoint) float64 {
	first := points[0]
	last := points[len(points)-1]
	if last.Seconds == first.Seconds {
		return 0
	}
	return (last.Value - first.Value) / (last.Seconds - first.Seconds)
}
