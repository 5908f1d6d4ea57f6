package run

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	"podchurn/internal/engine"
	"podchurn/internal/metrics"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/watch"
)

// diskQueueDepth lets the disk stall for some seconds of a recording before the loop has to wait.
const diskQueueDepth = 4096

// outputs are where a churn or a check goes as it runs.
type outputs struct {
	writer
	recorder *watch.Recorder
	metrics  *metrics.Server
	// pods belongs to the loop while that runs.
	pods *result.PodRows
	// addEarlierLoads, where set, adds the earlier loads to the result of one.
	addEarlierLoads func(*result.Result) *result.Result
	// keepsFinding, where set, picks the findings that are written. It is called on the loop.
	keepsFinding func(*model.Finding) bool
	// retryNotes has a note for each file whose writes failed and were retried.
	retryNotes map[string]string
}

func (o *outputs) open(config *Config) (err error) {
	if err := o.openFiles(config); err != nil {
		return err
	}
	if config.MetricsAddr != "" {
		o.metrics, err = metrics.Listen(config.MetricsAddr)
		if err != nil {
			return err
		}
		config.Notes = append(config.Notes, "metrics are at http://"+o.metrics.Address()+"/metrics")
	}
	return nil
}

func (o *outputs) openFiles(config *Config) (err error) {
	o.retryNotes = map[string]string{}
	o.Store, err = result.Create(config.Dir, result.AnomaliesFile, result.WindowsFile, result.LatencyFile)
	if err != nil {
		return err
	}
	if err := o.StartPods(); err != nil {
		return fmt.Errorf("cannot write results: %w; choose another --out", err)
	}
	if o.Owns(config.Record) {
		return fmt.Errorf("--record %s names one of the result's own files; choose another name, such as recording.jsonl.gz", config.Record)
	}
	if config.Record != "" {
		o.recorder, err = watch.NewRecorder(config.Record)
		if err != nil {
			return fmt.Errorf("cannot record: %w; pass another --record", err)
		}
	}
	return nil
}

// discard removes the files that openFiles made.
func (o *outputs) discard(config *Config) {
	o.discardRecording(config)
	if o.Store != nil {
		o.Discard()
	}
}

func (o *outputs) discardRecording(config *Config) {
	if o.recorder != nil {
		_ = errors.Join(o.recorder.Close(), os.Remove(config.Record)) // Nothing in it is needed.
		o.recorder = nil
	}
}

func (o *outputs) closeRecording() {
	if o.recorder != nil {
		o.checkWrite(o.recorder.Close())
	}
}

// openQueues returns the queues of one load. drain writes what the load has left in them.
func (o *outputs) openQueues() (disk, screen queue, drain func()) {
	disk, closeDisk := newQueue(diskQueueDepth)
	screen, closeScreen := newQueue(screenQueueDepth)
	return disk, screen, func() {
		o.pods.Flush()
		closeDisk()
		closeScreen()
	}
}

// observer saves a run as it goes, on the disk's queue.
func (o *outputs) observer(disk queue, simulated bool) engine.Observer {
	o.pods = result.NewPodRows(func(rows []byte) { disk <- func() { o.noteRetry(o.AddPods(rows)) } })
	pending := result.NewPodRows(func(rows []byte) { disk <- func() { o.noteRetry(o.AddPendingPods(rows)) } })
	o.pods.Simulated, pending.Simulated = simulated, simulated
	observer := engine.Observer{
		Reached: addRecordedPods(o.pods),
		Unrecorded: func(each func(func(*model.PodState))) {
			o.pods.Flush()
			disk <- func() { o.noteRetry(o.DropPendingPods()) }
			each(pending.Add)
			pending.Flush()
		},
		Found: func(finding model.Finding) {
			if o.keepsFinding == nil || o.keepsFinding(&finding) {
				disk <- func() { o.noteRetry(o.AddFindings(finding)) }
			}
		},
		Checkpoint: o.checkpointer(disk),
	}
	if o.recorder != nil {
		observer.Observed = func(seen *model.Observation) {
			copied := *seen
			disk <- func() { o.noteRetry(o.recorder.Record(copied)) }
		}
	}
	return observer
}

// checkpointer drops a summary that a newer one has overtaken, so that they cannot pile up behind a slow disk.
func (o *outputs) checkpointer(disk queue) func(*stats.Window, func() *result.Result) {
	// Each job has its own pointer to its snapshot. Clearing that frees the memory while the job still waits.
	newest := new(atomic.Pointer[func() *result.Result])
	return func(window *stats.Window, snapshot func() *result.Result) {
		own := new(atomic.Pointer[func() *result.Result])
		own.Store(&snapshot)
		newest.Store(nil)
		newest = own
		disk <- func() {
			if o.recorder != nil {
				o.noteRetry(o.recorder.Flush())
			}
			if window != nil {
				o.noteRetry(o.AddWindow(window))
			}
			if due := own.Swap(nil); due != nil {
				o.saveCheckpoint((*due)())
			}
		}
	}
}

func (o *outputs) saveCheckpoint(r *result.Result) {
	if o.addEarlierLoads != nil {
		r = o.addEarlierLoads(r)
	}
	// After a signal, a kill may follow at any moment.
	if r.Summary.Interrupted {
		o.save(r)
	} else {
		o.noteRetry(o.WriteSummary(&r.Summary))
	}
}

func addRecordedPods(rows *result.PodRows) func(model.Milestone, *model.PodState) {
	return func(milestone model.Milestone, state *model.PodState) {
		if milestone == model.Recorded {
			rows.Add(state)
		}
	}
}

// noteRetry handles the error of a write that will be retried. It reports each file once.
func (o *outputs) noteRetry(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			o.noteRetry(each)
		}
		return
	}
	var failed *fs.PathError
	if !errors.As(err, &failed) {
		o.checkWrite(err)
		return
	}
	if o.retryNotes[failed.Path] == "" {
		o.retryNotes[failed.Path] = fmt.Sprintf("writes to %s failed, and were tried again later: %v", failed.Path, failed.Err)
		o.terminal.Note(fmt.Sprintf("cannot write %s: %v; podchurn keeps trying", failed.Path, failed.Err))
	}
}

// save writes a result. A failure to do so changes the verdict, so it is then written once more.
func (o *outputs) save(r *result.Result) *result.Result {
	for _, note := range slices.Sorted(maps.Values(o.retryNotes)) {
		if !slices.Contains(r.Summary.Notes, note) {
			r.Summary.Notes = append(slices.Clip(r.Summary.Notes), note)
		}
	}
	if o.writeError != "" && !slices.Contains(r.Summary.RunErrors, o.writeError) {
		r.Summary.RunErrors = append(r.Summary.RunErrors, o.writeError)
		verdict.Decide(&r.Summary)
	}
	known := o.writeError
	o.write(r)
	if o.writeError != known {
		return o.save(r)
	}
	return r
}

// write flushes the buffered rows first, then the summary, and then every rendering.
func (o *outputs) write(r *result.Result) {
	o.checkWrite(o.Flush())
	o.checkWrite(o.WriteSummary(&r.Summary))
	var err error
	r.Windows, err = result.LoadWindows(o.Dir)
	o.checkWrite(errors.Join(err, report.Render(o.Store, report.OfRun(r))))
}

// writer holds a result folder, and remembers the first write that failed. The run goes on: space
// may come back, and the clean-up must happen either way. One goroutine uses it at a time.
type writer struct {
	*result.Store
	terminal   *report.Terminal
	writeError string
}

func (w *writer) checkWrite(err error) {
	if err != nil && w.writeError == "" {
		w.writeError = "results were not written in full: " + err.Error()
		w.terminal.Note(w.writeError)
	}
}
