package run

import (
	"cmp"
	"fmt"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// This file applies the rules that judge a whole run. Each adds to the summary and returns its findings.

func judgeDrift(summary *result.Summary, tally *stats.Tally, after time.Duration) []model.Finding {
	load := time.Duration(summary.Rate.LoadSeconds * float64(time.Second))
	// Under a full cap, latency measures the queue.
	if summary.Kind != model.Churn || load < after-tickInterval || summary.Pods.HeldBack > 0 {
		return nil
	}
	summary.Drift = tally.Drifts(load)
	var findings []model.Finding
	for _, d := range summary.Drift {
		detail := ""
		if d.Rose {
			detail = fmt.Sprintf("the median %s latency rose from %.2fs early in the run to %.2fs at its end, on %s",
				d.Latency, d.EarlyMs/1000, d.LateMs/1000, cmp.Or(d.Node, "all nodes together"))
		}
		findings = countCase(summary, findings, model.Finding{Rule: verify.LatencyDrift, Severity: model.Violation, Node: d.Node, Detail: detail})
	}
	return findings
}

func judgeLeaks(summary *result.Summary, checks []model.NodeCheck) []model.Finding {
	summary.NodeChecks = checks
	var findings []model.Finding
	for i := range checks {
		check := &checks[i]
		if check.NotChecked != "" {
			summary.Notes = append(summary.Notes, fmt.Sprintf("node %s is not checked for leaks: %s", check.Node, check.NotChecked))
			continue
		}
		detail, severity := check.Leak()
		findings = countCase(summary, findings, model.Finding{Rule: verify.NodeLeak, Severity: severity, Node: check.Node, Detail: detail})
	}
	return findings
}

// countCase counts one chance to trip a rule. It was tripped if the finding has a detail.
func countCase(summary *result.Summary, findings []model.Finding, finding model.Finding) []model.Finding {
	anomaly := stats.Anomaly{Rate: stats.Rate{Of: 1}}
	if finding.Detail != "" {
		finding.Time, finding.Simulated = summary.EndedAt, summary.Simulated
		anomaly.Pods, anomaly.FirstAt = 1, finding.Time
		if finding.Severity == model.Violation {
			anomaly.Violations = 1
		}
		if len(findings) < verify.EvidencePerRule {
			findings = append(findings, finding)
		}
	}
	summary.AddRule(finding.Rule, anomaly)
	return findings
}
