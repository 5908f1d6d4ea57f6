package run

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"podchurn/internal/explore"
	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/repro"
	"podchurn/internal/result"
	"podchurn/internal/verify"
)

// This file writes what an explore has found.

// Report implements explore.Runner. The first finding's files are at the top of the result's folder.
func (e *explorer) Report(f *explore.Finding) {
	d := result.Discovery{
		Rule:      f.Signature.Rule,
		Message:   f.Signature.Message,
		Stored:    f.IsStored,
		After:     f.After,
		First:     f.First.Words(),
		Features:  append([]string{}, f.Case.Words()...),
		Shrunk:    f.IsShrunk,
		Again:     countOf("", f.Again),
		OnDefault: countOf("", f.OnDefault),
		Folder:    ".",
	}
	if n := len(e.outcome.Findings); n > 0 {
		d.Folder = fmt.Sprint("finding-", n+1)
	}
	d.Command = e.CheckCommand(filepath.Join(e.Dir, d.Folder, result.ScenarioFile))
	e.outcome.Findings = append(e.outcome.Findings, d)
	e.terminal.Discovered(&d)

	outcome := e.outcomeOf(f)
	options := e.kitOptions(outcome, e.CheckCommand(result.ScenarioFile))
	options.Scenario = new(e.preflight.Session.Prepare(f.Example.Scenario, ""))
	kit, err := repro.NewKit(options)
	issue := report.Issue(&e.total.Summary, &e.total.Summary, &outcome.Repro, outcome.Finding, kit)
	e.checkWrite(errors.Join(err, e.AddKit(d.Folder, kit, issue)))
}

func countOf(name string, count explore.Count) result.Count {
	return result.Count{Name: name, Pods: count.Shown, Of: count.Of}
}

// outcomeOf puts a finding in the terms of a repro, whose files it gets.
func (e *explorer) outcomeOf(f *explore.Finding) *repro.Outcome {
	p := f.Example
	finding := p.FindingOf(f.Signature)
	outcome := &repro.Outcome{Finding: finding}
	outcome.Repro = result.Repro{Rule: f.Signature.Rule, Replayed: countOf("", f.Again), Reproduced: f.Again.Shown > 0}
	outcome.Example = &repro.Pod{
		Plan:         p.State.Plan,
		DeletedAt:    p.State.DeletedAtStage,
		SinceBinding: p.DeleteSentAt.Sub(p.State.BoundAt),
		Finding:      finding,
		BeforeDelete: p.ShowedBeforeDelete(f.Signature),
		WasAlone:     p.WasAlone,
		Met:          p.MetAtDelete,
	}
	if f.OnDefault.Of > 0 {
		counts := []result.Count{countOf(e.preflight.Environment.ClassNames()[0], f.Again), countOf(model.NoRuntimeClass, f.OnDefault)}
		outcome.Questions = append(outcome.Questions, repro.WeighFactor(result.RuntimeFactor, counts))
	}
	besideOthers := explore.Count{Shown: f.Again.Shown - f.Alone.Shown, Of: f.Again.Of - f.Alone.Of}
	if f.Again.Shown == 0 {
		// The first pod is then all that is known of its rate.
		besideOthers = explore.Count{Shown: 1, Of: besideOthers.Of + 1}
	}
	counts := []result.Count{countOf(result.Alone, f.Alone), countOf(result.BesideOthers, besideOthers)}
	outcome.Questions = append(outcome.Questions, repro.WeighFactor(result.CompanyFactor, counts))
	return outcome
}

// evidence keeps the first few findings of each signature over all loads, and the scenarios of their pods.
type evidence struct {
	findings []model.Finding
	counts   map[model.Signature]int
	// scenarios has the documents of generated.yaml.
	scenarios []string
}

func (v *evidence) keeps(finding *model.Finding) bool {
	const maxFindings = 1000
	isRare := slices.ContainsFunc(finding.Signatures, func(s model.Signature) bool { return v.counts[s] < verify.EvidencePerSignature })
	if !isRare || len(v.findings) == maxFindings {
		return false
	}
	for _, signature := range finding.Signatures {
		v.counts = model.Counted(v.counts, signature, 1)
	}
	v.findings = append(v.findings, *finding)
	return true
}

// addScenarios writes those of the pods that have a finding in the result, warnings included.
func (v *evidence) addScenarios(store *result.Store, pods []*explore.Pod) error {
	before := len(v.scenarios)
	for _, p := range pods {
		if !slices.ContainsFunc(v.findings, func(f model.Finding) bool { return f.Scenario == p.Scenario.Name }) {
			continue
		}
		document, err := p.Scenario.YAML()
		if err != nil {
			return err
		}
		v.scenarios = append(v.scenarios, document)
	}
	if len(v.scenarios) == before {
		return nil
	}
	return store.Replace(result.GeneratedFile, []byte(strings.Join(v.scenarios, "---\n")))
}
