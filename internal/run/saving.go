package run

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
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
	// complete, where set, adds the earlier loads to the result of one.
	complete func(*result.Result) *result.Result
	// delays has a note for each file that could not be written for a time.
	delays map[string]string
}

func (o *outputs) open(config *Config) (err error) {
	o.delays = map[string]string{}
	if o.Store, err = result.Create(config.Dir, result.AnomaliesFile, result.WindowsFile, result.LatencyFile); err != nil {
		return err
	}
	if err := o.StartPods(); err != nil {
		return fmt.Errorf("cannot write results: %w; choose another --out", err)
	}
	if o.Owns(config.Record) {
		return fmt.Errorf("--record %s names one of the result's own files; choose another name, such as recording.jsonl.gz", config.Record)
	} else if config.Record != "" {
		if o.recorder, err = watch.NewRecorder(config.Record); err != nil {
			return fmt.Errorf("cannot record: %w; pass another --record", err)
		}
	}
	if config.MetricsAddr != "" {
		if o.metrics, err = metrics.Listen(config.MetricsAddr); err != nil {
			return err
		}
		config.Notes = append(config.Notes, "metrics are at http://"+o.metrics.Address()+"/metrics")
	}
	return nil
}

// observer saves a run as it goes, on the disk's queue.
func (o *outputs) observer(disk queue, simulated bool) engine.Observer {
	o.pods = result.NewPodRows(func(rows []byte) { disk <- func() { o.noteDelay(o.AddPods(rows)) } })
	pending := result.NewPodRows(func(rows []byte) { disk <- func() { o.noteDelay(o.AddPendingPods(rows)) } })
	o.pods.Simulated, pending.Simulated = simulated, simulated
	observer := engine.Observer{
		Reached: recordInto(o.pods),
		Unrecorded: func(each func(func(*model.PodState))) {
			o.pods.Flush()
			disk <- func() { o.noteDelay(o.DropPendingPods()) }
			each(pending.Add)
			pending.Flush()
		},
		Found:      func(finding model.Finding) { disk <- func() { o.noteDelay(o.AddFindings(finding)) } },
		Checkpoint: o.checkpointer(disk),
	}
	if o.recorder != nil {
		observer.Observed = func(seen *model.Observation) {
			copied := *seen
			disk <- func() { o.noteDelay(o.recorder.Record(copied)) }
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
				o.noteDelay(o.recorder.Flush())
			}
			if window != nil {
				o.noteDelay(o.AddWindow(window))
			}
			if due := own.Swap(nil); due != nil {
				o.saveSoFar((*due)())
			}
		}
	}
}

func (o *outputs) saveSoFar(r *result.Result) {
	if o.complete != nil {
		r = o.complete(r)
	}
	// After a signal, a kill may follow at any moment.
	if r.Summary.Interrupted {
		o.save(r)
	} else {
		o.noteDelay(o.WriteSummary(&r.Summary))
	}
}

func recordInto(rows *result.PodRows) func(model.Milestone, *model.PodState) {
	return func(milestone model.Milestone, state *model.PodState) {
		if milestone == model.Recorded {
			rows.Add(state)
		}
	}
}

// noteDelay takes the outcome of a write that a later one makes up for. It tells of each file once.
func (o *outputs) noteDelay(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			o.noteDelay(each)
		}
		return
	}
	var failed *fs.PathError
	if !errors.As(err, &failed) {
		o.check(err)
		return
	}
	if o.delays[failed.Path] == "" {
		o.delays[failed.Path] = fmt.Sprintf("writes to %s failed, and were tried again later: %v", failed.Path, failed.Err)
		o.terminal.Note(fmt.Sprintf("cannot write %s: %v; podchurn keeps trying", failed.Path, failed.Err))
	}
}

// save writes a result. A failure to do so changes the verdict, so it is then written once more.
func (o *outputs) save(r *result.Result) *result.Result {
	for _, note := range slices.Sorted(maps.Values(o.delays)) {
		if !slices.Contains(r.Summary.Notes, note) {
			r.Summary.Notes = append(slices.Clip(r.Summary.Notes), note)
		}
	}
	if o.mishap != "" && !slices.Contains(r.Summary.RunErrors, o.mishap) {
		r.Summary.RunErrors = append(r.Summary.RunErrors, o.mishap)
		verdict.Decide(&r.Summary)
	}
	known := o.mishap
	if o.write(r); o.mishap != known {
		return o.save(r)
	}
	return r
}

// write puts what waits for the disk first, then the summary, and then every rendering.
func (o *outputs) write(r *result.Result) {
	o.check(o.Flush())
	o.check(o.WriteSummary(&r.Summary))
	var err error
	r.Windows, err = result.LoadWindows(o.Dir)
	o.check(errors.Join(err, report.Render(o.Store, report.OfRun(r))))
}

// writer holds a result folder, and remembers the first write that failed. The run goes on: space
// may come back, and the clean-up must happen either way. One goroutine uses it at a time.
type writer struct {
	*result.Store
	terminal *report.Terminal
	mishap   string
}

func (w *writer) check(err error) {
	if err != nil && w.mishap == "" {
		w.mishap = "results were not written in full: " + err.Error()
		w.terminal.Note(w.mishap)
	}
}
