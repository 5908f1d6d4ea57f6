package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"podchurn/internal/result"
)

const shardFlags = "--simulate --seed 1 --run-id night --qps 4 --duration 40s --window 2s "

func copyFolder(t *testing.T, from, to string) {
	t.Helper()
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
}

func remove(t *testing.T, path string) {
	t.Helper()
	if err := os.RemoveAll(path); err != nil {
		t.Fatal(err)
	}
}

func editSummary(t *testing.T, dir string, edit func(*result.Summary)) {
	t.Helper()
	s, err := result.LoadSummary(dir)
	if err != nil {
		t.Fatal(err)
	}
	edit(s)
	if err := (&result.Store{Dir: dir}).WriteSummary(s); err != nil {
		t.Fatal(err)
	}
}

func TestAMergeWithAnIncompleteFileDoesNotPass(t *testing.T) {
	sandbox(t)
	const flags = shardFlags + "--simulate-fault exit-code-9 --allow raw-signal-exit "
	podchurn(t, 0, flags+"--shard 0/2 --out first")
	podchurn(t, 0, flags+"--shard 1/2 --out second")
	podchurn(t, 0, "report first second --out merged")
	if r := podchurn(t, 0, "report merged"); strings.Contains(r.stdout, "incomplete") {
		t.Error(r.stdout)
	}
	// The last mark of a file is in the last record that holds anything. A run can end with an empty window.
	for file, mark := range map[string]string{
		result.PodsFile:      "\x1f\x8b\x08",
		result.WindowsFile:   `"p50Ms"`,
		result.LatencyFile:   "Tag=",
		result.AnomaliesFile: `{"rule"`,
	} {
		whole := read(t, "second/"+file)
		cuts := map[string]string{"half": whole[:len(whole)/2], "last": whole[:strings.LastIndex(whole, mark)], "empty": "", "gone": ""}
		for name, text := range cuts {
			dir := file + "-" + name
			copyFolder(t, "second", dir)
			write(t, filepath.Join(dir, file), text)
			if name == "gone" {
				remove(t, filepath.Join(dir, file))
			}
			if r := podchurn(t, 3, "report first "+dir); !strings.Contains(r.stdout, "shard 1: "+file+" is incomplete") {
				t.Errorf("%s:\n%s", dir, r.stdout)
			}
		}
	}
	podchurn(t, 3, "report first pods.csv.gz-half --out partial")
	podchurn(t, 3, "report partial")

	// The verdict of a single run rests on its summary, as a comparison does.
	remove(t, "merged/"+result.PodsFile)
	if r := podchurn(t, 0, "report merged"); !strings.Contains(r.stdout, "note: pods.csv.gz is incomplete") {
		t.Error(r.stdout)
	}
	copyFolder(t, "first", "summaries/0")
	copyFolder(t, "pods.csv.gz-gone", "summaries/1")
	podchurn(t, 0, "compare merged summaries")
}

func TestAFailedMergeLeavesNoFolder(t *testing.T) {
	sandbox(t)
	podchurn(t, 0, shardFlags+"--shard 0/2 --out first")
	podchurn(t, 0, shardFlags+"--shard 1/2 --out second")
	write(t, "second/"+result.PodsFile, "this is no gzip file")
	podchurn(t, 2, "report first second --out new/merged")
	if _, err := os.Stat("new"); err == nil {
		t.Error("the folder is there")
	}
}

func TestShardsThatRanApartDoNotAddUp(t *testing.T) {
	sandbox(t)
	podchurn(t, 0, shardFlags+"--shard 0/2 --out first")
	podchurn(t, 0, shardFlags+"--shard 1/2 --out second")
	for _, test := range []struct {
		later    time.Duration
		code     int
		achieved string
		said     string
	}{
		{later: time.Second, code: 0, achieved: "4"},
		{later: 10 * time.Second, code: 0, achieved: "4", said: "together for 30s of 50s"},
		{later: 40 * time.Second, code: 3, achieved: "2", said: "together for 0s of 80s"},
	} {
		dir := test.later.String()
		copyFolder(t, "second", dir)
		editSummary(t, dir, func(s *result.Summary) {
			s.StartedAt, s.EndedAt = s.StartedAt.Add(test.later), s.EndedAt.Add(test.later)
		})
		r := podchurn(t, test.code, "report --json first "+dir)
		if rate := r.summary(t).Rate; result.Number(rate.Achieved) != test.achieved || !strings.Contains(r.stdout, test.said) {
			t.Errorf("%s later: %+v\n%s", dir, rate, r.stderr)
		}
	}
}

func TestShardsOfDifferentLoadsAreRefused(t *testing.T) {
	sandbox(t)
	const flags = "--simulate --seed 1 --run-id night --qps 4 --count 80 --max-in-flight 60 "
	podchurn(t, 0, flags+"--shard 0/2 --out first")
	for other, want := range map[string]string{
		"--count 40": "count", "--max-in-flight 90": "--max-in-flight", "--keep 50%": "deletes", "--delete-after 5s": "deletes", "--image other": "image",
	} {
		execute(t, "", strings.Fields("podchurn "+flags+other+" --shard 1/2 --out second")...)
		if r := podchurn(t, 2, "report first second"); !strings.Contains(r.stderr, "differ in their "+want) {
			t.Errorf("%s: %s", other, r.stderr)
		}
		remove(t, "second")
	}
}
