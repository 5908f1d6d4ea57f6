package report

import (
	"encoding/xml"
	"maps"
	"slices"
	"strings"
	"time"

	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

var _ = register(result.JUnitFile, JUnit)

type junitSuite struct {
	XMLName   xml.Name    `xml:"testsuite"`
	Name      string      `xml:"name,attr"`
	Tests     int         `xml:"tests,attr"`
	Failures  int         `xml:"failures,attr"`
	Errors    int         `xml:"errors,attr"`
	Skipped   int         `xml:"skipped,attr"`
	Time      float64     `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr,omitempty"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// add takes the first line as the message. An inconclusive run is a failure, since it must not look green.
func (s *junitSuite) add(name string, outcome result.Verdict, lines ...string) {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i] = plain(lines[i])
	}
	c := junitCase{Name: plain(name), Class: s.Name}
	switch text := strings.Join(lines, "\n"); outcome {
	case result.Pass:
		c.Output = text
	case result.Skipped, result.Unsupported, result.Known:
		c.Skipped = &junitMessage{Message: lines[0], Text: text}
		s.Skipped++
	default:
		c.Failure = &junitMessage{Message: lines[0], Text: text}
		s.Failures++
	}
	s.Tests++
	s.Cases = append(s.Cases, c)
}

// JUnit has one case for the verdict, and one for each rule, signature, threshold and scenario. Their
// names hold nothing that changes from run to run, so CI can follow them.
func JUnit(d *Document) ([]byte, error) {
	if d.Suite == "" {
		return nil, nil
	}
	suite := &junitSuite{Name: d.Suite}
	suite.add("verdict", d.Verdict, d.Verdict+": "+strings.Join(d.Reasons, "; "), d.Headline)
	if d.Result != nil {
		suite.addRun(d.Result)
	}
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   *junitSuite
	}{Suite: suite}, "", "  ")
	return slices.Concat([]byte(xml.Header), data, []byte("\n")), err
}

func suiteName(name string, simulated bool) string {
	if simulated {
		return name + "-simulated"
	}
	return name
}

var thresholdVerdicts = map[stats.Outcome]result.Verdict{
	stats.Held:      result.Pass,
	stats.Broken:    result.Fail,
	stats.NoSamples: result.Skipped,
	stats.Distorted: result.Skipped,
}

func (s *junitSuite) addRun(r *result.Result) {
	run := &r.Summary
	s.Time = max(run.EndedAt.Sub(run.StartedAt), 0).Round(time.Millisecond).Seconds()
	if !run.StartedAt.IsZero() {
		s.Timestamp = run.StartedAt.UTC().Format("2006-01-02T15:04:05")
	}
	for _, rule := range verify.RuleNames() {
		outcome, lines := ruleOutcome(r, rule)
		s.add("rule "+rule, outcome, lines...)
	}
	s.addSignatures(run.Signatures)
	for _, t := range run.Thresholds {
		s.add("threshold "+t.Threshold, thresholdVerdicts[t.Outcome], t.Description())
	}
	for _, name := range slices.Sorted(maps.Keys(run.Scenarios)) {
		scenario := run.Scenarios[name]
		s.add("scenario "+name, scenario.Verdict, append([]string{scenario.Reason}, violationsIn(run, name)...)...)
	}
}

func ruleOutcome(r *result.Result, rule string) (result.Verdict, []string) {
	s := &r.Summary
	if clean, ok := s.RuledOut[rule]; ok {
		known, _ := verify.RuleNamed(rule)
		for _, coverage := range s.Coverage[rule] {
			if verdict.IsGap(known, coverage) {
				return result.Skipped, []string{"too many pods were excused or unobserved to rule it out"}
			}
		}
		return result.Pass, []string{ruledOutText(clean)}
	}
	if checked := s.Coverage.Total(rule).Checked(); s.Anomalies[rule] == nil && !s.HasRates() && checked > 0 {
		return result.Pass, []string{"no finding; checked " + plural(checked, "time")}
	}
	if s.Anomalies[rule] == nil {
		return result.Skipped, []string{"not checked: " + s.NotChecked[rule]}
	}
	c := caseOf(s, rule, r.Findings)
	lines := []string{c.Label + " " + c.Extent, c.Explanation}
	if len(c.Examples) > 0 {
		lines = append(lines, c.Examples[0].lines()...)
	}
	if s.Fails(rule) {
		return result.Fail, lines
	}
	return result.Pass, lines
}
