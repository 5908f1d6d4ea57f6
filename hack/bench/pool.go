package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// These parts need nodes, which kwok simulates.

func (b *bench) nodes() {
	measure("hack/cluster", "add-pool 1000")
	recording := filepath.Join(b.scratch, "nodes.jsonl")
	live, summary := b.churn("--qps 25 --duration 2m --keep 50% --record " + recording)
	replay := measure("bin/podchurn", "verify --out "+filepath.Join(b.scratch, "replay")+" "+recording)
	met := summary.Verdict == result.Pass && max(live.peakMB, replay.peakMB) <= 100
	row("1,000 nodes: a live run, and its replay", "at most 100 MB each", met,
		"%.0f MB and %.0f MB; %s, with pods on %d nodes", live.peakMB, replay.peakMB, summary.Verdict, len(summary.Nodes))
}

// pool shows the run as a user sees it, keeps its results, and fails if it does.
func pool() {
	out := time.Now().Format("results/pool-20060102-150405")
	used, code := measureInto(os.Stderr, "bin/podchurn", "--qps 50 --duration 30m --out "+out)
	s := summaryIn(out)
	cores := used.cpu.Seconds() / used.wall.Seconds()
	isOnRate := math.Abs(s.Rate.Achieved/s.Rate.Requested-1) <= 0.01
	row(fmt.Sprintf("`podchurn --qps 50 --duration 30m` on %d nodes", len(s.Nodes)), "passes, within 1% of its rate", code == 0 && isOnRate,
		"%s: %d pods at %.2f pods/s", s.Verdict, s.Pods.Created, s.Rate.Achieved)
	isCheap := used.peakMB <= 100 && cores <= 0.2
	hasEvents := s.Stages.Timed > 0 && !s.Stages.Distorted
	row("Its peak memory and CPU, with Events flowing", "at most 100 MB and a fifth of a core", isCheap && hasEvents,
		"%.0f MB and %.2f cores; Events timed %d of %d starts", used.peakMB, cores, s.Stages.Timed, s.Latency[model.StartLatency].Count)
	if code != 0 {
		log.Fatalf("podchurn ended with exit code %d", code)
	}
}
