package stats

// HasSamplesFor reports whether there are enough samples for a percentile of 50, 90 or 99.
// With fewer, it is little more than the slowest of them.
func HasSamplesFor(percentile int, samples int64) bool {
	return samples >= map[int]int64{50: 3, 90: 30, 99: 300}[percentile]
}

// At is the percentile 50, 90 or 99, in milliseconds.
func (l Latency) At(percentile int) float64 {
	return map[int]float64{50: l.P50Ms, 90: l.P90Ms, 99: l.P99Ms}[percentile]
}
