package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"podchurn/internal/result"
)

func writeBelow(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, path, text)
}

func TestTrendDoesNotPassOverTheLatestRun(t *testing.T) {
	sandbox(t)
	const flags = "--simulate --seed 1 --qps 4 --duration 20s "
	podchurn(t, 0, flags+"--out run")
	for night := 2; night <= 9; night++ {
		storeNight(t, "run", fmt.Sprint("nights/night-", night), 10-night)
	}
	windows := read(t, "run/"+result.WindowsFile)
	for _, test := range []struct {
		file, text string
		isOld      bool
		code       int
	}{
		{file: "night-10/windows.jsonl", text: windows, code: 3},
		{file: "night-10/summary.json", text: `{"schemaVersion": 1, "verd`, isOld: true, code: 3},
		{file: "night-10/summary.json", text: `{"schemaVersion": 99}`, code: 3},
		{file: "night-10/job.log", code: 3},
		{file: "rerun/windows.jsonl", text: windows, isOld: true, code: 3},
		{file: "rerun/summary.json", code: 3},
		{file: "rerun/summary.json", isOld: true},
		{file: "rerun/windows.jsonl", text: `{"start": "1990-01-01T00:00:00Z"}`},
		{file: "night-1/summary.json"},
		{file: "night-10-notes/todo.txt"},
		{file: "night-10/compare.json"},
		{file: "trend/trend.json"},
		{file: "logs/job.log"},
		{file: "coverage/summary.json", text: `{"lines": 80}`},
	} {
		path := filepath.Join("nights", test.file)
		writeBelow(t, path, test.text)
		if test.isOld {
			_ = os.Chtimes(filepath.Dir(path), time.Time{}, time.Unix(1, 0))
		}
		r := podchurn(t, test.code, "trend nights")
		if strings.Contains(r.stdout, "the latest run, "+filepath.Dir(path)) != (test.code == 3) {
			t.Errorf("with %s:\n%s", test.file, r.stdout)
		}
		remove(t, filepath.Dir(path))
	}
	writeBelow(t, "nights/night-10/windows.jsonl", windows)
	podchurn(t, 3, flags+"--out elsewhere --trend nights")
	podchurn(t, 0, flags+"--out nights/night-11 --trend nights")
}

func TestAFailedRunThatLacksAShardIsNoPassOfATrend(t *testing.T) {
	sandbox(t)
	for shard := range 2 {
		podchurn(t, 1, fmt.Sprintf("--simulate-fault exit-code-9 --seed 1 --run-id ci --qps 8 --duration 20s --shard %d/2", shard))
	}
	for night := range 8 {
		storeNight(t, "results/ci", fmt.Sprint("nights/", night), 10-night)
	}
	podchurn(t, 0, "trend nights")
	remove(t, "nights/7/shard-1/summary.json")
	podchurn(t, 3, "trend nights")
}

func TestAFailureOnANewRuleIsARegression(t *testing.T) {
	sandbox(t)
	podchurn(t, 0, "--simulate --seed 1 --qps 4 --duration 20s --out clean")
	podchurn(t, 1, "--simulate-fault exit-code-9 --seed 1 --qps 4 --duration 20s --out failed")
	editSummary(t, "failed", func(s *result.Summary) {
		one := s.Anomalies["raw-signal-exit"]
		one.Pods, one.Violations, one.Rate.Rate = 1, 1, 1/float64(one.Of)
	})
	for name, edit := range map[string]func(*result.Summary){
		"allowed": func(s *result.Summary) { s.Verdict, s.Anomalies["raw-signal-exit"].Allowed = result.Pass, true },
		"warned":  func(s *result.Summary) { s.Verdict, s.Anomalies["raw-signal-exit"].Violations = result.Pass, 0 },
	} {
		copyFolder(t, "failed", name)
		editSummary(t, name, edit)
	}
	for runs, code := range map[string]int{
		"clean failed": 1, "warned failed": 1, "clean allowed": 0, "clean warned": 0, "failed failed": 0, "allowed failed": 0, "failed clean": 0,
	} {
		podchurn(t, code, "compare "+runs)
	}
	week := strings.Repeat("clean ", 7)
	for runs, code := range map[string]int{
		week + "failed": 1, week + "failed failed": 1, "clean failed": 1, "failed": 3,
		week + "allowed": 0, week + "warned": 0, week + "failed clean": 0, "failed " + week + "failed": 0,
	} {
		dir := strings.ReplaceAll(runs, " ", "-")
		for night, run := range strings.Fields(runs) {
			storeNight(t, run, filepath.Join(dir, fmt.Sprint(night)), 20-night)
		}
		podchurn(t, code, "trend "+dir)
	}
}
