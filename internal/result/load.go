package result

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// LoadSummary reads only a result folder's summary.json.
func LoadSummary(dir string) (*Summary, error) {
	s := &Summary{}
	path := filepath.Join(dir, SummaryFile)
	err := ReadVersioned(path, s)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; give the folder that a run printed as its results", dir, SummaryFile)
	}
	if err != nil {
		return nil, err
	}
	if err := s.check(); err != nil {
		return nil, damaged(path, err)
	}
	s.migrateCleanupErrors()
	s.migrateIdleAgents()
	if s.Coverage == nil {
		s.InferLedger(s.Environment.ClassNames()[0])
	}
	return s, nil
}

// Load reads a result folder, or the folder of a summary.json.
func Load(dir string) (*Result, error) {
	dir = FolderOf(dir)
	summary, err := LoadSummary(dir)
	if err != nil {
		return nil, err
	}
	r := &Result{Summary: *summary, dirs: []string{dir}}
	var findingsErr, windowsErr error
	r.Findings, findingsErr = LoadFindings(dir)
	r.Windows, windowsErr = LoadWindows(dir)
	return r, cmp.Or(findingsErr, windowsErr)
}

// LoadFindings reads a folder's findings.
func LoadFindings(dir string) ([]model.Finding, error) {
	findings, err := readLines[model.Finding](filepath.Join(dir, AnomaliesFile))
	for i := range findings {
		migrateFinding(&findings[i])
	}
	return findings, err
}

// LoadWindows reads a folder's windows. A run does not keep them in memory.
func LoadWindows(dir string) ([]stats.Window, error) {
	return readLines[stats.Window](filepath.Join(dir, WindowsFile))
}

func readIfExists(path string) ([]byte, error) {
	data, err := input.ReadText(path, math.MaxInt64)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged: %w; copy it again from the run's --out folder", path, cause)
}

// FolderOf lets people name a result by its summary.json.
func FolderOf(path string) string {
	if name := filepath.Base(path); name == SummaryFile || name == SizeFile {
		return filepath.Dir(path)
	}
	return path
}

// ErrForeign marks another tool's file that has the name of a result file.
var ErrForeign = errors.New("podchurn did not write it")

// ReadVersioned reads a JSON file that has a schemaVersion, and refuses one from a later release.
func ReadVersioned[T any](path string, into *T) error {
	data, err := input.ReadText(path, math.MaxInt64)
	if err != nil {
		return err
	}
	var head struct{ SchemaVersion int }
	err = json.Unmarshal(data, &head)
	hasWrongType := errors.As(err, new(*json.UnmarshalTypeError))
	switch {
	case err != nil && !hasWrongType:
		return damaged(path, err)
	case hasWrongType || head.SchemaVersion < 1:
		return fmt.Errorf("%s has no schemaVersion, so %w", path, ErrForeign)
	case head.SchemaVersion > SchemaVersion:
		return fmt.Errorf("%s has schema version %d, and this podchurn reads up to %d; upgrade podchurn",
			path, head.SchemaVersion, SchemaVersion)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return damaged(path, err)
	}
	return nil
}

// check refuses what would otherwise crash a renderer, or read as a pass.
func (s *Summary) check() error {
	switch {
	case !slices.Contains([]Verdict{Pass, Fail, Inconclusive}, s.Verdict):
		return fmt.Errorf("%q is not a verdict", s.Verdict)
	case s.Anomalies == nil || s.Scenarios == nil || s.Nodes == nil || s.RuledOut == nil:
		return errors.New("its counts are missing")
	case slices.Contains(slices.Collect(maps.Values(s.Anomalies)), nil),
		slices.Contains(slices.Collect(maps.Values(s.Scenarios)), nil),
		slices.Contains(slices.Collect(maps.Values(s.Classes)), nil),
		slices.Contains(slices.Collect(maps.Values(s.Chaos.Faults)), nil),
		slices.Contains(slices.Collect(maps.Values(s.Restarts)), nil),
		slices.Contains(slices.Collect(maps.Values(s.Nodes)), nil):
		return errors.New("it has a null where counts belong")
	case s.Shard != nil && (s.Shard.Index < 0 || s.Shard.Index >= s.Shard.Of || s.Shard.Of > MaxShards):
		return errors.New("its shard is out of range")
	}
	for _, latency := range s.Latency {
		if _, err := latency.Decode(); err != nil {
			return err
		}
	}
	return nil
}

// readLines ignores a missing file, and a last line that a killed run left truncated.
func readLines[T any](path string) ([]T, error) {
	data, err := readIfExists(path)
	var values []T
	lines := bytes.Split(data, []byte("\n"))
	for i, line := range lines {
		var value T
		if err := json.Unmarshal(line, &value); err == nil {
			values = append(values, value)
		} else if i < len(lines)-1 && len(bytes.TrimSpace(line)) > 0 {
			return nil, fmt.Errorf("%s is damaged at line %d: %w; remove that line to read the rest", path, i+1, err)
		}
	}
	return values, err
}
