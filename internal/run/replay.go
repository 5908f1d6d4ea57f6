package run

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"podchurn/internal/engine"
	"podchurn/internal/model"
	"podchurn/internal/redact"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/watch"
)

// Replay describes the judging of a saved stream.
type Replay struct {
	// Name is what errors call the stream.
	Name  string
	Exits model.KnownExits
	// KubeletVersion and ExpectClass, where set, replace what a recording says.
	KubeletVersion, ExpectClass string
	Allow                       map[string]float64
	// Known, where set, replaces the recorded run's.
	Known           []model.KnownIssue
	AllowHostKernel bool
	// Pod, where set, names the one whose history the result gets.
	Pod string
	// Dir is empty for no result files.
	Dir              string
	Version, Command string
}

// Verify judges a saved stream. An error means that it could not be read to its end.
func Verify(in io.Reader, config *Replay) (*result.Result, error) {
	if config.Dir == "" {
		return judgeStream(in, config, engine.Observer{})
	}
	store, err := result.Create(config.Dir, result.AnomaliesFile)
	if err != nil {
		return nil, err
	}
	writeErr := store.StartPods()
	pods := result.NewPodRows(func(rows []byte) { writeErr = cmp.Or(writeErr, store.AddPods(rows)) })
	r, err := judgeStream(in, config, engine.Observer{Reached: addRecordedPods(pods), Observed: func(o *model.Observation) {
		if o.Kind == model.Began && o.Config.Simulated {
			pods.Simulated = true
		}
	}})
	if err != nil {
		store.Discard()
		return nil, err
	}
	pods.Flush()
	write := func(store *result.Store) error {
		return errors.Join(writeErr, store.WriteWhole(r))
	}
	return r, report.Fill(store, report.OfRun(r), write)
}

func judgeStream(in io.Reader, config *Replay, observer engine.Observer) (*result.Result, error) {
	// unseen holds the containers of --expect-exit that no pod has had so far.
	unseen := maps.Clone(config.Exits)
	var warnings []string
	redactor := redact.ForStream()
	defaults := config.applyFlags(model.Observation{Config: &model.JudgeConfig{}})
	r, err := engine.Replay(defaults, func(observe func(model.Observation)) (err error) {
		warnings, err = watch.Read(in, func(o model.Observation) {
			switch {
			case o.Kind == model.Began:
				o = config.applyFlags(o)
				redactor = redact.ForRecording(o.Config)
			case o.Kind == model.NodeSeen:
				o.Node.KubeletVersion = cmp.Or(config.KubeletVersion, o.Node.KubeletVersion)
			case o.Pod != nil && len(unseen) > 0:
				for _, c := range slices.Concat(o.Pod.Spec.InitContainers, o.Pod.Spec.Containers) {
					delete(unseen, c.Name)
				}
				for _, c := range o.Pod.Spec.EphemeralContainers {
					delete(unseen, c.Name)
				}
			}
			redactor.Observation(&o)
			observe(o)
		})
		return err
	}, observer)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.Name, err)
	}
	if len(unseen) > 0 {
		names := slices.Sorted(maps.Keys(unseen))
		return nil, fmt.Errorf("no pod in %s has a container named %s; correct %s",
			config.Name, strings.Join(names, " or "), unseen[names[0]].Flag())
	}
	if config.Pod != "" && len(r.Traces) == 0 {
		return nil, fmt.Errorf("%s has no pod named %s; the first column of the run's %s has the names", config.Name, config.Pod, result.PodsFile)
	}
	s := &r.Summary
	s.Notes = append(s.Notes, warnings...)
	s.Pods.Slots = max(s.Pods.Slots, s.Pods.Created+s.Pods.CreateFailed+s.Pods.HeldBack)
	return r, nil
}

// applyFlags overrides a stream's recorded settings with the flags.
func (r *Replay) applyFlags(began model.Observation) model.Observation {
	config := began.Config
	config.Trace = r.Pod
	config.Scenarios = maps.Collect(maps.All(config.Scenarios))
	config.Scenarios[model.AnyScenario] = model.Expect{}
	config.Templates = append(slices.Clip(config.Templates), model.AnyScenario)
	for name, expect := range config.Scenarios {
		expect.Containers = maps.Collect(maps.All(expect.Containers))
		for container, known := range r.Exits {
			expect.Containers[container] = known.Over(expect.Containers[container])
		}
		config.Scenarios[name] = expect
	}
	config.KubeletVersion = cmp.Or(r.KubeletVersion, config.KubeletVersion)
	config.RuntimeClass = cmp.Or(r.ExpectClass, config.RuntimeClass)
	// A recording is judged as the kind of run that made it. Format 1 has no kind, and is treated as a churn.
	info := cmp.Or(began.Run, &model.RunInfo{Kind: model.Churn, Sandbox: model.UnknownSandbox})
	if began.Kind == model.Began {
		info.RecordedKind = info.Kind
	}
	info.Settings.Allow = maps.Collect(maps.All(info.Settings.Allow))
	maps.Copy(info.Settings.Allow, r.Allow)
	info.Settings.RequireVM = info.Settings.RequireVM && !r.AllowHostKernel
	if r.Known != nil {
		info.Settings.Known = r.Known
	}
	info.Kind = model.Verify
	info.Shard = nil
	info.Settings.Command = r.Command
	info.Environment.Podchurn = r.Version
	began.Run = info
	return began
}
