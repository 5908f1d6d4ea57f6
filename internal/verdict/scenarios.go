package verdict

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

func decideScenarios(s *result.Summary) {
	for _, share := range s.Settings.Mix {
		s.Scenario(share.Scenario)
	}
	for name := range s.SkippedScenarios {
		s.Scenario(name)
	}
	for name, scenario := range s.Scenarios {
		scenario.Verdict, scenario.Reason = decideScenario(s, name)
	}
}

func decideScenario(s *result.Summary, name string) (verdict result.Verdict, reason string) {
	scenario := s.Scenarios[name]
	var failed, known []string
	unsupported := ""
	for _, rule := range verify.ByLikelyCause(maps.Keys(scenario.Tripped)) {
		signatures := s.SignaturesOf(rule)
		// A result of an earlier release has no signatures.
		fails := len(signatures) == 0
		for _, signature := range signatures {
			for _, group := range signature.Groups {
				if cmp.Or(group.Scenario, stats.NoScenario) != name || group.Violations == 0 {
					continue
				}
				fails = fails || group.Fails()
				if group.AcceptedBy == stats.AcceptedAsKnown {
					known = append(known, rule)
				}
				if group.AcceptedBy == stats.AcceptedAsUnsupported {
					unsupported = limitationOf(&s.Environment, s.Sandbox, signature.Signature, group).Reason
				}
			}
		}
		if fails && s.Fails(rule) {
			failed = append(failed, rule)
		}
	}
	switch {
	case len(failed) > 0:
		return result.Fail, strings.Join(failed, ", ")
	case unsupported != "":
		return result.Unsupported, unsupported
	case len(known) > 0:
		return result.Known, strings.Join(slices.Compact(known), ", ")
	case scenario.Decided > 0, s.RunKind() == model.Verify:
		return result.Pass, ""
	default:
		return result.Skipped, cmp.Or(s.SkippedScenarios[name], "no pod of it came far enough to decide it")
	}
}
