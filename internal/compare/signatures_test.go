package compare

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// failingWith is a run of 100 pods, with one raw-signal-exit for each message.
func failingWith(messages ...string) *result.Summary {
	s := runOf{pods: 100, nine: len(messages), median: time.Second}.summary()
	s.Verdict = result.Fail
	for _, message := range messages {
		s.Signatures = append(s.Signatures, stats.Signature{
			Signature: model.Signature{Rule: "raw-signal-exit", Message: message},
			Pods:      1,
			Groups:    []stats.SignatureGroup{{Pods: 1, Violations: 1}},
		})
	}
	return s
}

func TestSignaturesAreNewKnownOrGone(t *testing.T) {
	var got []string
	for _, c := range Signatures(failingWith("old", "lasting"), failingWith("lasting"), failingWith("lasting", "fresh")) {
		got = append(got, fmt.Sprint(c.Message, " ", c.Status, " ", c.Now.Pods, "/", c.Now.Of, " ", c.Regression))
	}
	if want := []string{"fresh new 1/100 true", "lasting known 1/100 false", "old gone 0/200 false"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestNewSignatureOfAnOldRuleIsARegression(t *testing.T) {
	accepted := failingWith("exit 15")
	accepted.Signatures[0].Groups[0].AcceptedBy = stats.AcceptedAsKnown
	ofEarlierRelease := failingWith("exit 9")
	ofEarlierRelease.Signatures = nil
	for _, test := range []struct {
		name       string
		base, next *result.Summary
		want       result.Verdict
	}{
		{name: "the same", base: failingWith("exit 9"), next: failingWith("exit 9"), want: result.Pass},
		{name: "another", base: failingWith("exit 9"), next: failingWith("exit 15"), want: result.Fail},
		{name: "another, in --known", base: failingWith("exit 9"), next: accepted, want: result.Pass},
		{name: "a base with no signatures", base: ofEarlierRelease, next: failingWith("exit 15"), want: result.Pass},
	} {
		if c := compared(t, test.base, test.next); c.Verdict != test.want {
			t.Errorf("%s: %s, since %v", test.name, c.Verdict, c.Reasons)
		}
	}
}

func TestSignatureOfAnotherClassIsNotKnown(t *testing.T) {
	onRunc := failingWith("exit 9")
	onRunc.Environment.Versus = []model.Class{{Name: model.NoRuntimeClass}}
	onRunc.Signatures[0].Groups[0].Class = model.NoRuntimeClass
	if got := Signatures(onRunc, failingWith("exit 9")); len(got) != 1 || got[0].Status != stats.NewSignature {
		t.Errorf("%+v", got)
	}
}
