package result

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// stored is a real run's folder of schema version 1. Every later release must open it as it is.
const stored = "testdata/v1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestVersion1OpensWhole(t *testing.T) {
	r := must(Load(stored))
	var again strings.Builder
	if err := Encode(&again, &r.Summary); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(stored, SummaryFile))))) {
		if line = strings.Trim(line, " ,\n"); !strings.Contains(again.String(), line) {
			t.Errorf("lost: %s", line)
		}
	}
	created := 0
	for _, w := range r.Windows {
		created += w.Created
	}
	if r.Summary.Verdict != Fail || created != r.Summary.Pods.Created || len(r.Findings) == 0 || r.Findings[0].Status == nil {
		t.Errorf("%s, with %d findings, and %d pods in its windows", r.Summary.Verdict, len(r.Findings), created)
	}
}

func TestLatencyLogAddsUpToTheSummary(t *testing.T) {
	rewritten := func(dirs ...string) string {
		store := must(Create(t.TempDir(), AnomaliesFile, WindowsFile, LatencyFile))
		if err := store.WriteWhole(must(LoadAll(dirs, func(*Summary) {}))); err != nil {
			t.Fatal(err)
		}
		return store.Dir
	}
	for name, dir := range map[string]string{
		"as the run left it": stored,
		"copied":             rewritten(stored),
		"merged":             rewritten(asShard(t, `{"index":0,"of":2}`), asShard(t, `{"index":1,"of":2}`)),
	} {
		t.Run(name, func(t *testing.T) { wantLogToAddUp(t, dir) })
	}
}

func wantLogToAddUp(t *testing.T, dir string) {
	t.Helper()
	file := must(os.Open(filepath.Join(dir, LatencyFile)))
	defer file.Close()
	counts := map[model.Latency]int64{}
	for reader := hdr.NewHistogramLogReader(file); ; {
		h := must(reader.NextIntervalHistogram())
		if h == nil {
			break
		}
		counts[model.Latency(h.Tag())] += h.TotalCount()
	}
	for name, latency := range must(Load(dir)).Summary.Latency {
		if counts[name] != latency.Count {
			t.Errorf("%s: %d in the log, %d in the summary", name, counts[name], latency.Count)
		}
	}
}

// edited copies the stored folder, with one file changed.
func edited(t *testing.T, name string, edit func(string) string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(stored)); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(edit(string(must(os.ReadFile(path))))), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func replacing(old, by string) func(string) string {
	return func(text string) string { return strings.ReplaceAll(text, old, by) }
}

func torn(text string) string { return text[:len(text)-30] }

func TestDamagedFolders(t *testing.T) {
	for want, dir := range map[string]string{
		"has no summary.json":      t.TempDir(),
		"upgrade podchurn":         edited(t, SummaryFile, replacing(`"schemaVersion": 1`, `"schemaVersion": 2`)),
		"podchurn did not write":   edited(t, SummaryFile, func(string) string { return "{}" }),
		"summary.json is damaged":  edited(t, SummaryFile, torn),
		"histogram does not decod": edited(t, SummaryFile, replacing("HISTF", "OOPS!")),
		"counts are missing":       edited(t, SummaryFile, replacing(`"anomalies"`, `"other"`)),
		"damaged at line 1":        edited(t, WindowsFile, replacing(`"seconds"`, "seconds")),
	} {
		if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
	if whole, cut := must(Load(stored)), must(Load(edited(t, WindowsFile, torn))); len(cut.Windows) != len(whole.Windows)-1 {
		t.Errorf("a torn last line left %d of %d windows", len(cut.Windows), len(whole.Windows))
	}
}

func asShard(t *testing.T, shard string) string {
	t.Helper()
	return edited(t, SummaryFile, replacing(`"seed":`, `"shard": `+shard+`, "seed":`))
}

func TestMerging(t *testing.T) {
	one, first, second := must(Load(stored)), asShard(t, `{"index":0,"of":2}`), asShard(t, `{"index":1,"of":2}`)
	both := must(LoadAll([]string{first, second}, func(*Summary) {}))
	start := func(w stats.Window) stats.Latency { return w.Latency[model.StartLatency] }
	if s := both.Summary; s.Pods.Created != 2*one.Summary.Pods.Created || s.Rate.Requested != 2*one.Summary.Rate.Requested || len(s.RunErrors) > 0 ||
		start(both.Windows[1]).Count != 2*start(one.Windows[1]).Count || start(both.Windows[1]).MaxMs != start(one.Windows[1]).MaxMs {
		t.Errorf("merged: %+v, with the window %+v", s.Pods, both.Windows[1])
	}
	if runErrors := must(LoadAll([]string{second}, func(*Summary) {})).Summary.RunErrors; len(runErrors) != 1 || runErrors[0] != "shard 0/2 is missing" {
		t.Errorf("one shard alone: %v", runErrors)
	}
	for want, other := range map[string]string{
		"both are shard 0":    first,
		"made with --shard":   stored,
		"the other of 3":      asShard(t, `{"index":1,"of":3}`),
		"use podchurn compar": edited(t, SummaryFile, replacing(`"runId": "`, `"runId": "other-`)),
	} {
		if _, err := LoadAll([]string{first, other}, func(*Summary) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestEarlierResultsAreNeverOverwritten(t *testing.T) {
	if _, err := Create(edited(t, SummaryFile, torn), AnomaliesFile); err == nil || !strings.Contains(err.Error(), "never overwritten") {
		t.Error(err)
	}
	parent := t.TempDir()
	must(Create(filepath.Join(parent, "a/b"), AnomaliesFile)).Discard()
	if entries, err := os.ReadDir(parent); err != nil || len(entries) > 0 {
		t.Errorf("a discarded store left %v (%v)", entries, err)
	}
}

func TestOneUnfinishedShardLeavesTheRunUnfinished(t *testing.T) {
	killed := edited(t, SummaryFile, func(text string) string {
		return strings.NewReplacer(`"seed":`, `"shard": {"index":1,"of":2}, "seed":`, `"finished": true`, `"finished": false`).Replace(text)
	})
	whole := asShard(t, `{"index":0,"of":2}`)
	for _, dirs := range [][]string{{whole, killed}, {killed, whole}} {
		decidedAsFinished := true
		if must(LoadAll(dirs, func(s *Summary) { decidedAsFinished = s.Finished })); decidedAsFinished {
			t.Errorf("%v merged to a finished run", dirs)
		}
	}
}

func TestLoadLeavesTheLatencyLogAlone(t *testing.T) {
	if _, err := Load(edited(t, LatencyFile, func(string) string { return "\x1f\x8b not gzip" })); err != nil {
		t.Errorf("only a merge or a copy needs the log: %v", err)
	}
}
