package report

import (
	"encoding/xml"
	"maps"
	"slices"
	"strings"
	"time"

	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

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

// add takes the first line as the message. Any verdict but pass and skipped is a failure: an
// inconclusive run must not look green.
func (s *junitSuite) add(name string, verdict result.Verdict, lines ...string) {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i] = plain(lines[i])
	}
	c := junitCase{Name: plain(name), Class: s.Name}
	switch text := strings.Join(lines, "\n"); verdict {
	case result.Pass:
		c.Output = text
	case result.Skipped:
		c.Skipped = &junitMessage{Message: lines[0], Text: text}
		s.Skipped++
	default:
		c.Failure = &junitMessage{Message: lines[0], Text: text}
		s.Failures++
	}
	s.Tests++
	s.Cases = append(s.Cases, c)
}

// JUnit has one case for the verdict, and one for each rule, threshold and scenario. Their
// names hold nothing that changes from run to run, so CI can follow them.
func JUnit(r *result.Result) ([]byte, error) {
	s := &r.Summary
	suite := newSuite("podchurn", s.Simulated, s.Verdict, s.Reasons, whereText(s.Simulated, s.Sandbox))
	suite.Time = max(s.EndedAt.Sub(s.StartedAt), 0).Round(time.Millisecond).Seconds()
	if !s.StartedAt.IsZero() {
		suite.Timestamp = s.StartedAt.UTC().Format("2006-01-02T15:04:05")
	}
	for _, rule := range verify.RuleNames() {
		verdict, lines := ruleOutcome(r, rule)
		suite.add("rule "+rule, verdict, lines...)
	}
	for _, t := range s.Thresholds {
		verdict := map[string]result.Verdict{stats.Held: result.Pass, stats.NoSamples: result.Skipped}[t.Outcome]
		suite.add("threshold "+t.Threshold, verdict, t.Story())
	}
	for _, name := range slices.Sorted(maps.Keys(s.Scenarios)) {
		suite.add("scenario "+name, s.Scenarios[name].Verdict, s.Scenarios[name].Reason)
	}
	return suite.marshal()
}

// newSuite begins with the case of the verdict.
func newSuite(name string, simulated bool, verdict result.Verdict, reasons []string, where string) *junitSuite {
	if simulated {
		name += "-simulated"
	}
	suite := &junitSuite{Name: name}
	suite.add("verdict", verdict, verdict+": "+strings.Join(reasons, "; "), where)
	return suite
}

func (s *junitSuite) marshal() ([]byte, error) {
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   *junitSuite
	}{Suite: s}, "", "  ")
	return slices.Concat([]byte(xml.Header), data, []byte("\n")), err
}

func ruleOutcome(r *result.Result, rule string) (result.Verdict, []string) {
	s := &r.Summary
	if clean, ok := s.RuledOut[rule]; ok {
		return result.Pass, []string{ruledOutText(clean)}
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
