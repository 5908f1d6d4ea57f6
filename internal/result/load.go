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

// LoadSummary reads that file of a result folder alone.
func LoadSummary(dir string) (*Summary, error) {
	s, path := &Summary{}, filepath.Join(dir, SummaryFile)
	if err := ReadVersioned(path, s); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; give the folder that a run printed as its results", dir, SummaryFile)
	} else if err != nil {
		return nil, err
	}
	if err := s.check(); err != nil {
		return nil, damaged(path, err)
	}
	s.migrateCleanupErrors()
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

func readIfThere(path string) ([]byte, error) {
	data, err := input.ReadText(path, math.MaxInt64)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged: %w; fetch it again from where the run left it", path, cause)
}

// FolderOf lets people name a result by its summary.json.
func FolderOf(path string) string {
	if name := filepath.Base(path); name == SummaryFile || name == SizeFile {
		return filepath.Dir(path)
	}
	return path
}

// ErrForeign is a file of another tool's that has the name of one of a result's.
var ErrForeign = errors.New("podchurn did not write it")

// ReadVersioned reads a JSON file that has a schemaVersion, and refuses one from a later release.
func ReadVersioned[T any](path string, into *T) error {
	data, err := input.ReadText(path, math.MaxInt64)
	if err != nil {
		return err
	}
	var head struct{ SchemaVersion int }
	switch err = json.Unmarshal(data, &head); {
	case errors.As(err, new(*json.UnmarshalTypeError)), err == nil && head.SchemaVersion < 1:
		return fmt.Errorf("%s has no schemaVersion, so %w", path, ErrForeign)
	case err != nil:
	case head.SchemaVersion > SchemaVersion:
		return fmt.Errorf("%s has schema version %d, and this podchurn reads up to %d; upgrade podchurn", path, head.SchemaVersion, SchemaVersion)
	default:
		err = json.Unmarshal(data, into)
	}
	if err != nil {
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
		return errors.New("it lacks its counts")
	case slices.Contains(slices.Collect(maps.Values(s.Anomalies)), nil),
		slices.Contains(slices.Collect(maps.Values(s.Scenarios)), nil),
		slices.Contains(slices.Collect(maps.Values(s.Classes)), nil),
		slices.Contains(slices.Collect(maps.Values(s.Chaos.Faults)), nil),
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

// readLines passes over a last line that a killed run left torn, and over a missing file.
func readLines[T any](path string) ([]T, error) {
	data, err := readIfThere(path)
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
