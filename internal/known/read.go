// Package known reads and writes the file of --known: the findings that do not fail a run.
package known

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/signature"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// FormatVersion is the newest format that this build reads.
const FormatVersion = 1

const entriesKey = "known"

// entry is as it stands in the file.
type entry struct {
	Rule      text   `json:"rule"`
	Scenario  text   `json:"scenario"`
	Class     text   `json:"class"`
	Signature text   `json:"signature"`
	Message   text   `json:"message"`
	Rate      text   `json:"rate"`
	Until     text   `json:"until"`
	Link      string `json:"link"`
}

// text takes any single value, so that a number or a date needs no quotes.
type text string

func (t *text) UnmarshalText(value []byte) error {
	*t = text(strings.TrimSpace(string(value)))
	if *t == "" {
		return errors.New("it is empty, and so would match every finding; give a value, or remove the key")
	}
	return nil
}

// Read returns a file's entries. Those whose last day was before today are marked as expired.
func Read(path string, today time.Time) ([]model.KnownIssue, error) {
	documents, err := input.ReadFile(path, input.MaxFileSize)
	if err != nil {
		return nil, err
	}
	var issues []model.KnownIssue
	for _, document := range documents {
		items, err := itemsOf(document)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			issue, err := readEntry(item, today)
			if err != nil {
				return nil, err
			}
			issues = append(issues, issue)
		}
	}
	return issues, nil
}

func itemsOf(document input.Value) (items []input.Value, err error) {
	fields, isMapping := document.Fields()
	if !isMapping {
		return nil, document.Errorf("expected a list under the key %s, as in the known.yaml of a failed run", entriesKey)
	}
	for _, field := range fields {
		switch {
		case field.Name == "version":
			var version int
			if err := input.Decode(field.Value, &version); err != nil {
				return nil, err
			}
			if version > FormatVersion {
				return nil, field.Value.Errorf("this podchurn reads up to version %d; upgrade podchurn", FormatVersion)
			}
		case field.Name == entriesKey:
			var isList bool
			items, isList = field.Value.Items()
			if !isList && !field.Value.IsNull() {
				return nil, field.Value.Errorf("expected a list, each of whose entries begins with \"- rule:\"")
			}
		case !strings.HasPrefix(field.Name, "x-"):
			return nil, field.Key.Errorf("unknown key %.60q; the keys are version and %s", field.Name, entriesKey)
		}
	}
	return items, nil
}

func readEntry(item input.Value, today time.Time) (model.KnownIssue, error) {
	var e entry
	if err := input.Decode(item, &e); err != nil {
		return model.KnownIssue{}, err
	}
	fields, _ := item.Fields()
	for _, field := range fields {
		// YAML takes a value that begins with # for a comment.
		if field.Value.IsNull() && field.Name != "link" && !strings.HasPrefix(field.Name, "x-") {
			return model.KnownIssue{}, field.Key.Errorf("it has no value; give one, in quotes if it begins with #, or remove the key")
		}
	}
	issue, err := e.parse(today)
	if err != nil {
		return issue, item.Errorf("%w", err)
	}
	return issue, nil
}

func (e *entry) parse(today time.Time) (model.KnownIssue, error) {
	issue := model.KnownIssue{
		Rule:     string(e.Rule),
		Scenario: string(e.Scenario),
		Class:    string(e.Class),
		// One that is copied from a web page can have no-break spaces, which no signature has.
		Signature: strings.ReplaceAll(string(e.Signature), "\u00a0", " "),
		// An error can be pasted as the runtime gave it.
		Message: signature.Normalise(string(e.Message)),
		Until:   string(e.Until),
		Link:    e.Link,
	}
	if _, isRule := verify.RuleNamed(issue.Rule); !isRule {
		return issue, fmt.Errorf("no rule is called %.60q%s; each entry needs one of those that \"podchurn rules\" lists",
			issue.Rule, input.Suggest(issue.Rule, verify.RuleNames()))
	}
	if issue.Message == "" && e.Message != "" {
		return issue, errors.New("its message is only a backtrace; give the words before that")
	}
	if e.Rate != "" {
		rate, err := stats.ParseShare(string(e.Rate))
		if err != nil {
			return issue, fmt.Errorf("rate: %w", err)
		}
		issue.Rate = &rate
	}
	if issue.Until != "" {
		lastDay, err := time.Parse(time.DateOnly, issue.Until)
		if err != nil {
			return issue, fmt.Errorf("until: %.60q is not a date; write it as 2027-03-31", issue.Until)
		}
		issue.Expired = !today.Before(lastDay.AddDate(0, 0, 1))
	}
	return issue, nil
}
