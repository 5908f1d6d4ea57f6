package run

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/sim"
	"podchurn/internal/verdict"
	"podchurn/internal/watch"
)

// unwritable makes every write into dir fail, until the function that it returns is called.
func unwritable(t *testing.T, dir string) func() {
	t.Helper()
	move := func(from, to string) {
		if err := os.Rename(from, to); err != nil {
			t.Error(err)
		}
	}
	move(dir, dir+".away")
	return func() { move(dir+".away", dir) }
}

func replayOf(t *testing.T, path string) *result.Summary {
	t.Helper()
	r, err := Verify(bytes.NewReader(must(os.ReadFile(path))), &Replay{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	return &r.Summary
}

func TestADiskThatComesBackLosesNothing(t *testing.T) {
	for _, name := range []string{"run.jsonl", "run.jsonl.gz"} {
		inVirtualTime(t, name, func(t *testing.T) {
			config := testConfig(t, 2, 2*time.Minute)
			config.Window, config.Record = 10*time.Second, filepath.Join(config.Dir, name)
			time.AfterFunc(5*time.Second+time.Microsecond, func() { time.AfterFunc(time.Minute, unwritable(t, config.Dir)) })
			live := runChurn(t, neverStops, sim.New(sim.Config{Fault: sim.ExitCode9, FaultEvery: 3}), config)

			stored := must(result.LoadAll([]string{config.Dir}, verdict.Decide))
			notes := strings.Join(stored.Summary.Notes, "\n")
			for _, file := range []string{name, result.WindowsFile, result.LatencyFile, result.PodsFile, result.AnomaliesFile} {
				if !strings.Contains(notes, "writes to "+filepath.Join(config.Dir, file)) {
					t.Errorf("no note names %s:\n%s", file, notes)
				}
			}
			if len(live.RunErrors) > 0 || strings.Contains(notes, "incomplete") {
				t.Errorf("something was lost: %q\n%s", live.RunErrors, notes)
			}
			if replay := replayOf(t, config.Record); replay.Pods != live.Pods || !slices.Equal(replay.Reasons, live.Reasons) {
				t.Errorf("the replay has %+v, %q; the run had %+v, %q", replay.Pods, replay.Reasons, live.Pods, live.Reasons)
			}
		})
	}
}

func TestARecordingThatLacksPodsNeitherFailsNorPasses(t *testing.T) {
	inVirtualTime(t, "healthy", func(t *testing.T) {
		config := testConfig(t, 2, 5*time.Minute)
		config.Record = filepath.Join(config.Dir, "whole.jsonl")
		live := runChurn(t, neverStops, sim.New(sim.Config{Events: true}), config)
		whole := slices.Collect(bytes.Lines(must(os.ReadFile(config.Record))))

		for _, name := range []string{"run.jsonl", "run.jsonl.gz"} {
			path := filepath.Join(t.TempDir(), name)
			recorder := must(watch.NewRecorder(path))
			recorder.MaxBacklog = 0
			record := func(lines [][]byte) {
				for _, line := range lines {
					var o model.Observation
					if err := json.Unmarshal(line, &o); err != nil {
						t.Fatal(err)
					}
					_ = recorder.Record(o)
				}
			}
			from, to := len(whole)/5, len(whole)*3/5
			record(whole[:from])
			restore := unwritable(t, filepath.Dir(path))
			record(whole[from:to])
			restore()
			// A run flushes at the end of each window.
			if err := recorder.Flush(); err != nil {
				t.Fatal(err)
			}
			record(whole[to:])
			if err := recorder.Close(); err == nil || !strings.Contains(err.Error(), path+" lacks") {
				t.Errorf("closing: %v", err)
			}

			replay := replayOf(t, path)
			wantVerdict(t, replay, result.Inconclusive, "the recording lacks the pods created from")
			lost := live.Pods.Created - replay.Pods.Created
			if len(replay.Anomalies) > 0 || len(replay.Reasons) != 1 || !replay.Finished || lost == 0 || lost > live.Pods.Created/2 {
				t.Errorf("%s lacks %d pods, and has %v, %q", name, lost, replay.Anomalies, replay.Reasons)
			}
		}
	})
}
