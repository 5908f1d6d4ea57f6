package trend

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
)

// This file finds the runs in folders, and puts them in order.

// maxDepth allows for the folders that CI systems wrap their results in.
const maxDepth = 8

// History is runs in order of time, and the folders that gave none.
type History struct {
	Runs    []result.StoredRun
	LeftOut []result.SkippedFolder
	lost    []lostRun
}

func (h *History) leaveOut(folder, why string) {
	h.LeftOut = append(h.LeftOut, result.SkippedFolder{Folder: folder, Why: why})
}

// Load reads the runs in these folders, and in all below them. It fails only for a folder that is not there.
func Load(dirs []string) (*History, error) {
	h := &History{}
	seen := map[string]bool{}
	var parts []result.StoredRun
	for _, dir := range dirs {
		if _, err := os.Stat(dir); err != nil {
			return nil, fmt.Errorf("%w; give the folders of runs, or one that holds them", err)
		}
		for _, folder := range h.find(filepath.Clean(result.FolderOf(dir)), 0, seen) {
			s, err := result.LoadSummary(folder)
			switch {
			case errors.Is(err, result.ErrForeign) && !hasRunFiles(folder):
				h.leaveOut(folder, err.Error())
			case err != nil:
				h.addLost(folder, err.Error())
			default:
				parts = append(parts, result.StoredRun{Folder: folder, Summary: withoutNodeHistograms(s)})
			}
		}
	}
	slices.SortStableFunc(parts, func(a, b result.StoredRun) int { return a.StartedAt.Compare(b.StartedAt) })
	for _, shards := range groupShards(parts) {
		h.add(shards)
	}
	return h, nil
}

// find returns the folders that have a summary. seen keeps a link, or a folder that is named twice, from counting twice.
func (h *History) find(dir string, depth int, seen map[string]bool) (folders []string) {
	resolved, _ := filepath.EvalSymlinks(dir) // ReadDir reports a folder that cannot be reached.
	resolved, _ = filepath.Abs(cmp.Or(resolved, dir))
	if seen[resolved] {
		return nil
	}
	seen[resolved] = true
	entries, err := os.ReadDir(dir)
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	leftOut := len(h.LeftOut)
	switch {
	case err != nil && filepath.Base(dir) != "lost+found":
		if info, _ := os.Stat(dir); depth == 0 || info != nil && info.IsDir() {
			h.leaveOut(dir, err.Error())
			h.lost = append(h.lost, lostRun{folder: dir, why: err.Error(), hasNoRunFiles: true})
		}
	case has(result.SummaryFile):
		folders = []string{dir}
	case has(result.SizeFile):
		h.leaveOut(dir, "it is the result of podchurn size")
	case hasRunFiles(dir):
		h.addLost(dir, "it has no "+result.SummaryFile)
	}
	for _, entry := range entries {
		if (entry.IsDir() || entry.Type()&fs.ModeSymlink != 0) && depth < maxDepth && !strings.HasPrefix(entry.Name(), ".") {
			folders = append(folders, h.find(filepath.Join(dir, entry.Name()), depth+1, seen)...)
		}
	}
	// A job that died before podchurn began leaves a folder with no result of any kind in or below it.
	if len(folders) == 0 && len(h.LeftOut) == leftOut && !has(result.TrendFile) && !has(result.CompareFile) {
		h.lost = append(h.lost, lostRun{folder: dir, why: "it has no " + result.SummaryFile, hasNoRunFiles: true})
	}
	return folders
}

func hasRunFiles(dir string) bool {
	return result.CheckFree(dir, result.WindowsFile, result.AnomaliesFile, result.LatencyFile, result.PodsFile, result.MetricsFile) != nil
}

// withoutNodeHistograms drops the histograms of each node, which no figure uses, and which are most of the cost of a merge.
func withoutNodeHistograms(s *result.Summary) *result.Summary {
	for _, node := range s.Nodes {
		node.Start = stats.Latency{}
		node.Terminate = stats.Latency{}
	}
	return s
}

// groupShards groups shards by run id and by time, since a job may give every night's run the same id.
func groupShards(parts []result.StoredRun) (runs [][]result.StoredRun) {
	const maxGap = time.Hour
	open := map[string]int{}
	for _, part := range parts {
		i, isOpen := open[part.RunID]
		isTaken := func(other result.StoredRun) bool {
			return other.Shard.Index == part.Shard.Index && !other.StartedAt.Equal(part.StartedAt)
		}
		switch {
		case part.Shard == nil:
			runs = append(runs, []result.StoredRun{part})
		case !isOpen || part.StartedAt.After(runs[i][0].EndedAt.Add(maxGap)) || slices.ContainsFunc(runs[i], isTaken):
			open[part.RunID] = len(runs)
			runs = append(runs, []result.StoredRun{part})
		case !slices.ContainsFunc(runs[i], func(other result.StoredRun) bool { return other.Shard.Index == part.Shard.Index }):
			runs[i] = append(runs[i], part)
		}
	}
	return runs
}

func (h *History) add(shards []result.StoredRun) {
	run := shards[0]
	if run.Shard != nil {
		var dirs []string
		var summaries []*result.Summary
		for _, shard := range shards {
			dirs = append(dirs, shard.Folder)
			summaries = append(summaries, shard.Summary)
		}
		merged, err := result.MergeSummaries(dirs, summaries, verdict.Decide)
		if err != nil {
			h.leaveOut(run.Folder, err.Error())
			h.lost = append(h.lost, lostRun{folder: run.Folder, why: err.Error(), startedAt: run.StartedAt})
			return
		}
		run.Summary = merged
		if len(shards) > 1 && filepath.Dir(run.Folder) == filepath.Dir(shards[1].Folder) {
			run.Folder = filepath.Dir(run.Folder)
		}
	}
	duplicate := slices.IndexFunc(h.Runs, func(other result.StoredRun) bool {
		return other.RunID == run.RunID && other.StartedAt.Equal(run.StartedAt)
	})
	switch {
	case run.Kind != model.Churn && run.Kind != model.Check:
		h.leaveOut(run.Folder, "it is the result of podchurn "+string(run.Kind))
	case duplicate >= 0:
		h.leaveOut(run.Folder, "it is the same run as "+h.Runs[duplicate].Folder)
	default:
		h.Runs = append(h.Runs, run)
	}
}

// loadOf lists what runs must share to be compared.
func loadOf(s *result.Summary) (facts []string) {
	for _, fact := range s.Facts() {
		if (fact.ShapesLoad || fact.Name == result.RuntimeClassFact) && fact.Value != "" {
			facts = append(facts, fact.Name+": "+fact.Value)
		}
	}
	return facts
}
