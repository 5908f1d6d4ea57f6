package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// This file reads the coverage ledger.

func isOverBound(unchecked, of int) bool { return float64(unchecked) > verify.MaxUnchecked*float64(of) }

// IsGap reports whether a pass needs the rule, and too many of a class's pods were excused or unobserved under it.
func IsGap(rule *verify.Rule, c model.Coverage) bool {
	return rule.Bounded && isOverBound(c.Unchecked(), c.Exposed-c.Exempt)
}

// CoverageGaps says where too many pods were excused or unobserved for a pass. Each class stands by itself.
func CoverageGaps(s *result.Summary) []string {
	gaps := gapsOverAllRules(s)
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

// gapsOverAllRules bounds the pods that were lost to any rule, since such a pod may never come to be exposed to one.
func gapsOverAllRules(s *result.Summary) (gaps []string) {
	pods := s.Pods.Churned()
	bound := 100 * verify.MaxUnchecked
	if isOverBound(s.Pods.PartlyObserved, pods) {
		gaps = append(gaps, fmt.Sprintf("%d of %d pods were only partly observed, because the watch had gaps", s.Pods.PartlyObserved, pods))
	}
	if isOverBound(s.Pods.Excused, pods) {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Excuses)), func(name string) bool { return !s.Excuses[name].Bounded })
		gaps = append(gaps, fmt.Sprintf("%d of %d pods were excused (%s), which is over %g%%", s.Pods.Excused, pods, strings.Join(names, ", "), bound))
	}
	if lost := podsTripping(trippedByRule(s), losesExit); isOverBound(lost, pods) {
		gaps = append(gaps, fmt.Sprintf("%d of %d pods lost a container's exit, which is over %g%%", lost, pods, bound))
	}
	return gaps
}

// worstRate is the rate that --allow is held against: that of the class where the rule fires most, so that
// a healthy class cannot dilute it.
func worstRate(s *result.Summary, rule string) (worst stats.Rate, class string) {
	worst = s.Anomalies[rule].Rate
	if verify.UnitOf(rule) != verify.Pods {
		return worst, ""
	}
	for _, name := range slices.Sorted(maps.Keys(s.Coverage[rule])) {
		c := s.Coverage[rule][name]
		if rate := stats.RateOf(c.Tripped, c.Checked()); rate.Rate > worst.Rate {
			worst, class = rate, name
		}
	}
	return worst, class
}

// notChecked says why each rule that was checked on nothing was not.
func notChecked(s *result.Summary) map[string]string {
	reasons := map[string]string{}
	for _, rule := range verify.Rules {
		_, isRuledOut := s.RuledOut[rule.Name]
		if isRuledOut || s.Anomalies[rule.Name] != nil {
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
		reasons["unexpected-exit behind a probe"] = fmt.Sprintf(
			"%d pods had a container killed that has a probe, and it needs Events to say why", unchecked.Pods)
	}
	return reasons
}

// HostKernel names the Kata classes whose pods did not run in a VM, in a run that needed them to.
func HostKernel(s *result.Summary) []string {
	if !s.Settings.RequireVM {
		return nil
	}
	return ClassesOnHost(&s.Environment, s.Sandbox)
}

// ClassesOnHost has a reason for each Kata class whose canary ran on its node's kernel. sandbox is that of the class under test.
func ClassesOnHost(env *model.Environment, sandbox model.Sandbox) (reasons []string) {
	for _, class := range env.Classes() {
		if class.IsKata() && cmp.Or(class.Sandbox, sandbox) == model.OnHost {
			reasons = append(reasons, "the pods of the RuntimeClass "+class.Name+" ran on the node's own kernel, so no VM was tested; "+
				"correct its handler, or pass --allow-host-kernel")
		}
	}
	return reasons
}
