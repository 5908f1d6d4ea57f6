package engine

import (
	"podchurn/internal/model"
	"podchurn/internal/result"
)

// Replay judges the observations that read passes on. began gives the settings, unless the stream
// opens with its own. A recording that lacks its end gives a result that is not Finished.
func Replay(began model.Observation, read func(observe func(model.Observation)) error, observers ...Observer) (*result.Result, error) {
	var p *pipeline
	ended := true
	err := read(func(o model.Observation) {
		if p == nil && o.Kind == model.Began {
			p = newPipeline(&o, observers)
			ended = o.Config.Lacks.End
		} else if p == nil {
			p = newPipeline(&began, observers)
		}
		ended = ended || o.Kind == model.Ended
		if o.Kind != model.Ended {
			p.observe(&o)
		}
	})
	if err != nil {
		return nil, err
	}
	p.observe(&model.Observation{Kind: model.Ended, At: p.now})
	p.result.Summary.Finished = p.result.Summary.Finished && ended
	return p.snapshot()(), nil
}
