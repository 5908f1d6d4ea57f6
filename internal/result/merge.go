package result

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// MaxShards limits --shard.
const MaxShards = 1000

// Folders replaces a folder that only holds shards' folders by those.
func Folders(dirs []string) (folders []string) {
	for _, dir := range dirs {
		dir = FolderOf(dir)
		shards, _ := fs.Glob(os.DirFS(dir), "*/"+SummaryFile) // Load reports a folder that cannot be read.
		if _, err := os.Stat(filepath.Join(dir, SummaryFile)); err == nil || shards == nil {
			shards = []string{SummaryFile}
		}
		for _, shard := range shards {
			folders = append(folders, filepath.Join(dir, filepath.Dir(shard)))
		}
	}
	return folders
}

// LoadAll reads one run: from its folder, or merged from the folders of its shards.
// A merged summary needs a new verdict, which decide gives it.
func LoadAll(dirs []string, decide func(*Summary)) (*Result, error) {
	var shards []*Result
	for i, dir := range dirs {
		r, err := Load(dir)
		if err != nil {
			return nil, err
		}
		if len(dirs) == 1 && r.Summary.Shard == nil {
			return r, nil
		}
		shards = append(shards, r)
		for k := range i {
			if misfit := misfit(&shards[k].Summary, &r.Summary); misfit != "" {
				return nil, fmt.Errorf("%s and %s do not belong together: %s", dirs[k], dir, misfit)
			}
		}
	}
	merged, err := merge(shards)
	if err != nil {
		return nil, fmt.Errorf("a shard's %s is damaged: %w", SummaryFile, err)
	}
	merged.dirs = dirs
	decide(&merged.Summary)
	return merged, merged.mergeWindows(shards)
}

// MergeSummaries adds up those of a run's shards. The sum needs a new verdict.
func MergeSummaries(summaries []*Summary) (*Summary, error) {
	var shards []*Result
	for i, s := range summaries {
		if why := misfit(summaries[0], s); i > 0 && why != "" {
			return nil, errors.New("its shards do not belong together: " + why)
		}
		shards = append(shards, &Result{Summary: *s})
	}
	merged, err := merge(shards)
	return &merged.Summary, err
}

func misfit(a, b *Summary) string {
	switch {
	case a.RunID != b.RunID:
		return fmt.Sprintf("they are of the runs %s and %s; to set two runs side by side, use podchurn compare", a.RunID, b.RunID)
	case a.Shard == nil || b.Shard == nil:
		return "only the folders of a run made with --shard merge"
	case a.Shard.Of != b.Shard.Of:
		return fmt.Sprintf("one is of %d shards and the other of %d", a.Shard.Of, b.Shard.Of)
	case a.Shard.Index == b.Shard.Index:
		return fmt.Sprintf("both are shard %d", a.Shard.Index)
	case a.Simulated != b.Simulated:
		return "one is simulated and the other is not"
	case !haveOneShape(a, b) || a.Settings.Duration != b.Settings.Duration || a.Settings.Window != b.Settings.Window ||
		!slices.Equal(a.Environment.ClassNames(), b.Environment.ClassNames()) || !slices.Equal(a.Settings.Mix, b.Settings.Mix) ||
		!maps.Equal(a.Settings.Allow, b.Settings.Allow) || !maps.Equal(a.Settings.Chaos, b.Settings.Chaos) ||
		!slices.EqualFunc(a.Thresholds, b.Thresholds, func(x, y stats.ThresholdResult) bool { return x.Threshold == y.Threshold }):
		return "their rate, shape, duration, window, RuntimeClasses, mix, faults, allowances or thresholds differ"
	}
	return ""
}

// haveOneShape allows for the pod by which the shares of a whole number can differ.
func haveOneShape(a, b *Summary) bool {
	x, y := a.Settings.Shape, b.Settings.Shape
	areShares := max(x.Burst-y.Burst, y.Burst-x.Burst, x.Background-y.Background, y.Background-x.Background) <= 1
	sameRate := a.Rate.Requested == b.Rate.Requested || x.Burst != y.Burst
	x.Burst, x.Background = y.Burst, y.Background
	return areShares && sameRate && x == y
}

func merge(shards []*Result) (*Result, error) {
	first := &shards[0].Summary
	merged := &Result{Summary: *first, Merged: true}
	s := &merged.Summary
	s.Shard, s.Counts, s.Rate = nil, stats.NewCounts(), stats.Throughput{Requested: first.Rate.Requested * float64(first.Shard.Of)}
	s.Mishaps, s.Notes, s.Drift, s.NodeChecks, s.NodeAgents, s.Thresholds = nil, nil, nil, nil, nil, slices.Clone(first.Thresholds)
	s.Settings.MaxInFlight, s.Settings.Count = 0, 0
	shape, of := &s.Settings.Shape, float64(first.Shard.Of)
	if shape.Burst > 0 {
		s.Rate.Requested = 0
	}
	shape.QPS, shape.RampTo, shape.Burst, shape.Background = shape.QPS*of, shape.RampTo*of, 0, 0
	present := make([]bool, first.Shard.Of)
	var errs []error
	for i, shard := range shards {
		part := &shard.Summary
		present[part.Shard.Index] = true
		errs = append(errs, s.Add(&part.Counts))
		s.addShard(part)
		merged.Findings = append(merged.Findings, shard.Findings...)
		for k := 0; i > 0 && k < len(s.Thresholds); k++ {
			var err error
			s.Thresholds[k], err = s.Thresholds[k].Plus(part.Thresholds[k])
			errs = append(errs, err)
		}
	}
	for index, isPresent := range present {
		if !isPresent {
			s.Mishaps = append(s.Mishaps, fmt.Sprintf("shard %d/%d is missing", index, len(present)))
		}
	}
	slices.SortStableFunc(merged.Findings, func(a, b model.Finding) int { return a.Time.Compare(b.Time) })
	return merged, errors.Join(errs...)
}

func (s *Summary) addShard(part *Summary) {
	s.Finished, s.Interrupted = s.Finished && part.Finished, s.Interrupted || part.Interrupted
	if part.Sandbox != s.Sandbox {
		s.Sandbox = model.UnknownSandbox
	}
	s.StartedAt = slices.MinFunc([]time.Time{s.StartedAt, part.StartedAt}, time.Time.Compare)
	s.EndedAt = slices.MaxFunc([]time.Time{s.EndedAt, part.EndedAt}, time.Time.Compare)
	s.Rate.Achieved += part.Rate.Achieved
	s.Rate.Cluster += part.Rate.Cluster
	s.Rate.Started += part.Rate.Started
	s.Rate.FillSeconds = max(s.Rate.FillSeconds, part.Rate.FillSeconds)
	s.Settings.Shape.Background += part.Settings.Shape.Background
	if s.Settings.Shape.Burst += part.Settings.Shape.Burst; part.Settings.Shape.Burst > 0 {
		s.Rate.Requested += part.Rate.Requested
	}
	s.Rate.LoadSeconds = max(s.Rate.LoadSeconds, part.Rate.LoadSeconds)
	s.Settings.MaxInFlight += part.Settings.MaxInFlight
	s.Settings.Count += part.Settings.Count
	s.Drift, s.NodeChecks = append(s.Drift, part.Drift...), append(s.NodeChecks, part.NodeChecks...)
	s.NodeAgents = model.MergeAgentReports(s.NodeAgents, part.NodeAgents)
	for _, mishap := range part.Mishaps {
		s.Mishaps = append(s.Mishaps, fmt.Sprintf("shard %d: %s", part.Shard.Index, mishap))
	}
	for _, note := range part.Notes {
		if !slices.Contains(s.Notes, note) {
			s.Notes = append(s.Notes, note)
		}
	}
}

// slot numbers the windows that began at about the same time alike.
func (s *Summary) slot(at time.Time) int {
	length := cmp.Or(time.Duration(s.Settings.Window), time.Second)
	return int(at.Sub(s.StartedAt).Round(length) / length)
}

// mergeWindows joins the shards' windows. Percentiles do not add, so they come from the histograms.
func (r *Result) mergeWindows(shards []*Result) error {
	bySlot := map[int]*stats.Window{}
	for _, shard := range shards {
		for _, w := range shard.Windows {
			slot := r.Summary.slot(w.Start)
			bySlot[slot] = cmp.Or(bySlot[slot], &stats.Window{Start: w.Start, Simulated: w.Simulated})
			bySlot[slot].Add(&w)
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(bySlot)) {
		r.Windows = append(r.Windows, *bySlot[slot])
	}
	return r.eachWithHistograms(func(w *stats.Window) error {
		w.Summarise()
		return nil
	})
}

// eachWithHistograms lends each window its histograms from every folder's latency.hlog.
func (r *Result) eachWithHistograms(visit func(*stats.Window) error) error {
	var logs []*logReader
	for _, dir := range r.dirs {
		path := filepath.Join(dir, LatencyFile)
		log, err := readIfThere(path)
		if err != nil {
			return err
		}
		logs = append(logs, &logReader{path: path, reader: hdr.NewHistogramLogReader(bytes.NewReader(log))})
	}
	for i := range r.Windows {
		w := &r.Windows[i]
		w.Histograms = map[model.Latency]*hdr.PackedHistogram{}
		for _, log := range logs {
			if err := log.addTo(w, func(at time.Time) bool { return r.Summary.slot(at) <= r.Summary.slot(w.Start) }); err != nil {
				return err
			}
		}
		if err := visit(w); err != nil {
			return err
		}
		w.Histograms = nil
	}
	return nil
}
