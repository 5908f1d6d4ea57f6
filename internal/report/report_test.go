package report

import (
	"encoding/json"
	"encoding/xml"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// failedRun is a real run behind the fault proxy, with exit code 9.
func failedRun() *result.Result { return must(result.Load("../result/testdata/v1")) }

func printed(d *Document) string {
	var text strings.Builder
	NewTerminal(&text).Print(d)
	return text.String()
}

const hostile = "<script>alert(1)</script>\x1b[2J\x00\u009b\u202e\n# [link](x) | ``` ]]> https://example.com www.example.com"

// hostileRun has markup and escape codes wherever a cluster chooses the text.
func hostileRun() *result.Result {
	quoted := strings.Trim(string(must(json.Marshal(hostile))), `"`)
	text := string(must(json.Marshal(failedRun())))
	for _, word := range []string{"local-node", "ContainerCreating", "Stopping container", "v1.34.3", "kata-standin"} {
		text = strings.ReplaceAll(text, word, quoted)
	}
	r := &result.Result{}
	_ = json.Unmarshal([]byte(text), r)
	r.Summary.API.LastError, r.Summary.Reasons[0], r.Summary.Notes = hostile, hostile, []string{hostile}
	left := []model.Resource{{Kind: model.Mount, Path: hostile}}
	r.Findings[0].Left, r.Findings[0].Log, r.Findings[0].Sandboxes, r.Summary.Chaos.LastError = left, []string{hostile}, []string{hostile}, hostile
	r.Summary.Chaos.Fault(model.KillVM)
	r.Summary.Stages.Timed, r.Summary.Classes = 1, map[string]*stats.Class{hostile: {Latency: r.Summary.Latency}}
	r.Summary.Slowest = stats.Slowest{model.StartLatency: {{Name: hostile, Node: hostile, RuntimeClass: hostile}}}
	r.Summary.NodeAgents = []model.AgentReport{{Node: hostile, NotChecked: hostile, Unseen: 1, Versions: []string{hostile}, Restarts: map[string]int{hostile: 1}}}
	return r
}

func TestResidueIsGivenByThePod(t *testing.T) {
	r := failedRun()
	r.Summary.Anomalies["node-residue"] = &stats.Anomaly{Rate: stats.RateOf(2, 2)}
	one := []model.AgentReport{{Node: "a", Pods: 32, Left: map[model.ResourceKind]int{model.Cgroup: 30, model.Shim: 1}}}
	r.Summary.NodeAgents = model.MergeAgentReports(one, one, []model.AgentReport{{Node: "a", NotChecked: model.SawNoSandbox, Idle: true}})
	text := strings.Join(strings.Fields(printed(OfRun(r))), " ")
	if !strings.Contains(text, "node-residue 2 of 2 nodes: 60 cgroups (0.938 per pod)") || !strings.Contains(text, "2 shims") || strings.Contains(text, "never saw") {
		t.Error(text)
	}
}

func TestPercentagesKeepWhatMatters(t *testing.T) {
	if got := strings.Join([]string{percent(0.02144), percent(0.994), percent(0.996), percent(0.99999), percent(1), result.GivenPercent(0.125), result.GivenPercent(0.07)}, " "); got != "2.1% 99% 99.6% 99.9% 100% 12.5% 7%" {
		t.Error(got)
	}
}

func TestPercentileChartReachesItsLastTick(t *testing.T) {
	tally := stats.NewTally(time.Time{}, nil, 0, 0)
	for range 90_000 {
		tally.Measured(model.StartLatency, &model.PodState{}, time.Second)
	}
	points := percentileCharts(&result.Summary{Counts: tally.Snapshot()()})[0].Series[0].Points
	if last := points[len(points)-1]; last.X != 5 {
		t.Errorf("it ends at %v nines", last.X)
	}
}

func TestClusterTextStaysText(t *testing.T) {
	r := hostileRun()
	d := OfRun(r)
	markdown := Markdown(d, StepSummaryLimit)
	outsideCode := strings.Join(slices.DeleteFunc(strings.Split(markdown, "\n"), func(line string) bool { return strings.HasPrefix(line, "    ") }), "\n")
	for format, test := range map[string]struct {
		text      string
		forbidden []string
	}{
		"terminal": {text: printed(d)},
		"HTML":     {text: string(must(HTML(d))), forbidden: []string{"<script"}},
		"JUnit":    {text: string(must(JUnit(OfRun(r)))), forbidden: []string{"<script", "]]>"}},
		"Markdown": {text: outsideCode, forbidden: []string{"<script", "[link]", "```", "(x) | ", "s://", "www.example"}},
	} {
		for _, bad := range append(test.forbidden, "\x1b", "\x00", "\u009b", "\u202e", "\n# ") {
			if strings.Contains(test.text, bad) {
				t.Errorf("%s lets %q through", format, bad)
			}
		}
		if !strings.Contains(test.text, "alert(1)") {
			t.Errorf("%s lost the text", format)
		}
	}
}

func TestFailureReadsLikeABugReport(t *testing.T) {
	text := printed(OfRun(failedRun()))
	for _, want := range []string{"FAIL  raw-signal-exit  ", "all on local-node", "up to 3.31", "delete sent", "exit 9 (Error)", "<- here", "did NOT run in a VM", "Where deletes landed"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
	if got := ruledOutText(stats.RateOf(0, 90_000)); got != "0 of 90,000: under 0.004%" {
		t.Error(got)
	}
}

func TestNarrowTerminal(t *testing.T) {
	t.Setenv("COLUMNS", "44")
	text := printed(OfRun(failedRun()))
	for line := range strings.SplitSeq(text, "\n") {
		if utf8.RuneCountInString(line) > 44 {
			t.Errorf("too wide: %s", line)
		}
	}
	if !strings.Contains(text, "latency start, samples") {
		t.Errorf("a wide table lost its headings:\n%s", text)
	}
}

func TestLiveViewReplacesItself(t *testing.T) {
	var screen strings.Builder
	terminal := &Terminal{out: &screen, live: true, columns: func() int { return 80 }}
	progress := &Progress{Elapsed: 15 * time.Second, Left: 45 * time.Second, Rate: stats.Throughput{Requested: 50, Achieved: 49.5}}
	terminal.Progress(progress)
	terminal.Progress(progress)
	terminal.Note("stays")
	terminal.Note("too")
	if text := screen.String(); strings.Count(text, "\x1b[6A") != 2 || !strings.Contains(text, "[#####...............] 15s, 45s left") || !strings.Contains(text, "49.5 of 50 pods/s") {
		t.Errorf("%q", text)
	}
}

func junitOf(t *testing.T, r *result.Result) (junitSuite, map[string]junitCase) {
	t.Helper()
	var file struct {
		Suite junitSuite `xml:"testsuite"`
	}
	if err := xml.Unmarshal(must(JUnit(OfRun(r))), &file); err != nil {
		t.Fatal(err)
	}
	byName := map[string]junitCase{}
	for _, c := range file.Suite.Cases {
		byName[c.Name] = c
	}
	return file.Suite, byName
}

func TestJUnit(t *testing.T) {
	r := failedRun()
	r.Summary.Thresholds = []stats.ThresholdResult{{Threshold: "start.p99<5s", Outcome: stats.Broken}, {Threshold: "delete.max<1s", Outcome: stats.NoSamples}}
	suite, cases := junitOf(t, r)
	if suite.Tests != 1+len(verify.Rules)+2+6 || len(cases) != suite.Tests {
		t.Errorf("%d tests, with %d names", suite.Tests, len(cases))
	}
	if cases["rule raw-signal-exit"].Failure == nil || cases["threshold start.p99<5s"].Failure == nil || cases["scenario kill"].Failure == nil ||
		cases["rule node-leak"].Skipped == nil || cases["threshold delete.max<1s"].Skipped == nil || !strings.Contains(cases["rule false-success"].Output, "0 of ") {
		t.Errorf("%+v", cases)
	}

	r.Summary.Anomalies, r.Summary.Thresholds, r.Summary.Finished = map[string]*stats.Anomaly{}, nil, false
	verdict.Decide(&r.Summary)
	if suite, cases := junitOf(t, r); suite.Failures != 1 || !strings.HasPrefix(cases["verdict"].Failure.Message, "inconclusive: ") {
		t.Errorf("an inconclusive run has %d failures", suite.Failures)
	}
}

func TestStepSummaryStaysWithinItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "summary")
	if err := os.WriteFile(path, make([]byte, StepSummaryLimit-1500), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 20 {
		if err := AddStepSummary(path, OfRun(failedRun())); err != nil {
			t.Fatal(err)
		}
	}
	if text := string(must(os.ReadFile(path))); len(text) > StepSummaryLimit || !strings.Contains(text, "## FAIL") || !strings.Contains(text, "cut to fit") {
		t.Errorf("%d bytes, ending %q", len(text), strings.Trim(text, "\x00"))
	}
}

func TestDayLongReportIsSmall(t *testing.T) {
	r, random := failedRun(), rand.New(rand.NewPCG(1, 2))
	r.Windows = nil
	for i := range 8640 {
		l := stats.Latency{Count: 10, P50Ms: 1000 * random.Float64(), P99Ms: 3000 * random.Float64()}
		if i == 5000 {
			l.P99Ms = 60_000
		}
		r.Windows = append(r.Windows, stats.Window{
			Start: r.Summary.StartedAt.Add(time.Duration(i) * 10 * time.Second), Seconds: 10, Created: random.IntN(500),
			Latency: map[model.Latency]stats.Latency{model.StartLatency: l, model.TerminateLatency: l},
		})
	}
	for _, rule := range verify.RuleNames() {
		r.Summary.Anomalies[rule] = r.Summary.Anomalies["raw-signal-exit"]
		for range verify.EvidencePerRule {
			r.Findings = append(r.Findings, r.Findings[0])
			r.Findings[len(r.Findings)-1].Rule = rule
		}
	}
	if size := len(must(HTML(OfRun(r)))); size > 5<<20 {
		t.Errorf("%d bytes", size)
	}
	if !slices.ContainsFunc(downsample(&r.Summary, r.Windows), func(w stats.Window) bool { return w.Latency[model.StartLatency].P99Ms == 60_000 }) {
		t.Error("thinning smoothed a spike away")
	}
}

func TestLogExcerptPrefersTrouble(t *testing.T) {
	calm := slices.Repeat([]string{`level=info msg="removed"`}, 9)
	const warnings = `level=error msg="umount failed"`
	if got := logExcerpt(append([]string{warnings}, calm...)); !slices.Equal(got, []string{warnings}) || len(logExcerpt(calm)) != 5 {
		t.Error(got)
	}
}
