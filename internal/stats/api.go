package stats

import (
	"cmp"
	"time"

	"podchurn/internal/model"
)

// API counts calls and their errors, which are never anomalies.
type API struct {
	Calls int `json:"calls"`
	// Errors is by verb and then by cause.
	Errors        map[string]map[model.Cause]int `json:"errors"`
	LastError     string                         `json:"lastError,omitempty"`
	OutageSeconds float64                        `json:"outageSeconds"`
	Gaps          int                            `json:"gaps"`
}

func (a *API) addErrors(verb string, cause model.Cause, n int) {
	if a.Errors[verb] == nil {
		a.Errors[verb] = map[model.Cause]int{}
	}
	a.Errors[verb][cause] += n
}

func (a *API) add(more *API) {
	a.Calls += more.Calls
	a.Gaps += more.Gaps
	a.OutageSeconds = max(a.OutageSeconds, more.OutageSeconds)
	a.LastError = cmp.Or(more.LastError, a.LastError)
	for verb, causes := range more.Errors {
		for cause, n := range causes {
			a.addErrors(verb, cause, n)
		}
	}
}

func (t *Tally) countCall(o *model.Observation) {
	failed := o.IsAPIError()
	if failed || o.Kind == model.CreateAnswered || o.Kind == model.DeleteAnswered || o.Kind == model.WearDone {
		t.counts.API.Calls++
		t.countForThresholds(APIErrorRate, 1, 0)
	}
	if !failed {
		return
	}
	t.counts.API.addErrors(o.Failure.Verb, o.Failure.Cause, 1)
	t.counts.API.LastError = o.Failure.Message
	t.window.APIErrors++
	t.MetricsSink.Failed(o.Failure)
	t.countForThresholds(APIErrorRate, 0, 1)
}

func (t *Tally) countOutage(until time.Time) {
	if !t.outageCountedUntil.IsZero() && until.After(t.outageCountedUntil) {
		seconds := until.Sub(t.outageCountedUntil).Seconds()
		t.counts.API.OutageSeconds += seconds
		t.window.OutageSeconds += seconds
		t.outageCountedUntil = until
	}
}

// OutageBegan is when the watch was lost, or zero while it works.
func (t *Tally) OutageBegan() time.Time { return t.outageBegan }
