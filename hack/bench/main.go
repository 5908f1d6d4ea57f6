// Bench measures podchurn's own cost, and prints the table of docs/reference/performance.md. make bench
// runs it in a cluster that has no node. Arguments choose some of its parts, and make pool asks for "pool".
package main

import (
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// noNode has the flags for a cluster with no node, where only the API server takes time.
const noNode = "--no-canary --runtime-class none --delete-after 0s..2s --max-in-flight 5000 -n default"

func main() {
	b := &bench{}
	parts := map[string]func(){
		"cost":   b.cost,
		"rate":   b.rate,
		"delay":  b.delay,
		"scale":  b.scale,
		"verify": b.verify,
		"nodes":  b.nodes,
		"pool":   pool,
	}
	// The nodes come last, since they stay and take CPU.
	chosen := []string{"cost", "rate", "delay", "scale", "verify", "nodes"}
	if len(os.Args) > 1 {
		chosen = os.Args[1:]
	}
	for _, name := range chosen {
		if parts[name] == nil {
			log.Fatalf("there is no part %q, only %v", name, slices.Sorted(maps.Keys(parts)))
		}
	}
	scratch, err := os.MkdirTemp("", "podchurn-bench-")
	if err != nil {
		log.Fatal(err)
	}
	b.scratch = scratch
	// A failure leaves the folder, for debugging.
	log.SetPrefix("bench (its files are in " + b.scratch + "): ")
	defer os.RemoveAll(b.scratch)
	for _, name := range chosen {
		parts[name]()
	}
}

var printHead = sync.OnceFunc(func() { fmt.Println("| Measure | Target | Measured | |\n|---|---|---|---|") })

func row(measure, target string, met bool, format string, args ...any) {
	outcome := "met"
	if !met {
		outcome = "MISSED"
	}
	printHead()
	fmt.Printf("| %s | %s | %s | %s |\n", measure, target, fmt.Sprintf(format, args...), outcome)
}

// cost alternates the two programs, so that both see the same API server state.
func (b *bench) cost() {
	const rounds, pods = 3, 5000
	var bare, ours usage
	created := 0
	for range rounds {
		bare.add(measure("bin/bareloop", fmt.Sprint("200 ", pods)))
		used, summary := b.churn(fmt.Sprintf("--qps 200 --count %d %s", pods, noNode))
		ours.add(used)
		created += summary.Pods.Created
	}
	perBare := 1000 * bare.cpu.Seconds() / (rounds * pods)
	perOurs := 1000 * ours.cpu.Seconds() / float64(created)
	row("CPU per pod at 200 pods/s", "at most the bare loop's", perOurs <= perBare,
		"%.2f ms against %.2f ms: %.2f times", perOurs, perBare, perOurs/perBare)
	row("Peak memory in that run", "at most 60 MB", ours.peakMB <= 60, "%.0f MB (the bare loop: %.0f MB)", ours.peakMB, bare.peakMB)
}

func (b *bench) rate() {
	worst, each := 0.0, ""
	for _, qps := range []float64{1, 10, 50, 200} {
		_, summary := b.churn(fmt.Sprintf("--qps %g --duration 10s %s", qps, noNode))
		worst = max(worst, math.Abs(summary.Rate.Achieved/qps-1))
		each += fmt.Sprintf("%.2f, ", summary.Rate.Achieved)
	}
	row("Achieved rate at 1, 10, 50 and 200 pods/s", "within 1%", worst <= 0.01, "%sat worst %.2f%% off", each, 100*worst)
}

func (b *bench) delay() {
	const delay = 200 * time.Millisecond
	median := func(delay time.Duration) float64 {
		_, summary := b.churn("--qps 20 --duration 8s --kubeconfig " + b.delayedKubeconfig(delay) + " " + noNode)
		return summary.Latency[model.CreateLatency].P50Ms
	}
	added := median(delay) - median(0)
	row("A delay of 200 ms put into the path", "reported within 5 ms", math.Abs(added-float64(delay.Milliseconds())) <= 5,
		"%.1f ms", added)
}

// growth returns what the longer of two runs used.
func (b *bench) growth(qps int) (usage, *result.Summary) {
	flags := fmt.Sprintf("--simulate --qps %d --seed 1 --count ", qps)
	short, _ := b.churn(flags + "100000")
	long, summary := b.churn(flags + "1000000")
	growth := long.peakMB/short.peakMB - 1
	heldBack := float64(summary.Pods.HeldBack) / float64(summary.Pods.Slots)
	title := fmt.Sprintf("Peak memory, 100,000 against 1,000,000 simulated pods, at %d pods/s", qps)
	row(title, "within 10%", math.Abs(growth) <= 0.1,
		"%.0f MB and %.0f MB: %+.0f%%, with %.1f%% of the slots held back", short.peakMB, long.peakMB, 100*growth, 100*heldBack)
	return long, summary
}

// scale measures memory with CPU to spare, and again near the most that two cores take.
func (b *bench) scale() {
	b.growth(5000)
	long, summary := b.growth(11_000)
	lives := float64(summary.Pods.Removed) / long.wall.Seconds()
	row("Simulated pod lives a second, validation on", "at least 10,000", lives >= 10_000,
		"%.0f of 11,000 asked for, on %.1f cores", lives, long.cpu.Seconds()/long.wall.Seconds())
}

func (b *bench) verify() {
	replay := func(pods int) usage {
		recording := filepath.Join(b.scratch, fmt.Sprint(pods, ".jsonl"))
		b.churn(fmt.Sprintf("--simulate --qps 500 --seed 1 --count %d --record %s", pods, recording))
		return measure("bin/podchurn", "verify "+recording)
	}
	// Even the short one must outlast a pod's life and the wait for its Events, or it never holds as many pods at once.
	small := replay(5000)
	large := replay(50_000)
	ratio := large.wall.Seconds() / small.wall.Seconds()
	row("`verify` on ten times the events", "at most 11 times the time, in the same memory", ratio <= 11 && large.peakMB <= 1.1*small.peakMB,
		"%.1f s and %.1f s: %.1f times; %.0f MB and %.0f MB", small.wall.Seconds(), large.wall.Seconds(), ratio, small.peakMB, large.peakMB)
}
