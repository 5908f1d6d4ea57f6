package capacity

// MinQPS is the lowest rate that is tried.
const MinQPS = 0.05

// Rate is the outcome of a search for the highest rate.
type Rate struct {
	// MaxSustainedQPS is nil where no rate was sustained: that is not a capacity of zero.
	MaxSustainedQPS *float64 `json:"maxSustainedQps"`
	PerNodeQPS      *float64 `json:"perNodeQps"`
	// UpToQPS, where set, makes the answer a range.
	UpToQPS float64 `json:"upToQps,omitempty"`
	Outcome
}

// FirstQPS is where a search begins.
func FirstQPS(nodes int, maxQPS float64) float64 { return min(0.5*float64(max(nodes, 1)), maxQPS) }

// SearchRate tries idle nodes, and then finds the highest rate that they sustain.
func SearchRate(first, maxQPS float64, try Try, say func(string)) Rate {
	switch idle, ok := try(Idle, 0); {
	case !ok:
		return Rate{Outcome: unfinished}
	case idle.LimitedBy == LimitViolation || idle.LimitedBy == LimitUnknown:
		return Rate{Outcome: Outcome{LimitedBy: idle.LimitedBy, Reason: "even on idle nodes: " + idle.Reason}}
	case !idle.Sustained:
		return Rate{Outcome: Outcome{LimitedBy: LimitIdle, Reason: "an idle node already misses a threshold: " + idle.Reason}}
	}
	s := search{first: first, least: MinQPS, most: maxQPS, atMost: Outcome{LimitedBy: LimitMaxQPS, Reason: "nothing gave out up to --max-qps"}, try: try, say: say}
	rate := Rate{Outcome: s.run()}
	if rate.Best != nil {
		rate.MaxSustainedQPS, rate.UpToQPS = &rate.Best.QPS, rate.upTo
	}
	return rate
}
