package result

import (
	"bytes"
	"cmp"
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

	"github.com/google/renameio/v2"

	"podchurn/internal/model"
	"podchurn/internal/spool"
	"podchurn/internal/stats"
)

// The files of a result folder.
const (
	SummaryFile   = "summary.json"
	AnomaliesFile = "anomalies.jsonl"
	WindowsFile   = "windows.jsonl"
	LatencyFile   = "latency.hlog"
	PodsFile      = "pods.csv.gz"
	MetricsFile   = "metrics.prom"
	JUnitFile     = "junit.xml"
	HTMLFile      = "report.html"
	MarkdownFile  = "summary.md"
	SizeFile      = "size.json"
	CompareFile   = "compare.json"
	TrendFile     = "trend.json"
	KnownFile     = "known.yaml"
	IssueFile     = "issue.md"
	PodFile       = "pod.yaml"
	ScriptFile    = "repro.sh"
	ScenarioFile  = "scenario.yaml"
	GeneratedFile = "generated.yaml"
	ValuesFile    = "values.yaml"
)

var ownFiles = []string{
	SummaryFile, AnomaliesFile, WindowsFile, LatencyFile, PodsFile, MetricsFile,
	JUnitFile, HTMLFile, MarkdownFile, SizeFile, CompareFile, TrendFile,
}

// Store writes a result folder so that, however the process ends, every file still parses.
type Store struct {
	Dir string
	// created has the paths that the store has created, outermost first.
	created []string
	// logs has the append-only files, by name.
	logs   map[string]*spool.File
	log    logWriter
	zipper spool.Zipper
}

// CheckFree fails if dir has any of these files.
func CheckFree(dir string, names ...string) error {
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s already has a %s, which is never overwritten; choose another --out", dir, name)
		}
	}
	return nil
}

// Create claims dir for a new result with these append-only files. It refuses a folder that already holds a result.
func Create(dir string, logs ...string) (*Store, error) {
	if err := CheckFree(dir, ownFiles...); err != nil {
		return nil, err
	}
	s := &Store{Dir: dir, logs: map[string]*spool.File{}}
	if err := s.create(logs); err != nil {
		s.Discard()
		return nil, fmt.Errorf("cannot write results: %w; choose another --out", err)
	}
	return s, nil
}

func (s *Store) create(logs []string) error {
	for path := filepath.Clean(s.Dir); ; path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		s.created = slices.Insert(s.created, 0, path)
	}
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return err
	}
	for _, name := range logs {
		file, err := os.OpenFile(filepath.Join(s.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		s.created = append(s.created, file.Name())
		s.logs[name] = spool.Continue(file.Name(), 0)
		if err := file.Close(); err != nil {
			return err
		}
	}
	return nil
}

// Owns reports whether a path, however it is spelled, is that of one of the folder's result files.
func (s *Store) Owns(path string) bool {
	if !slices.Contains(ownFiles, strings.ToLower(filepath.Base(path))) {
		return false
	}
	own, ownErr := os.Stat(s.Dir)
	parent, parentErr := os.Stat(filepath.Dir(path))
	return ownErr == nil && parentErr == nil && os.SameFile(own, parent)
}

// Discard removes all that the store has created, for a result that cannot be completed.
func (s *Store) Discard() {
	for i := len(s.created) - 1; i >= 0; i-- {
		_ = os.Remove(s.created[i]) // A folder that is no longer empty stays.
	}
}

// Replace writes a whole file atomically.
func (s *Store) Replace(name string, data []byte) error {
	path := filepath.Join(s.Dir, name)
	if err := renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(s.Dir)); err != nil {
		// The error names a temporary file, which is gone.
		return &fs.PathError{Op: "write", Path: path, Err: cmp.Or(errors.Unwrap(err), err)}
	}
	if !slices.Contains(s.created, path) {
		s.created = append(s.created, path)
	}
	return nil
}

// AddKit writes a bug report and the files that go with it, into a folder of the result's.
func (s *Store) AddKit(folder string, kit *ReproKit, issue string) error {
	dir := filepath.Join(s.Dir, folder)
	errs := []error{os.MkdirAll(dir, 0o755)}
	for name, text := range map[string]string{PodFile: kit.Manifest, ScenarioFile: kit.Scenario, IssueFile: issue} {
		if text != "" {
			errs = append(errs, s.Replace(filepath.Join(folder, name), []byte(text)))
		}
	}
	errs = append(errs, renameio.WriteFile(filepath.Join(dir, ScriptFile), []byte(kit.Script), 0o755, renameio.WithTempDir(dir)))
	return errors.Join(errs...)
}

// Encode writes indented JSON.
func Encode[T any](out io.Writer, value *T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// WriteJSON replaces a JSON file.
func WriteJSON[T any](s *Store, name string, value *T) error {
	var data bytes.Buffer
	if err := Encode(&data, value); err != nil {
		return err
	}
	return s.Replace(name, data.Bytes())
}

// WriteSummary replaces summary.json.
func (s *Store) WriteSummary(summary *Summary) error { return WriteJSON(s, SummaryFile, summary) }

// append loses nothing on a full disk: what cannot be written waits for the next append, or for Flush.
func (s *Store) append(name string, lines []byte) error {
	log := s.logs[name]
	if log != nil {
		return log.Append(lines)
	}
	if len(lines) > 0 {
		return fmt.Errorf("%s was not created with a %s", s.Dir, name)
	}
	return nil
}

// Flush writes what the append-only files could not take earlier.
func (s *Store) Flush() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(s.logs)) {
		if log := s.logs[name]; log.Backlog() > 0 {
			errs = append(errs, log.Flush())
		}
	}
	return errors.Join(errs...)
}

func appendJSON[T any](s *Store, name string, values ...T) error {
	var lines bytes.Buffer
	for i := range values {
		if err := json.NewEncoder(&lines).Encode(&values[i]); err != nil {
			return err
		}
	}
	return s.append(name, lines.Bytes())
}

// AddWindow appends to latency.hlog and windows.jsonl.
func (s *Store) AddWindow(w *stats.Window) error {
	lines, err := s.log.lines(w)
	return errors.Join(err, s.append(LatencyFile, lines), appendJSON(s, WindowsFile, w))
}

// AddFindings appends to anomalies.jsonl.
func (s *Store) AddFindings(findings ...model.Finding) error {
	return appendJSON(s, AnomaliesFile, findings...)
}

// WriteWhole writes a loaded or merged result. The summary comes last, so that a folder which has one is complete.
func (s *Store) WriteWhole(r *Result) error {
	if err := errors.Join(s.AddFindings(r.Findings...), s.copyPods(r.dirs), s.copyWindows(r)); err != nil {
		return err
	}
	return s.WriteSummary(&r.Summary)
}

func (s *Store) copyWindows(r *Result) error {
	if r.Merged {
		return r.eachWithHistograms(s.AddWindow)
	}
	if len(r.dirs) == 0 {
		return nil
	}
	log, err := readLatencyLog(r.dirs[0])
	return errors.Join(err, s.append(LatencyFile, log), appendJSON(s, WindowsFile, r.Windows...))
}
