package verdict

import (
	"strings"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

const (
	noEOF       = "exec: no end of input"
	portRefused = `portForward: failed to connect to localhost:N inside namespace "<id>": connection refused`
	refused     = `exec: expected exit code 0, saw 1 and the output "dd: out of memory\n"`
	dropsDead   = "exec: expected exit code 0, saw 137"
)

// failingCheck has check-failed on 10 of the 100 pods of one scenario, beside 900 clean pods of another.
func failingCheck(class, scenario, message string) *result.Summary {
	s := healthyRun()
	s.Environment.RuntimeClass = class
	s.Scenario("kill").Exposed["check-failed"] = 900
	s.Scenario(scenario).Exposed["check-failed"] = 100
	s.Scenario(scenario).Tripped["check-failed"] = 10
	s.Coverage["check-failed"] = map[string]model.Coverage{class: {Exposed: 1000, Clean: 990, Tripped: 10}}
	s.AddRule("check-failed", stats.Anomaly{Rate: stats.RateOf(10, 1000), Violations: 10})
	s.Signatures = []stats.Signature{{
		Signature: model.Signature{Rule: "check-failed", Stage: model.FoundRunning, Message: message},
		Pods:      10,
		Groups:    []stats.SignatureGroup{{Scenario: scenario, Class: class, Pods: 10, Violations: 10}},
	}}
	return s
}

func TestKnownEntryAcceptsOnlyWhatItNames(t *testing.T) {
	for _, test := range []struct {
		name     string
		entry    model.KnownIssue
		accepted bool
		note     string
	}{
		{name: "the rule", accepted: true},
		{name: "everything", entry: model.KnownIssue{Scenario: "exec", Class: "kata", Message: "no end"}, accepted: true},
		{name: "another scenario", entry: model.KnownIssue{Scenario: "kill"}},
		{name: "another class", entry: model.KnownIssue{Class: "kata-clh"}},
		{name: "another message", entry: model.KnownIssue{Message: "no output"}},
		{name: "a part of a word", entry: model.KnownIssue{Message: "no end of in"}},
		{name: "its signature", entry: model.KnownIssue{Signature: noEOF}, accepted: true},
		{name: "a shorter signature", entry: model.KnownIssue{Signature: "exec: no end"}},
		{name: "at its rate", entry: model.KnownIssue{Rate: new(0.01)}, accepted: true},
		{name: "over its rate", entry: model.KnownIssue{Rate: new(0.009)}, note: "10 of 1000 is over the known rate of 0.9%"},
		{name: "other scenarios dilute no rate", entry: model.KnownIssue{Scenario: "exec", Rate: new(0.05)}, note: "10 of 100 is over"},
		{name: "past its date", entry: model.KnownIssue{Until: "2026-01-31", Expired: true}, note: "ended on 2026-01-31"},
	} {
		s := failingCheck("kata", "exec", noEOF)
		test.entry.Rule = "check-failed"
		s.Settings.Known = []model.KnownIssue{test.entry}
		Decide(s)
		signature := s.Signatures[0]
		want := Of(!test.accepted, false)
		isKnown := signature.Status == stats.KnownSignature
		ofScenario := map[bool]result.Verdict{true: result.Known, false: result.Fail}[test.accepted]
		if s.Verdict != want || s.Scenarios["exec"].Verdict != ofScenario || isKnown != test.accepted || !strings.Contains(signature.Note, test.note) {
			t.Errorf("%s: %s, since %v; %+v", test.name, s.Verdict, s.Reasons, signature)
		}
	}
}

func TestEntryIsGoneOnlyWhereItWasLookedFor(t *testing.T) {
	s := failingCheck("kata", "exec", noEOF)
	s.Settings.Known = []model.KnownIssue{
		{Rule: "check-failed", Message: noEOF},
		{Rule: "check-failed", Scenario: "kill"},
		{Rule: "check-failed", Scenario: "not-run"},
		{Rule: "check-failed", Class: "kata-clh"},
		{Rule: "node-leak"},
	}
	// Deciding again must not add it twice.
	Decide(s)
	Decide(s)
	if len(s.Signatures) != 2 || s.Signatures[1].Status != stats.GoneSignature || s.Signatures[1].Bound.Of != 900 {
		t.Errorf("%+v", s.Signatures)
	}
}

func TestUnsupportedNeedsThatRuntimeAndThatFailure(t *testing.T) {
	for _, test := range []struct {
		class, scenario, message string
		sandbox                  model.Sandbox
		want                     result.Verdict
	}{
		{class: "kata-qemu", scenario: "port-forward", message: portRefused, want: result.Unsupported},
		{class: "kata-qemu-runtime-rs", scenario: "port-forward", message: portRefused, want: result.Unsupported},
		{class: "kata-qemu-runtime-rs", scenario: "resize", message: dropsDead, want: result.Unsupported},
		{class: "kata-dragonball", scenario: "resize", message: refused, want: result.Unsupported},
		{class: "kata-qemu", scenario: "resize", message: dropsDead, want: result.Fail},
		{class: "kata-qemu-runtime-rs", scenario: "resize", message: noEOF, want: result.Fail},
		{class: "kata-qemu-runtime-rs", scenario: "exec", message: dropsDead, want: result.Fail},
		{class: "gvisor", scenario: "port-forward", message: portRefused, want: result.Fail},
		{class: "kata-qemu", scenario: "port-forward", message: portRefused, sandbox: model.OnHost, want: result.Fail},
	} {
		s := failingCheck(test.class, test.scenario, test.message)
		s.Sandbox = test.sandbox
		Decide(s)
		if got := s.Scenarios[test.scenario].Verdict; got != test.want || s.Verdict != Of(test.want == result.Fail, false) {
			t.Errorf("%+v: the scenario is %s, and the run %s", test, got, s.Verdict)
		}
	}
}

func TestRateOfALeakCountsEachPodOnce(t *testing.T) {
	// With 10 leaking pods the two signatures are of the same pods, and with 20 of different ones.
	for leaking, want := range map[int]result.Verdict{10: result.Pass, 20: result.Fail} {
		s := healthyRun()
		s.Settings.Known = []model.KnownIssue{{Rule: "node-leak", Rate: new(0.01)}}
		s.Coverage["node-leak"] = map[string]model.Coverage{"kata": {Exposed: 1000, Clean: 1000 - leaking, Tripped: leaking}}
		s.AddRule("node-leak", stats.Anomaly{Rate: stats.RateOf(1, 1), Violations: 1})
		for _, message := range []string{"mount", "hypervisor"} {
			s.Signatures = append(s.Signatures, stats.Signature{
				Signature: model.Signature{Rule: "node-leak", Message: message},
				Pods:      10,
				Groups:    []stats.SignatureGroup{{Class: "kata", Pods: 10, Violations: 10}},
			})
		}
		if Decide(s); s.Verdict != want {
			t.Errorf("%d leaking pods: %s", leaking, s.Verdict)
		}
	}
}
