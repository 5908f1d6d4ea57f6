package result

import (
	"regexp"
	"slices"
	"strconv"

	"podchurn/internal/model"
)

// The texts in this file are those that earlier releases wrote. They do not follow today's messages.

const (
	legacyCreateStep = "create sent"
	legacyDeleteStep = "delete sent"
)

var (
	legacyExitRules  = []string{"false-success", "raw-signal-exit", "unexpected-exit"}
	legacyExitDetail = regexp.MustCompile(`^(?:its sandbox died, and )?it (?:reported exit code|ended with exit) (\d+)\b`)
)

// migrateFinding fills in the fields that an earlier release stored only as text.
func migrateFinding(finding *model.Finding) {
	if finding.ExitCode == nil {
		finding.ExitCode = legacyExitCode(finding)
	}
	if finding.Plan.Scenario == "" && hasLegacyCreate(finding) {
		finding.Plan = legacyPlan(finding)
	}
}

func legacyExitCode(finding *model.Finding) *int32 {
	match := legacyExitDetail.FindStringSubmatch(finding.Detail)
	if match == nil || !slices.Contains(legacyExitRules, finding.Rule) {
		return nil
	}
	code, err := strconv.ParseInt(match[1], 10, 32)
	if err != nil {
		return nil
	}
	return new(int32(code))
}

// hasLegacyCreate reports whether podchurn created the pod. Later releases store a plan for every such pod.
func hasLegacyCreate(finding *model.Finding) bool {
	return finding.Scenario != "" && len(finding.Timeline) > 0 && finding.Timeline[0].What == legacyCreateStep
}

// legacyPlan repeats the delete's timing if the delete preceded the finding, and otherwise lets the pod settle.
func legacyPlan(finding *model.Finding) model.Plan {
	plan := model.Plan{Scenario: finding.Scenario, Delete: model.DeletePlan{After: model.AfterSettled}}
	for _, step := range finding.Timeline {
		if step.What == legacyDeleteStep {
			plan.Delete = model.DeletePlan{After: model.AfterCreate, Delay: model.Duration(model.Seconds(step.Seconds))}
			break
		}
		if step.Offending {
			break
		}
	}
	return plan
}
