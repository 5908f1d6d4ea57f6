package result

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/spool"
)

// pods.csv.gz is a series of complete gzip members, so it can still be read after podchurn is killed.

// podColumns come before the latencies. Later releases may add columns, and never remove one.
var podColumns = []string{
	"name", "uid", "scenario", "runtimeClass", "node", "createdAt", "deletedAtStage", "rules", "kept", "removed", "simulated", "wave",
}

// batchBytes bounds the rows that wait in memory.
const batchBytes = 256 << 10

// PodRows turns pods into rows, and writes them in batches. It is not safe for concurrent use.
type PodRows struct {
	Simulated bool

	write  func(rows []byte)
	batch  bytes.Buffer
	writer *csv.Writer
	row    []string
}

// NewPodRows returns rows that have no header yet. write owns what it is given.
func NewPodRows(write func(rows []byte)) *PodRows {
	r := &PodRows{write: write}
	r.writer = csv.NewWriter(&r.batch)
	return r
}

func (r *PodRows) add(row []string) {
	_ = r.writer.Write(row) // It only writes to memory.
	if r.batch.Len() > batchBytes {
		r.Flush()
	}
}

// Flush writes the buffered rows.
func (r *PodRows) Flush() {
	r.writer.Flush()
	if r.batch.Len() > 0 {
		r.write(bytes.Clone(r.batch.Bytes()))
		r.batch.Reset()
	}
}

// escapeFormula keeps a spreadsheet from taking a cell for a formula.
func escapeFormula(cell string) string {
	if strings.IndexAny(cell, "\t\r\n") == 0 || strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
		return "'" + cell
	}
	return cell
}

// Add adds the row of a pod.
func (r *PodRows) Add(p *model.PodState) {
	createdAt, wave := "", ""
	if p.Plan.Wave > 0 {
		wave = strconv.Itoa(p.Plan.Wave)
	}
	if at := p.BornAt(); !at.IsZero() {
		createdAt = at.Round(time.Millisecond).Format("2006-01-02T15:04:05.000Z")
	}
	r.row = append(r.row[:0],
		escapeFormula(p.Name), escapeFormula(string(p.UID)), escapeFormula(p.Scenario),
		escapeFormula(p.RuntimeClass), escapeFormula(p.Node), createdAt, string(p.DeletedAtStage), strings.Join(p.Rules, " "),
		strconv.FormatBool(p.Kept), strconv.FormatBool(p.Removed), strconv.FormatBool(r.Simulated), wave)
	for _, latency := range model.PodLatencies {
		cell := ""
		if took, ok := p.Took.Get(latency); ok {
			cell = strconv.FormatFloat(model.Millis(took), 'f', -1, 64)
		}
		r.row = append(r.row, cell)
	}
	_, hasStartSample := p.Took.Get(model.StartLatency)
	r.row = append(r.row, strconv.FormatBool(hasStartSample && p.StartedAt.IsZero()))
	r.add(r.row)
}

// StartPods writes pods.csv.gz with its header alone.
func (s *Store) StartPods() error {
	header := slices.Clone(podColumns)
	for _, latency := range model.PodLatencies {
		header = append(header, string(latency)+"Ms")
	}
	return s.startPods(append(header, "neverStarted"))
}

func (s *Store) startPods(header []string) error {
	member := s.zipper.Zip([]byte(strings.Join(header, ",") + "\n"))
	s.logs[PodsFile] = spool.Continue(filepath.Join(s.Dir, PodsFile), len(member))
	return s.Replace(PodsFile, member)
}

// AddPods appends a batch of final rows, replacing the pending ones.
func (s *Store) AddPods(rows []byte) error { return s.append(PodsFile, s.zipper.Zip(rows)) }

// AddPendingPods appends rows of pods that are still in flight, which remain only if the run is killed.
func (s *Store) AddPendingPods(rows []byte) error { return s.logs[PodsFile].Draft(s.zipper.Zip(rows)) }

// DropPendingPods removes those rows.
func (s *Store) DropPendingPods() error { return s.logs[PodsFile].Flush() }

// copyPods joins the rows of these folders under one header. An older result has none.
func (s *Store) copyPods(dirs []string) (err error) {
	var header []string
	rows := NewPodRows(func(rows []byte) { err = cmp.Or(err, s.AddPods(rows)) })
	for _, dir := range dirs {
		path := filepath.Join(dir, PodsFile)
		readErr := eachRow(path, func(row []string, isHeader bool) error {
			switch {
			case !isHeader:
				rows.add(row)
			case header == nil:
				header = row
				return s.startPods(header)
			case !slices.Equal(row, header):
				return errors.New("it has other columns than the first shard's")
			}
			return nil
		})
		if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
			return fmt.Errorf("%s cannot be read: %w; remove the file to go on without its rows", path, readErr)
		}
	}
	rows.Flush()
	return err
}

func eachRow(path string, visit func(row []string, isHeader bool) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if isTruncated(err) {
		return nil
	}
	if err != nil {
		return err
	}
	reader := csv.NewReader(unzipped)
	for isHeader := true; ; isHeader = false {
		row, err := reader.Read()
		if isTruncated(err) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(row, isHeader); err != nil {
			return err
		}
	}
}

// isTruncated treats an unexpected EOF as the end: a power loss can truncate the last batch. missingRows reports the gap.
func isTruncated(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
