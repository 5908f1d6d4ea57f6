package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"podchurn/internal/result"
)

// storeNight copies a run's summaries to a folder, as if it had begun that many days before.
func storeNight(t *testing.T, from, to string, daysAgo int) {
	t.Helper()
	for _, folder := range result.Folders([]string{from}) {
		s, err := result.LoadSummary(folder)
		if err != nil {
			t.Fatal(err)
		}
		s.StartedAt, s.EndedAt = s.StartedAt.AddDate(0, 0, -daysAgo), s.EndedAt.AddDate(0, 0, -daysAgo)
		store, err := result.Create(filepath.Join(to, strings.TrimPrefix(folder, from)))
		if err != nil || store.WriteSummary(s) != nil {
			t.Fatal(err)
		}
	}
}

func TestTrendOfAFolderOfNights(t *testing.T) {
	sandbox(t)
	// Every night has the same id, as a CI job may give it.
	for shard := range 2 {
		line := fmt.Sprintf("--run-id ci --seed 1 --qps 20 --duration 30s --shard %d/2 --out %%s/shard-%[1]d", shard)
		podchurn(t, 0, "--simulate "+fmt.Sprintf(line, "good"))
		podchurn(t, 1, "--simulate-fault exit-code-9 "+fmt.Sprintf(line, "bad"))
	}
	for night := range 12 {
		switch night {
		case result.MinTrendRuns - 1:
			podchurn(t, 3, "trend nights")
		case 9:
			podchurn(t, 0, "trend nights --out nights/trend")
		}
		storeNight(t, map[bool]string{false: "good", true: "bad"}[night >= 9], fmt.Sprintf("nights/%d/artifacts", 100-night), 20-night)
	}
	storeNight(t, "good/shard-0", "nights/half", 30)
	podchurn(t, 0, "report good --out merged")
	storeNight(t, "merged", "nights/merged", 20)
	if err := os.Mkdir("nights/torn", 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, "nights/torn/summary.json", `{"schemaVersion": 1, "verd`)

	r := podchurn(t, 1, "trend nights nights/91 --out nights/trend")
	for _, want := range []string{"12 runs", "raw-signal-exit stepped from 0% to", "nights/torn/summary.json is damaged", "shard 1/2 is missing", "it is the same run as"} {
		if !strings.Contains(r.stdout, want) {
			t.Errorf("the output lacks %q:\n%s", want, r.stdout)
		}
	}
	var stored result.Trend
	if err := json.Unmarshal([]byte(read(t, "nights/trend/trend.json")), &stored); err != nil || len(stored.Changes) == 0 ||
		stored.Changes[0].Figure != "raw-signal-exit" || stored.Changes[0].FirstRun != "ci" || stored.Changes[0].Folder != "nights/91/artifacts" {
		t.Errorf("%+v, %v", stored.Changes, err)
	}
	if page := read(t, "nights/trend/report.html"); strings.Count(page, `<i class="failed" title`) != 3 || strings.Count(page, "<svg") != len(stored.Groups[0].Figures) {
		t.Errorf("the page has %d charts, and %d red cells", strings.Count(page, "<svg"), strings.Count(page, `<i class="failed" title`))
	}
	for line, want := range map[string]string{"none": "no such file", "nights --since monday": "a date such as", "nights --out good/shard-0": "never overwritten"} {
		if r := podchurn(t, 2, "trend "+line); !strings.Contains(r.stderr, want) {
			t.Errorf("%s: %s", line, r.stderr)
		}
	}
}

func TestTrendAfterARun(t *testing.T) {
	sandbox(t)
	const line = "--seed 1 --qps 20 --duration 30s --allow raw-signal-exit --trend nights "
	if r := podchurn(t, 0, line+"--simulate --out nights/first"); !strings.Contains(r.stdout, "too few runs") {
		t.Error(r.stdout)
	}
	for night := range result.MinTrendRuns {
		storeNight(t, "nights/first", fmt.Sprint("nights/", night), 1+night)
	}
	if err := os.RemoveAll("nights/first"); err != nil {
		t.Fatal(err)
	}
	r := podchurn(t, 1, line+"--simulate-fault exit-code-9 --out nights/last --json")
	if s := r.summary(t); s.Verdict != result.Pass || strings.Contains(s.Settings.Command, "--trend") || !strings.Contains(read(t, "nights/trend/summary.md"), "REGRESSION") {
		t.Errorf("%s, by %s", s.Verdict, s.Settings.Command)
	}
}
