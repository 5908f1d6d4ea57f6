package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

// ruledOutText is what a rule that never fired shows.
func ruledOutText(r stats.Rate) string {
	return fmt.Sprintf("0 of %s: under %s", count(r.Of), upperBound(r.High))
}

// coverageSections show the ledger. The rules that a pass rests on, and those that fired, get a table for each class.
func coverageSections(s *result.Summary) []Section {
	byClass := map[string]*Table{}
	others := coverageTable("class")
	held := 0
	for _, name := range verify.ByLikelyCause(maps.Keys(s.Coverage)) {
		rule, _ := verify.RuleNamed(name)
		isProminent := rule.Bounded || s.Anomalies[name] != nil
		if _, isRuledOut := s.RuledOut[name]; isRuledOut && !isProminent {
			held++
		}
		for _, class := range slices.Sorted(maps.Keys(s.Coverage[name])) {
			row := coverageRow(s, rule, s.Coverage[name][class])
			if !isProminent {
				others.add(append([]string{class}, row...)...)
				continue
			}
			if byClass[class] == nil {
				byClass[class] = coverageTable()
			}
			byClass[class].add(row...)
		}
	}

	var sections []Section
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		sections = append(sections, Section{Title: "Coverage of " + classTitle(class), Table: byClass[class]})
	}
	if len(sections) == 0 {
		sections = []Section{{Title: "Coverage"}}
	}
	last := &sections[len(sections)-1]
	if held > 0 {
		last.addText("%s held too. Rates are over clean and tripped, and bounds are at 95%% confidence.", plural(held, "more rule"))
	}
	notChecked := &Table{Head: []string{"rule", "why"}}
	unchecked := slices.Sorted(maps.Keys(s.NotChecked))
	for _, rule := range unchecked {
		notChecked.add(rule, s.NotChecked[rule])
	}
	if len(unchecked) > 0 {
		last.addText("Not checked: %s.", strings.Join(unchecked, ", "))
	}
	return append(sections,
		Section{Title: "Coverage of the other rules", Table: others, HTMLOnly: true},
		Section{Title: "Not checked", Table: notChecked, HTMLOnly: true})
}

func classTitle(class string) string {
	if class == model.NoRuntimeClass {
		return "the default runtime"
	}
	return "the RuntimeClass " + class
}

func coverageTable(firstColumns ...string) *Table {
	return &Table{Head: append(firstColumns, "rule", "exposed", "clean", "tripped", "excused", "unobserved", "rate")}
}

func coverageRow(s *result.Summary, rule *verify.Rule, c model.Coverage) []string {
	exposed := count(c.Exposed)
	unit := verdict.LedgerUnit(s, rule)
	if unit != verify.Pods {
		exposed = plural(c.Exposed, strings.TrimSuffix(unit, "s"))
	}
	rate := stats.RateOf(c.Tripped, c.Checked())
	var outcome string
	switch {
	case !s.HasRates():
		outcome = "-"
	case c.Tripped > 0:
		outcome = percent(rate.Rate)
	case c.Checked() == 0:
		outcome = "not checked"
	case verdict.IsGap(rule, c):
		outcome = "too few checked"
	case unit == verify.Pods:
		outcome = "under " + upperBound(rate.High)
	default:
		outcome = "none"
	}
	return []string{rule.Name, exposed, count(c.Clean), count(c.Tripped), count(c.Excused), count(c.Unobserved), outcome}
}
