package model

import (
	"strings"
	"unicode"
)

// Signature is what the findings of one defect have in common, from pod to pod and from run to run.
type Signature struct {
	Rule string `json:"rule"`
	// Stage is empty for a finding about a node or the whole run.
	Stage FindingStage `json:"stage,omitempty"`
	// Message is the finding's, without ids, times or a backtrace.
	Message string `json:"message"`
}

// OverflowMessage stands for all the messages of a rule that has too many.
const OverflowMessage = "(further messages)"

// FindingStage is the part of its pod's life in which a finding showed.
type FindingStage string

// The stages.
const (
	FoundStarting FindingStage = "starting"
	FoundRunning  FindingStage = "running"
	FoundStopping FindingStage = "stopping"
	FoundGone     FindingStage = "gone"
)

// KnownIssue is one entry of a --known file: findings that do not fail a run. An empty field matches any finding.
type KnownIssue struct {
	Rule     string `json:"rule"`
	Scenario string `json:"scenario,omitempty"`
	Class    string `json:"class,omitempty"`
	// Signature is a signature's whole message, and Message some whole words of one.
	Signature string `json:"signature,omitempty"`
	Message   string `json:"message,omitempty"`
	// Rate is the highest share of one class's checked pods that is accepted.
	Rate *float64 `json:"rate,omitempty"`
	// Until is the entry's last day, as YYYY-MM-DD. Expired says that it had passed when the file was read.
	Until   string `json:"until,omitempty"`
	Expired bool   `json:"expired,omitempty"`
	Link    string `json:"link,omitempty"`
}

// Matches reports whether the entry is about findings with this signature, in this scenario and class.
func (k *KnownIssue) Matches(signature Signature, scenario, class string) bool {
	isInScope := (k.Scenario == "" || k.Scenario == scenario) && (k.Class == "" || k.Class == class)
	isOfSignature := k.Signature == "" || k.Signature == signature.Message && k.Signature != OverflowMessage
	return isInScope && k.Rule == signature.Rule && isOfSignature && containsWords(signature.Message, k.Message)
}

// containsWords keeps "exit 1" from matching "exit 137".
func containsWords(text, words string) bool {
	splitsWord := func(at int) bool {
		return at > 0 && at < len(text) && isAlphanumeric(text[at-1]) && isAlphanumeric(text[at])
	}
	for at := range len(text) + 1 {
		if strings.HasPrefix(text[at:], words) && !splitsWord(at) && !splitsWord(at+len(words)) {
			return true
		}
	}
	return false
}

func isAlphanumeric(b byte) bool { return unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) }
