package result

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"podchurn/internal/model"
)

// keptFindings is how many findings of each rule every release has written, at the least.
const keptFindings = 20

// missingData checks a folder's other files against its summary, and says what each lacks. A file that was truncated
// between two lines, or two batches, still parses.
func (r *Result) missingData() []string {
	s := &r.Summary
	// The files of a run that did not finish may end anywhere, and it does not pass in any case.
	isLiveRun := s.Kind == model.Churn || s.Kind == model.Check
	if !s.Finished || !isLiveRun {
		return nil
	}
	var gaps []string
	report := func(file, gap string) {
		if gap != "" {
			gaps = append(gaps, fmt.Sprintf("%s is incomplete: %s; copy it again from the run's --out folder", file, gap))
		}
	}
	logged, logErr := countHistograms(r.dirs[0])
	report(PodsFile, r.missingRows())
	report(AnomaliesFile, r.missingFindings())
	report(WindowsFile, r.missingWindows(logged))
	if logErr != nil {
		report(LatencyFile, "it cannot be read")
	} else {
		report(LatencyFile, shortfall(logged, r.histograms(), "histograms"))
	}
	return gaps
}

func shortfall(has, expected int, things string) string {
	if has >= expected {
		return ""
	}
	return fmt.Sprintf("it has %d of the %d %s", has, expected, things)
}

func (r *Result) missingRows() string {
	rows := 0
	err := eachRow(filepath.Join(r.dirs[0], PodsFile), func(_ []string, isHeader bool) error {
		if !isHeader {
			rows++
		}
		return nil
	})
	// The file came in the same release as the stages of a start.
	_, isExpected := r.Summary.Latency[model.SandboxLatency]
	isAbsent := errors.Is(err, fs.ErrNotExist)
	switch {
	case isAbsent && !isExpected:
		return ""
	case err != nil && !isAbsent:
		return "it cannot be read"
	}
	return shortfall(rows, r.Summary.Pods.Created, "pods")
}

func (r *Result) missingFindings() string {
	found := map[string]int{}
	for i := range r.Findings {
		found[r.Findings[i].Rule]++
	}
	for _, rule := range slices.Sorted(maps.Keys(r.Summary.Anomalies)) {
		expected := min(r.Summary.Anomalies[rule].Pods, keptFindings)
		if found[rule] < expected {
			return shortfall(found[rule], expected, "findings of "+rule)
		}
	}
	return ""
}

// missingWindows needs the latency log for the windows of the drain, which have no slots.
func (r *Result) missingWindows(logged int) string {
	slots := 0
	for i := range r.Windows {
		slots += r.Windows[i].Slots
	}
	if slots < r.Summary.Pods.Slots {
		return shortfall(slots, r.Summary.Pods.Slots, "slots")
	}
	return shortfall(r.histograms(), logged, "latencies that "+LatencyFile+" has")
}

// histograms counts those that the windows sum up.
func (r *Result) histograms() int {
	count := 0
	for i := range r.Windows {
		count += len(r.Windows[i].Latency)
	}
	return count
}

func countHistograms(dir string) (int, error) {
	log, err := readLatencyLog(dir)
	return bytes.Count(log, []byte("\nTag=")), err
}
