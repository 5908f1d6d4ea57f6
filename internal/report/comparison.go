package report

import (
	"cmp"
	"fmt"

	"podchurn/internal/result"
)

// OfComparison reports how two runs differ.
func OfComparison(c *result.Comparison) *Document {
	d := &Document{Title: "podchurn compare", Verdict: c.Verdict, Reasons: c.Reasons, Notes: c.Notes}
	d.Headline = fmt.Sprintf("%s (%s) against the base %s (%s)", cmp.Or(c.New.RunID, "new"), c.New.Verdict, c.Base.RunID, c.Base.Verdict)
	if c.Simulated {
		d.Headline += "; SIMULATED"
	}
	facts := &Table{Head: []string{"what", "base", "new"}}
	for _, difference := range c.Differences {
		facts.add(difference.What, cmp.Or(clip(difference.Base), "-"), cmp.Or(clip(difference.New), "-"))
	}
	rates := &Table{Head: []string{"rule", "base", "new", "p", "change"}}
	for _, r := range c.Anomalies {
		rates.add(r.Title(), rateText(r.Base), rateText(r.New), pText(r.P), rateChangeText(&r))
	}
	latencies := &Table{Head: []string{"latency", "base", "new", "samples", "p", "change"}}
	for _, l := range c.Latencies {
		latencies.add(fmt.Sprintf("%s p%g", l.Latency, l.Percentile), millis(l.BaseMs), millis(l.NewMs),
			count(l.BaseCount)+" / "+count(l.NewCount), pText(l.P), latencyChangeText(&l))
	}
	criteria := Section{Title: "What counts as a regression"}
	criteria.addText("A failure with a rule or a signature that the base lacks, "+
		"a violation's rate up by over %s with p < %g, or a percentile up by over %[1]s and %[3]s with p < %[4]g.",
		result.GivenPercent(c.Sizes.Relative), result.RateAlpha, c.Sizes.Latency, result.LatencyAlpha)
	d.add(Section{Title: "What differs", Table: facts})
	d.add(Section{Title: "Anomalies", Table: rates}, signatureChangesSection(c.Signatures, "base", "new"))
	d.add(Section{Title: "Latency", Table: latencies}, criteria)
	return d
}

func rateChangeText(r *result.RateChange) string {
	text := string(r.Severity) + ", " + significanceText(r.Significance)
	switch {
	case !r.Regression && (r.Base.Of == 0 || r.New.Of == 0):
		return "not checked in both runs"
	case r.Base.Pods+r.New.Pods == 0:
		return "none"
	case r.Base.Pods == 0:
		return "new " + text
	case r.New.Pods == 0:
		return "gone " + text
	}
	return "changed " + text
}

func latencyChangeText(l *result.LatencyChange) string {
	change := signedMillis(l.NewMs - l.BaseMs)
	if l.BaseMs >= 0.01 {
		change = fmt.Sprintf("%+.0f%%", 100*(l.NewMs-l.BaseMs)/l.BaseMs)
	}
	if l.Needed > 0 {
		return change + ", too few samples: it needs " + count(l.Needed) + " per run"
	}
	return change + ", " + significanceText(l.Significance)
}

func pText(p float64) string {
	if p < 0.0001 {
		return "<0.0001"
	}
	return fmt.Sprintf("%.2g", p)
}

func significanceText(c result.Significance) string {
	switch {
	case c.Regression:
		return "REGRESSION"
	case c.Significant:
		return "beyond noise"
	default:
		return "within noise"
	}
}
