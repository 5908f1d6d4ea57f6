package known

import (
	"bytes"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

const header = `# With --known FILE, these findings do not fail a run. Keep only the entries that you have looked into.
# An entry needs a rule. It can have a scenario, a class, a whole signature or only a part of it (message:),
# a rate (2%), a last day (until: 2027-03-31) and a link.
`

// writtenEntry has the keys in the order in which people read them.
type writtenEntry struct {
	Rule      string `yaml:"rule"`
	Scenario  string `yaml:"scenario,omitempty"`
	Class     string `yaml:"class,omitempty"`
	Signature string `yaml:"signature,omitempty"`
	Message   string `yaml:"message,omitempty"`
	Rate      string `yaml:"rate,omitempty"`
	Until     string `yaml:"until,omitempty"`
	Link      string `yaml:"link,omitempty"`
}

// Propose returns a file with a run's own entries, and a new one for each signature that failed it.
// It returns nil if none did.
func Propose(s *result.Summary) ([]byte, error) {
	proposed := proposals(s)
	if len(proposed) == 0 {
		return nil, nil
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for i, issue := range slices.Concat(s.Settings.Known, proposed) {
		node := &yaml.Node{}
		if err := node.Encode(toWritten(&issue)); err != nil {
			return nil, err
		}
		if i >= len(s.Settings.Known) {
			node.HeadComment = describeProposal(s, &issue)
		}
		list.Content = append(list.Content, node)
	}
	out := bytes.NewBufferString(header)
	if s.Simulated {
		out.WriteString("# SIMULATED: no real cluster had these findings.\n")
	}
	fmt.Fprintln(out, "version:", FormatVersion)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := encoder.Encode(map[string]*yaml.Node{entriesKey: list})
	return out.Bytes(), err
}

func proposals(s *result.Summary) (proposed []model.KnownIssue) {
	for i := range s.Signatures {
		signature := &s.Signatures[i]
		for _, group := range signature.Groups {
			issue := model.KnownIssue{Rule: signature.Rule, Class: group.Class, Signature: signature.Message, Link: signature.Link}
			// In a churn, which scenario a rare finding lands in is chance.
			if s.RunKind() == model.Check && signature.Stage != model.FoundGone {
				issue.Scenario = group.Scenario
			}
			if group.Fails() && signature.Message != model.OverflowMessage && !slices.Contains(proposed, issue) {
				proposed = append(proposed, issue)
			}
		}
	}
	return proposed
}

func describeProposal(s *result.Summary, issue *model.KnownIssue) string {
	var found stats.Rate
	for _, signature := range s.SignaturesOf(issue.Rule) {
		for _, group := range signature.Groups {
			if issue.Matches(signature.Signature, group.Scenario, group.Class) {
				found.Pods += group.Pods
			}
		}
	}
	if !s.HasRates() {
		return fmt.Sprint("New: ", found.Pods)
	}
	found.Of = max(found.Pods, s.Checked(issue.Rule, issue.Scenario, issue.Class))
	return fmt.Sprintf("New: %d of %d", found.Pods, found.Of)
}

func toWritten(issue *model.KnownIssue) writtenEntry {
	written := writtenEntry{
		Rule:      issue.Rule,
		Scenario:  issue.Scenario,
		Class:     issue.Class,
		Signature: issue.Signature,
		Message:   issue.Message,
		Until:     issue.Until,
		Link:      issue.Link,
	}
	if issue.Rate != nil {
		written.Rate = result.GivenPercent(*issue.Rate)
	}
	return written
}
