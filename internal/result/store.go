package result

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"podchurn/internal/model"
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
	IssueFile     = "issue.md"
	PodFile       = "pod.yaml"
	ScriptFile    = "repro.sh"
)

var ownFiles = []string{SummaryFile, AnomaliesFile, WindowsFile, LatencyFile, PodsFile, MetricsFile, JUnitFile, HTMLFile, MarkdownFile, SizeFile, CompareFile, TrendFile}

// Store writes a result folder so that, however the process ends, every file still parses.
type Store struct {
	Dir string
	// made is what Create added to the disk, outermost first.
	made []string
	log  logWriter
	// zipper is kept, since its tables are large.
	zipper *gzip.Writer
	// pendingBytes is how much of the end of pods.csv.gz is rows that are not final.
	pendingBytes int64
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

// Create claims dir for a new result with these append-only files. It refuses a folder that
// already holds a result.
func Create(dir string, logs ...string) (*Store, error) {
	if err := CheckFree(dir, ownFiles...); err != nil {
		return nil, err
	}
	s := &Store{Dir: dir}
	for path := filepath.Clean(dir); ; path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		s.made = append([]string{path}, s.made...)
	}
	err := os.MkdirAll(dir, 0o755)
	for i := 0; err == nil && i < len(logs); i++ {
		var file *os.File
		if file, err = os.OpenFile(filepath.Join(dir, logs[i]), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			s.made = append(s.made, file.Name())
			err = file.Close()
		}
	}
	if err != nil {
		s.Discard()
		return nil, fmt.Errorf("cannot write results: %w; choose another --out", err)
	}
	return s, nil
}

// Owns reports whether a path, however it is spelled, is that of one of the folder's result files.
func (s *Store) Owns(path string) bool {
	own, ownErr := os.Stat(s.Dir)
	parent, err := os.Stat(filepath.Dir(path))
	return ownErr == nil && err == nil && os.SameFile(own, parent) && slices.Contains(ownFiles, strings.ToLower(filepath.Base(path)))
}

// Discard takes back what Create made, for a run that never began.
func (s *Store) Discard() {
	for i := len(s.made) - 1; i >= 0; i-- {
		_ = os.Remove(s.made[i]) // A folder that is no longer empty stays.
	}
}

// Replace writes a whole file atomically.
func (s *Store) Replace(name string, data []byte) error {
	return renameio.WriteFile(filepath.Join(s.Dir, name), data, 0o644, renameio.WithTempDir(s.Dir))
}

// AddScript writes a file that can be run.
func (s *Store) AddScript(name string, data []byte) error {
	return renameio.WriteFile(filepath.Join(s.Dir, name), data, 0o755, renameio.WithTempDir(s.Dir))
}

// Encode writes JSON for people to read too.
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

// append adds whole lines or nothing: on a full disk it takes a torn line back.
func (s *Store) append(name string, lines []byte) error {
	file, err := os.OpenFile(filepath.Join(s.Dir, name), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		if _, err = file.Write(lines); err != nil {
			err = errors.Join(err, file.Truncate(info.Size()))
		}
	}
	return errors.Join(err, file.Close())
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
	logErr := s.log.add(w, func(lines []byte) error { return s.append(LatencyFile, lines) })
	return errors.Join(logErr, appendJSON(s, WindowsFile, w))
}

// AddFindings appends to anomalies.jsonl.
func (s *Store) AddFindings(findings ...model.Finding) error {
	return appendJSON(s, AnomaliesFile, findings...)
}

// WriteWhole stores a result that was not written here as it went.
func (s *Store) WriteWhole(r *Result) error {
	errs := []error{s.WriteSummary(&r.Summary), s.AddFindings(r.Findings...), s.copyPods(r.dirs)}
	if r.Merged {
		return errors.Join(append(errs, r.eachWithHistograms(s.AddWindow))...)
	}
	for _, dir := range r.dirs {
		log, err := readIfThere(filepath.Join(dir, LatencyFile))
		errs = append(errs, err, s.Replace(LatencyFile, log), appendJSON(s, WindowsFile, r.Windows...))
	}
	return errors.Join(errs...)
}
