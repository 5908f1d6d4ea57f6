package run

import (
	"errors"
	"fmt"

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
}

func (o *outputs) open(config *Config) (err error) {
	if o.Store, err = result.Create(config.Dir, result.AnomaliesFile, result.WindowsFile, result.LatencyFile); err != nil {
		return err
	}
	if config.Record != "" {
		if o.recorder, err = watch.NewRecorder(config.Record); err != nil {
			return fmt.Errorf("cannot record: %w; pass another --record", err)
		}
	}
	if config.MetricsAddr != "" {
		if o.metrics, err = metrics.Listen(config.MetricsAddr, config.Load.QPS, config.Simulated); err != nil {
			return err
		}
		config.Notes = append(config.Notes, "metrics are at http://"+o.metrics.Address()+"/metrics")
	}
	return nil
}

// observer saves a run as it goes, on the disk's queue.
func (o *outputs) observer(disk queue) engine.Observer {
	observer := engine.Observer{
		Found: func(finding model.Finding) { disk <- func() { o.check(o.AddFindings(finding)) } },
		Checkpoint: func(window *stats.Window, snapshot func() *result.Result) {
			disk <- func() {
				if o.recorder != nil {
					o.check(o.recorder.Flush())
				}
				if window != nil {
					o.check(o.AddWindow(window))
				}
				// After a signal, a kill may follow at any moment.
				if r := snapshot(); r.Summary.Interrupted {
					o.save(r)
				} else {
					o.check(o.WriteSummary(&r.Summary))
				}
			}
		},
	}
	if o.recorder != nil {
		observer.Observed = func(seen *model.Observation) {
			copied := *seen
			disk <- func() { o.recorder.Record(copied) }
		}
	}
	return observer
}

// save writes the summary first and then every rendering. A failure to do so changes the verdict,
// so they are then written once more.
func (o *outputs) save(r *result.Result) *result.Result {
	if o.mishap != "" {
		r.Summary.Mishaps = append(r.Summary.Mishaps, o.mishap)
		verdict.Decide(&r.Summary)
	}
	known := o.mishap
	o.check(o.WriteSummary(&r.Summary))
	var err error
	r.Windows, err = result.LoadWindows(o.Dir)
	if o.check(errors.Join(err, report.Render(o.Store, report.OfRun(r)))); o.mishap != known {
		return o.save(r)
	}
	return r
}
