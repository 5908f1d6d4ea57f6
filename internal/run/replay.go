package run

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
	"podchurn/internal/watch"
)

// Replay describes the judging of a saved stream.
type Replay struct {
	// Name is what errors call the stream.
	Name  string
	Exits map[string]model.Exit
	// KubeletVersion and ExpectClass, where set, replace what a recording says.
	KubeletVersion, ExpectClass string
	Allow                       map[string]float64
	// Dir is empty for no result files.
	Dir              string
	Version, Command string
}

// replayer feeds a stream to the judge and the tally of a live run.
type replayer struct {
	*stats.Tally
	config *Replay
	judge  *verify.Judge
	result result.Result
	// unseen holds the containers of --expect-exit that no pod has had so far.
	unseen map[string]model.Exit
}

// Verify judges a saved stream. An error means that it could not be read to its end.
func Verify(in io.Reader, config *Replay) (*result.Result, error) {
	var store *result.Store
	if config.Dir != "" {
		var err error
		if store, err = result.Create(config.Dir, result.AnomaliesFile); err != nil {
			return nil, err
		}
	}
	r, err := judgeStream(in, config)
	switch {
	case store == nil:
		return r, err
	case err != nil:
		store.Discard()
		return nil, err
	}
	return r, report.WriteResult(store, r)
}

func judgeStream(in io.Reader, config *Replay) (*result.Result, error) {
	p := &replayer{Tally: stats.NewTally(time.Time{}, nil), config: config, unseen: maps.Clone(config.Exits)}
	p.judge = verify.New(p.amend(model.JudgeConfig{}), p)
	s := &p.result.Summary
	*s = result.Summary{
		SchemaVersion: result.SchemaVersion, Kind: model.Verify, Finished: true, Sandbox: model.UnknownSandbox,
		Settings: model.Settings{Command: config.Command, Allow: config.Allow}, Environment: model.Environment{Podchurn: config.Version},
	}
	var err error
	if s.Notes, err = watch.Read(in, p.observe); err != nil {
		return nil, fmt.Errorf("%s: %w", config.Name, err)
	}
	if len(p.unseen) > 0 {
		return nil, errors.New("no pod in " + config.Name + " has a container named " + strings.Join(slices.Sorted(maps.Keys(p.unseen)), " or ") + "; correct --expect-exit")
	}
	p.judge.End()
	s.Counts = p.Snapshot()()
	s.Pods.Slots = s.Pods.Created + s.Pods.CreateFailed + s.Pods.HeldBack
	s.Decide()
	return &p.result, nil
}

// amend lays the flags over a stream's own terms.
func (p *replayer) amend(terms model.JudgeConfig) model.JudgeConfig {
	terms.Scenarios = maps.Collect(maps.All(terms.Scenarios))
	terms.Scenarios[verify.AnyScenario] = model.Expect{}
	for name, expect := range terms.Scenarios {
		expect.Containers = maps.Collect(maps.All(expect.Containers))
		for container, exit := range p.config.Exits {
			known := expect.Containers[container]
			known.Exit = &exit
			expect.Containers[container] = known
		}
		terms.Scenarios[name] = expect
	}
	terms.KubeletVersion, terms.RuntimeClass = cmp.Or(p.config.KubeletVersion, terms.KubeletVersion), cmp.Or(p.config.ExpectClass, terms.RuntimeClass)
	return terms
}

func (p *replayer) observe(o model.Observation) {
	s := &p.result.Summary
	switch {
	case o.Kind == model.Began:
		o.Config = new(p.amend(*o.Config))
		s.RunID, s.Simulated, s.StartedAt = o.Config.RunID, o.Config.Simulated, o.At
	case o.Kind == model.NodeSeen && p.config.KubeletVersion != "":
		o.Node.KubeletVersion = p.config.KubeletVersion
	case o.Pod != nil && len(p.unseen) > 0:
		for _, c := range slices.Concat(o.Pod.Spec.InitContainers, o.Pod.Spec.Containers) {
			delete(p.unseen, c.Name)
		}
	}
	s.EndedAt = o.At
	p.Observe(&o)
	p.judge.Observe(o)
}

// Documented implements verify.Listener. The tally does the rest.
func (p *replayer) Documented(finding model.Finding) {
	p.result.Findings = append(p.result.Findings, finding)
}
