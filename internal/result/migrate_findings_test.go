package result

import (
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"podchurn/internal/model"
)

func TestVersion1FindingsAreMigrated(t *testing.T) {
	finding := must(LoadFindings(stored))[0]
	want := model.Plan{Scenario: "kill", Delete: model.DeletePlan{After: model.AfterCreate, Delay: model.Duration(671 * time.Millisecond)}}
	if finding.Plan != want || ptr.Deref(finding.ExitCode, -1) != 9 {
		t.Errorf("%+v", finding)
	}
}

func TestExitCodeMigration(t *testing.T) {
	const none = -1
	for _, test := range []struct {
		finding model.Finding
		want    int32
	}{
		{finding: model.Finding{Rule: "false-success", Detail: "it reported exit code 0, which it cannot give"}, want: 0},
		{finding: model.Finding{Rule: "false-success", Detail: "the pod Succeeded, though the container cannot exit 0"}, want: none},
		{finding: model.Finding{Rule: "unexpected-exit", Detail: "it ended with exit 255 (Unknown): exit 3"}, want: 255},
		{finding: model.Finding{Rule: "unexpected-exit", Detail: "its sandbox died, and it ended with exit 137 (Error)"}, want: 137},
		{finding: model.Finding{Rule: "unexpected-exit", Detail: "it ended with exit 1", ExitCode: new(int32(2))}, want: 2},
		{finding: model.Finding{Rule: "unexpected-exit", Detail: "it ended with exit 99999999999"}, want: none},
		{finding: model.Finding{Rule: "check-failed", Detail: "it ended with exit 1"}, want: none},
	} {
		migrateFinding(&test.finding)
		if got := ptr.Deref(test.finding.ExitCode, none); got != test.want {
			t.Errorf("%s: got %d, want %d", test.finding.Detail, got, test.want)
		}
	}
}

func TestPlanMigration(t *testing.T) {
	created := model.Step{What: "create sent"}
	deleted := model.Step{What: "delete sent", Seconds: 2}
	settled := model.Plan{Scenario: "kill", Delete: model.DeletePlan{After: model.AfterSettled}}
	for name, test := range map[string]struct {
		timeline   []model.Step
		plan, want model.Plan
	}{
		"deleted after the finding": {timeline: []model.Step{created, {Offending: true}, deleted}, want: settled},
		"has a plan":                {timeline: []model.Step{created, deleted}, plan: settled, want: settled},
		"its create was not seen":   {timeline: []model.Step{deleted}},
	} {
		finding := model.Finding{Scenario: "kill", Plan: test.plan, Timeline: test.timeline}
		migrateFinding(&finding)
		if finding.Plan != test.want {
			t.Errorf("%s: got %+v, want %+v", name, finding.Plan, test.want)
		}
	}
}
