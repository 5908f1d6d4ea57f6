package result

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// Load reads a result folder, or the folder of a summary.json.
func Load(dir string) (*Result, error) {
	dir = FolderOf(dir)
	r := &Result{}
	path := filepath.Join(dir, SummaryFile)
	if err := ReadVersioned(path, &r.Summary); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; give the folder that a run printed as its results", dir, SummaryFile)
	} else if err != nil {
		return nil, err
	}
	if err := r.Summary.check(); err != nil {
		return nil, damaged(path, err)
	}
	var err error
	if r.Findings, err = LoadFindings(dir); err != nil {
		return nil, err
	}
	if r.latencyLog, err = readLatencyLog(dir); err != nil {
		return nil, err
	}
	r.Windows, err = LoadWindows(dir)
	return r, err
}

// LoadFindings reads a folder's findings.
func LoadFindings(dir string) ([]model.Finding, error) {
	return readLines[model.Finding](filepath.Join(dir, AnomaliesFile))
}

// LoadWindows reads a folder's windows. A run does not keep them in memory.
func LoadWindows(dir string) ([]stats.Window, error) {
	return readLines[stats.Window](filepath.Join(dir, WindowsFile))
}

// readLatencyLog returns nothing for a folder that has none.
func readLatencyLog(dir string) ([]byte, error) {
	log, err := readText(filepath.Join(dir, LatencyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return log, err
}

// readText returns a file as UTF-8, however it was saved.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data []byte
	text, err := input.Text(file)
	if err == nil {
		data, err = io.ReadAll(text)
	}
	if err != nil {
		return nil, damaged(path, err)
	}
	return data, nil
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

// ReadVersioned reads a JSON file that has a schemaVersion, and refuses one from a later release.
func ReadVersioned[T any](path string, into *T) error {
	data, err := readText(path)
	if err != nil {
		return err
	}
	var head struct{ SchemaVersion int }
	switch err = json.Unmarshal(data, &head); {
	case err != nil:
	case head.SchemaVersion > SchemaVersion:
		return fmt.Errorf("%s has schema version %d, and this podchurn reads up to %d; upgrade podchurn", path, head.SchemaVersion, SchemaVersion)
	case head.SchemaVersion < 1:
		return fmt.Errorf("%s has no schemaVersion, so podchurn did not write it", path)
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
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := input.Text(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var values []T
	for number := 1; ; number++ {
		line, err := text.ReadString('\n')
		isLast := errors.Is(err, io.EOF)
		if err != nil && !isLast {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		var value T
		if err := json.Unmarshal([]byte(line), &value); err == nil {
			values = append(values, value)
		} else if !isLast && strings.TrimSpace(line) != "" {
			return nil, fmt.Errorf("%s is damaged at line %d: %w; remove that line to read the rest", path, number, err)
		}
		if isLast {
			return values, nil
		}
	}
}
