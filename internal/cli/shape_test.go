package cli

import (
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"podchurn/internal/result"
)

// arrivalsIn returns when each pod of the churn was created, in seconds from the first.
func arrivalsIn(t *testing.T, dir string) (seconds []float64) {
	t.Helper()
	file, err := os.Open(filepath.Join(dir, result.PodsFile))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, _ := gzip.NewReader(file)
	rows, err := csv.NewReader(unzipped).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		if at, _ := time.Parse(time.RFC3339, row[slices.Index(rows[0], "createdAt")]); !strings.HasPrefix(row[0], "background-") {
			seconds = append(seconds, float64(at.UnixMilli())/1000)
		}
	}
	slices.Sort(seconds)
	for i := len(seconds) - 1; i >= 0; i-- {
		seconds[i] -= seconds[0]
	}
	return seconds
}

func TestArrivalsMatchTheirShapeWholeAndSharded(t *testing.T) {
	sandbox(t)
	waves := func(at float64) float64 { return 16 * (1 + math.Floor(at/25)) }
	for i, test := range []struct {
		flags string
		// due is the pods that have come by a second, give or take slack.
		due   func(at float64) float64
		slack float64
	}{
		{flags: "--burst 16 --burst-every 25s", due: waves},
		{flags: "--burst 16 --burst-every 25s --qps 3", due: func(at float64) float64 { return waves(at) + 3*at }, slack: 3},
		{flags: "--qps 1 --ramp-to 7", due: func(at float64) float64 { return at + at*at/20 }, slack: 3},
		{flags: "--qps 6 --arrivals poisson", due: func(at float64) float64 { return 6 * at }, slack: 45},
	} {
		flags := fmt.Sprintf("--simulate --seed 1 --run-id r%d %s", i, test.flags)
		whole := podchurn(t, 0, flags+" --json --out whole"+fmt.Sprint(i)).summary(t)
		for shard := range 3 {
			podchurn(t, 0, fmt.Sprintf("%s --shard %d/3", flags, shard))
		}
		merged := podchurn(t, 0, fmt.Sprintf("report results/r%d --json --out merged%[1]d", i)).summary(t)
		for _, dir := range []string{fmt.Sprint("whole", i), fmt.Sprint("merged", i)} {
			arrivals := arrivalsIn(t, dir)
			for at := 0.5; at < 60; at++ {
				if came, _ := slices.BinarySearch(arrivals, at); math.Abs(float64(came)-test.due(at)) > test.slack {
					t.Fatalf("%s, %s: %d pods by %vs, want %v", test.flags, dir, came, at, test.due(at))
				}
			}
		}
		if merged.Settings.Shape.String() != whole.Settings.Shape.String() || math.Abs(merged.Rate.Requested-whole.Rate.Requested) > 1e-9 || len(merged.Ramp) != len(whole.Ramp) {
			t.Errorf("merged: %s at %v; whole: %s at %v", merged.Settings.Shape, merged.Rate.Requested, whole.Settings.Shape, whole.Rate.Requested)
		}
		for _, w := range merged.Waves.Each {
			if merged.Waves.Count != 3 || w.Created != 16 || w.Started.Count != int64(w.Kept) || !w.Drained {
				t.Errorf("of %d waves: %+v", merged.Waves.Count, w)
			}
		}
	}
}

func TestSeedRepeatsRandomArrivals(t *testing.T) {
	sandbox(t)
	for dir, seed := range map[string]string{"a": "1", "again": "1", "other": "2"} {
		podchurn(t, 0, "--simulate --arrivals Poisson --seed "+seed+" --out "+dir)
	}
	if a := arrivalsIn(t, "a"); !slices.Equal(a, arrivalsIn(t, "again")) || slices.Equal(a, arrivalsIn(t, "other")) {
		t.Error("the arrivals must follow from the seed")
	}
}

func TestShapesEndWhereTheirFlagsSay(t *testing.T) {
	sandbox(t)
	for flags, want := range map[string]struct {
		pods    int
		longest time.Duration
	}{
		"--burst 30": {pods: 30, longest: 15 * time.Second}, "--burst 15 --burst-every 1h --count 40": {pods: 40, longest: 2*time.Hour + 15*time.Second},
		"--qps 1 --ramp-to 3 --count 40": {pods: 40, longest: 35 * time.Second}, "--background 500 --count 20": {pods: 20, longest: 3 * time.Minute},
	} {
		if s := podchurn(t, 0, "--simulate --seed 1 --json --window 10m "+flags).summary(t); s.Pods.Churned() != want.pods || s.EndedAt.Sub(s.StartedAt) > want.longest {
			t.Errorf("%s: %+v in %s", flags, s.Pods, s.EndedAt.Sub(s.StartedAt))
		}
	}
}

func TestRunsOfOtherShapesDoNotCompareOrMerge(t *testing.T) {
	sandbox(t)
	podchurn(t, 0, "--simulate --seed 1 --qps 4 --run-id r --shard 0/2")
	podchurn(t, 0, "--simulate --seed 1 --qps 4 --run-id r --shard 1/2 --arrivals poisson")
	podchurn(t, 2, "report results/r")
	podchurn(t, 0, "--simulate --seed 1 --out idle")
	podchurn(t, 0, "--simulate --seed 1 --background 5 --out busy")
	if r := podchurn(t, 3, "compare idle busy"); !strings.Contains(r.stdout, "differ in their shape") {
		t.Error(r.stdout)
	}
}

func TestReportDrawsWavesAndRamps(t *testing.T) {
	sandbox(t)
	podchurn(t, 0, "--simulate --seed 1 --ramp-to 6 --burst 20 --burst-every 20s --out r")
	for _, chart := range []string{"Each wave", "How a wave starts", "requested pods/s"} {
		if !strings.Contains(read(t, "r/report.html"), chart) {
			t.Errorf("the page lacks %q", chart)
		}
	}
}

func TestLiveViewNamesARuleAsItFires(t *testing.T) {
	sandbox(t)
	shown := podchurn(t, 1, "--simulate-fault exit-code-9 --seed 1 --qps 10 --window 1m").stdout
	if named := strings.Index(shown, "violation: raw-signal-exit, first in pod "); named < 0 || named > strings.Index(shown, " | ") || strings.Count(shown, "first in") != 1 {
		t.Error(shown)
	}
}

func TestNoPartOfAShapeHidesTheLossOfAnother(t *testing.T) {
	sandbox(t)
	for flags, want := range map[string]string{
		"--qps 12 --duration 62s --burst 22 --burst-every 60s --max-in-flight 27": "the waves had",
		"--qps 2 --ramp-to 10 --duration 40s --max-in-flight 15":                  "the ramp lost its rate at about",
		"--qps 5 --ramp-to 15 --duration 15s --max-in-flight 3":                   "with no ramp should hold",
		"--qps 5 --arrivals poisson --max-in-flight 3":                            "the stream had",
	} {
		podchurn(t, 3, "--simulate --seed 1 "+flags).says(t, want)
	}
}
