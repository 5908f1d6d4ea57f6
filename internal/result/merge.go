package result

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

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
// A merged summary needs a new verdict, which decide gives it. It does not pass if a shard's file is incomplete.
func LoadAll(dirs []string, decide func(*Summary)) (*Result, error) {
	var shards []*Result
	for _, dir := range dirs {
		r, err := Load(dir)
		if err != nil {
			return nil, err
		}
		if len(dirs) == 1 && r.Summary.Shard == nil {
			r.Summary.Notes = appendNew(r.Summary.Notes, r.missingData())
			return r, nil
		}
		r.Summary.RunErrors = append(r.Summary.RunErrors, r.missingData()...)
		shards = append(shards, r)
	}
	merged, err := checkAndMerge(dirs, shards)
	if err != nil {
		return nil, err
	}
	merged.dirs = dirs
	decide(&merged.Summary)
	return merged, merged.mergeWindows(shards)
}

// LoadSummaries is LoadAll for the summary alone. The other files may be missing.
func LoadSummaries(dirs []string, decide func(*Summary)) (*Summary, error) {
	var summaries []*Summary
	for _, dir := range dirs {
		s, err := LoadSummary(dir)
		if err != nil {
			return nil, err
		}
		summaries = append(summaries, s)
	}
	if len(dirs) == 1 && summaries[0].Shard == nil {
		return summaries[0], nil
	}
	return MergeSummaries(dirs, summaries, decide)
}

// MergeSummaries adds up those of a run's shards, which were read from dirs.
func MergeSummaries(dirs []string, summaries []*Summary, decide func(*Summary)) (*Summary, error) {
	var shards []*Result
	for _, s := range summaries {
		shards = append(shards, &Result{Summary: *s})
	}
	merged, err := checkAndMerge(dirs, shards)
	if err != nil {
		return nil, err
	}
	decide(&merged.Summary)
	return &merged.Summary, nil
}

func checkAndMerge(dirs []string, shards []*Result) (*Result, error) {
	for i := range shards {
		for k := range i {
			if why := whyNotShardsOfOneRun(&shards[k].Summary, &shards[i].Summary); why != "" {
				return nil, fmt.Errorf("%s and %s do not belong together: %s", dirs[k], dirs[i], why)
			}
		}
	}
	merged, err := merge(shards)
	if err != nil {
		return nil, fmt.Errorf("a shard's %s is damaged: %w", SummaryFile, err)
	}
	merged.Summary.checkOverlap(shards)
	return merged, nil
}

func merge(shards []*Result) (*Result, error) {
	first := &shards[0].Summary
	merged := &Result{Summary: *first, Merged: true}
	s := &merged.Summary
	s.resetForMerge()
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
			s.RunErrors = append(s.RunErrors, fmt.Sprintf("shard %d/%d is missing", index, len(present)))
		}
	}
	slices.SortStableFunc(merged.Findings, func(a, b model.Finding) int { return a.Time.Compare(b.Time) })
	return merged, errors.Join(errs...)
}

// resetForMerge turns a copy of one shard's summary into the whole run's, with nothing added to it yet.
func (s *Summary) resetForMerge() {
	shards := float64(s.Shard.Of)
	s.Shard = nil
	s.Counts = stats.NewCounts()
	s.Rate = stats.Throughput{Requested: s.Rate.Requested * shards}
	s.RunErrors = nil
	s.CleanupErrors = nil
	s.Notes = nil
	s.Drift = nil
	s.Growth = nil
	s.NodeChecks = nil
	s.NodeAgents = nil
	s.Thresholds = slices.Clone(s.Thresholds)
	s.Settings.MaxInFlight = 0
	s.Settings.Count = 0
	s.Settings.Wear = maps.Clone(s.Settings.Wear)
	for action := range s.Settings.Wear {
		s.Settings.Wear[action] *= shards
	}
	shape := &s.Settings.Shape
	if shape.Burst > 0 {
		s.Rate.Requested = 0
	}
	shape.QPS *= shards
	shape.RampTo *= shards
	shape.Burst = 0
	shape.Background = 0
}

func (s *Summary) addShard(part *Summary) {
	s.Finished = s.Finished && part.Finished
	s.Interrupted = s.Interrupted || part.Interrupted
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
	s.Settings.Shape.Burst += part.Settings.Shape.Burst
	if part.Settings.Shape.Burst > 0 {
		s.Rate.Requested += part.Rate.Requested
	}
	s.Rate.LoadSeconds = max(s.Rate.LoadSeconds, part.Rate.LoadSeconds)
	s.Settings.MaxInFlight += part.Settings.MaxInFlight
	s.Settings.Count += part.Settings.Count
	s.Drift = append(s.Drift, part.Drift...)
	s.Growth = append(s.Growth, part.Growth...)
	s.NodeChecks = append(s.NodeChecks, part.NodeChecks...)
	s.NodeAgents = model.MergeAgentReports(s.NodeAgents, part.NodeAgents)
	for _, message := range part.RunErrors {
		s.RunErrors = append(s.RunErrors, fmt.Sprintf("shard %d: %s", part.Shard.Index, message))
	}
	for _, message := range part.CleanupErrors {
		s.CleanupErrors = append(s.CleanupErrors, fmt.Sprintf("shard %d: %s", part.Shard.Index, message))
	}
	s.Notes = appendNew(s.Notes, part.Notes)
}

func appendNew(notes, more []string) []string {
	for _, note := range more {
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}
