package known

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

var today = time.Date(2027, 3, 31, 23, 59, 0, 0, time.UTC)

func readText(t *testing.T, text string) ([]model.KnownIssue, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "known.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path, today)
}

func TestSampleOfVersion1Opens(t *testing.T) {
	got, err := Read("testdata/v1.yaml", today)
	want := []model.KnownIssue{
		{Rule: "node-leak", Signature: "socket /run/containerd/s/<id>"},
		{Rule: "raw-signal-exit", Until: "2027-03-31", Link: "https://github.com/kata-containers/kata-containers/issues/9776"},
		{Rule: "check-failed", Scenario: "exec-stdin", Class: "kata-qemu", Message: "expected N numbered lines, saw N", Rate: new(0.75)},
		{Rule: "unexpected-exit", Message: "255", Rate: new(0.02), Until: "2027-03-30", Expired: true},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestPastedSignatureMatches(t *testing.T) {
	got, err := readText(t, "known: [{rule: check-failed, signature: 'exit\u00a09'}]")
	if err != nil || got[0].Signature != "exit 9" {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestBadFileNamesThePlaceAndTheWayOut(t *testing.T) {
	for text, want := range map[string]string{
		"- rule: node-leak":        "under the key known",
		"knwon: []":                "the keys are version and known",
		"version: 2":               "upgrade podchurn",
		"known: node-leak":         "expected a list",
		"known:\n- scenario: kill": "each entry needs one",
		"known:\n- rule: node-leak\n- rule: node-leek":   `3:3: known[1]: no rule is called "node-leek" (did you mean "node-leak"?)`,
		"known:\n- {rule: node-leak, mesage: a}":         `did you mean "message"`,
		"known:\n- {rule: node-leak, rate: 5}":           "from 0% to 100%",
		"known:\n- {rule: node-leak, until: 31/03/2027}": "write it as 2027-03-31",
		"known:\n- {rule: node-leak, scenario: [a, b]}":  "a single value",
		"known:\n- {rule: node-leak, message: ''}":       "remove the key",
		"known:\n- rule: node-leak\n  message: # of it":  "in quotes",
	} {
		if _, err := readText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestFileWithNoEntriesAcceptsNothing(t *testing.T) {
	for _, text := range []string{"", "# none yet\n", "version: 1\nknown:\n"} {
		if issues, err := readText(t, text); len(issues) > 0 || err != nil {
			t.Errorf("%q: %v, %v", text, issues, err)
		}
	}
}

func TestProposalReadsBackAsText(t *testing.T) {
	const hostile = "a: [b] #c \x1b \"d\" 'e' *f --- - rule: node-leak"
	earlier := model.KnownIssue{Rule: "node-leak", Rate: new(0.007), Until: "2030-01-01", Link: "https://example.com/#1"}
	s := &result.Summary{Kind: model.Check, Settings: model.Settings{Known: []model.KnownIssue{earlier}}}
	s.Signatures = []stats.Signature{{
		Signature: model.Signature{Rule: "check-failed", Message: hostile},
		Pods:      2,
		Groups: []stats.SignatureGroup{
			{Scenario: "no", Class: "1", Pods: 1, Violations: 1},
			{Scenario: "accepted", Class: "1", Pods: 1, Violations: 1, AcceptedBy: stats.AcceptedAsUnsupported},
		},
	}}
	text, err := Propose(s)
	if err != nil {
		t.Fatal(err)
	}
	got, err := readText(t, string(text))
	want := []model.KnownIssue{earlier, {Rule: "check-failed", Scenario: "no", Class: "1", Signature: hostile}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s\n%s", err, diff, text)
	}
}
