package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/verify"
)

func isOverBound(unchecked, of int) bool { return float64(unchecked) > verify.MaxUnchecked*float64(of) }

// IsGap reports whether a pass needs the rule, and too many of a class's pods were excused or unobserved under it.
func IsGap(rule *verify.Rule, c model.Coverage) bool {
	return rule.Bounded && isOverBound(c.Unchecked(), c.Exposed-c.Exempt)
}

// CoverageGaps says where too many pods were excused or unobserved for a pass. The bound holds for each class separately.
func CoverageGaps(s *result.Summary) []string {
	gaps := runWideGaps(s)
	for _, rule := range verify.Rules {
		byClass := s.Coverage[rule.Name]
		for _, class := range slices.Sorted(maps.Keys(byClass)) {
			if IsGap(rule, byClass[class]) {
				gaps = append(gaps, describeGap(s, rule, class))
			}
		}
	}
	return gaps
}

// PodsWereChecked reports whether a run's clean pods can be trusted, whatever rate it reached.
func PodsWereChecked(s *result.Summary) bool {
	return len(s.RunErrors)+len(s.Problems)+len(CoverageGaps(s))+len(HostKernel(s)) == 0
}

func describeGap(s *result.Summary, rule *verify.Rule, class string) string {
	c := s.Coverage[rule.Name][class]
	var parts []string
	if excused := c.Excused - c.Exempt; excused > 0 {
		parts = append(parts, fmt.Sprintf("%d excused", excused))
	}
	if c.Unobserved > 0 {
		parts = append(parts, fmt.Sprintf("%d unobserved", c.Unobserved))
	}
	return fmt.Sprintf("%s was not checked on %d of %d %s of the class %s (%s), which is over %g%%",
		rule.Name, c.Unchecked(), c.Exposed-c.Exempt, LedgerUnit(s, rule), class, strings.Join(parts, ", "), 100*verify.MaxUnchecked)
}

// LedgerUnit is what a rule's row of the ledger counts. Node agents follow the leak rules pod by pod.
func LedgerUnit(s *result.Summary, rule *verify.Rule) string {
	if rule.ReadsAgents && len(s.NodeAgents) > 0 {
		return verify.Pods
	}
	return rule.Unit
}

// runWideGaps bounds the unchecked pods over all rules together: such a pod may end before it enters any one rule's row.
func runWideGaps(s *result.Summary) (gaps []string) {
	pods := s.Pods.Churned()
	bound := 100 * verify.MaxUnchecked
	if isOverBound(s.Pods.PartlyObserved, pods) {
		gaps = append(gaps, fmt.Sprintf("%d of %d pods were only partly observed, because the watch had gaps", s.Pods.PartlyObserved, pods))
	}
	if isOverBound(s.Pods.Excused, pods) {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Excuses)), func(name string) bool { return !s.Excuses[name].Bounded })
		explanations := strings.Join(names, ", ")
		gaps = append(gaps, fmt.Sprintf("%d of %d pods were excused (%s), which is over %g%%", s.Pods.Excused, pods, explanations, bound))
	}
	if lost := podsTripping(trippedByRule(s), losesExit); isOverBound(lost, pods) {
		gaps = append(gaps, fmt.Sprintf("%d of %d pods lost a container's exit, which is over %g%%", lost, pods, bound))
	}
	return gaps
}

// probedExitsKey is the one key of Summary.NotChecked that is not the name of a rule.
const probedExitsKey = "unexpected-exit behind a probe"

// notChecked gives the reason for each rule that was checked on no pod or node.
func notChecked(s *result.Summary) map[string]string {
	reasons := map[string]string{}
	for _, rule := range verify.Rules {
		_, isRuledOut := s.RuledOut[rule.Name]
		isCheckedWithNoRate := !s.HasRates() && s.Coverage.Total(rule.Name).Checked() > 0
		if isRuledOut || isCheckedWithNoRate || s.Anomalies[rule.Name] != nil {
			continue
		}
		reasons[rule.Name] = "it needs " + rule.Needs
		if total := s.Coverage.Total(rule.Name); total.Exposed > 0 {
			reasons[rule.Name] = fmt.Sprintf("of %d %s, %d were excused and %d unobserved",
				total.Exposed, LedgerUnit(s, rule), total.Excused, total.Unobserved)
		}
		if why := uncheckedNodes(s); rule.ReadsAgents && why != nil {
			reasons[rule.Name] = why[0]
		}
	}
	if unchecked, ok := s.Excuses[verify.EventsNotWatched]; ok {
		reasons[probedExitsKey] = fmt.Sprintf(
			"%d pods had a container killed that has a probe, and it needs Events to say why", unchecked.Pods)
	}
	return reasons
}
