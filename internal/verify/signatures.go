package verify

import (
	"slices"

	"podchurn/internal/facts"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/runtimes"
	"podchurn/internal/signature"
)

const (
	// EvidencePerSignature is how many findings of each signature keep their evidence, however many its rule has had.
	EvidencePerSignature = 3
	// maxSignatures bounds those of one rule, for a runtime whose every message differs.
	maxSignatures = 100
)

// signatureCounts has the findings so far, by rule and signature.
type signatureCounts map[string]map[model.Signature]int

// isRare reports whether one of the finding's signatures still lacks examples.
func (c signatureCounts) isRare(f *model.Finding) bool {
	return slices.ContainsFunc(f.Signatures, func(s model.Signature) bool { return c[f.Rule][s] < EvidencePerSignature })
}

// add counts a finding, and reports whether it is one of the first of a signature.
func (c signatureCounts) add(f *model.Finding) (isRare bool) {
	for i, s := range f.Signatures {
		if c[f.Rule][s] == 0 && len(c[f.Rule]) >= maxSignatures {
			f.Signatures[i] = model.Signature{Rule: f.Rule, Message: model.OverflowMessage}
		}
	}
	f.Signatures = slices.Compact(f.Signatures)
	isRare = c.isRare(f)
	for _, s := range f.Signatures {
		c[f.Rule] = model.Counted(c[f.Rule], s, 1)
	}
	return isRare
}

// runtimeError bounds a runtime's message for a finding, and keeps its end, which has the cause.
func runtimeError(message string) string {
	const longest = 1000
	return phrase.ShortenMiddle(runtimes.WithoutBacktrace(message), longest)
}

func signatureOf(s *symptom) model.Signature {
	p := s.pod
	message := s.detail
	// A timeout reads the same whatever its cause.
	if event := p.Event(s.rule.causeEvents...); event != nil {
		message += "; " + event.Reason + ": " + event.Message
	}
	return model.Signature{
		Rule:    s.rule.Name,
		Stage:   findingStage(p),
		Message: signature.OfFinding(message, p.Name, p.Latest.Namespace, p.Node),
	}
}

func findingStage(p *facts.Pod) model.FindingStage {
	switch {
	case p.DeleteRequested():
		return model.FoundStopping
	case p.Ran:
		return model.FoundRunning
	default:
		return model.FoundStarting
	}
}

// resourceSignatures has one for each kind and place, since the pods of one defect do not all keep the same set.
func resourceSignatures(resources []model.Resource) (signatures []model.Signature) {
	for _, r := range resources {
		s := model.Signature{Stage: model.FoundGone, Message: signature.OfResource(r)}
		if !slices.Contains(signatures, s) {
			signatures = append(signatures, s)
		}
	}
	return signatures
}

// signNodeFinding completes the signatures of a finding from a rule that judges nodes or the whole run.
func signNodeFinding(f *model.Finding) {
	if len(f.Signatures) == 0 {
		f.Signatures = []model.Signature{{Message: signature.OfFinding(f.Detail, "", "", f.Node)}}
	}
	for i := range f.Signatures {
		f.Signatures[i].Rule = f.Rule
	}
}

// countFinding counts a finding, and says how much of its evidence is kept.
func (j *Judge) countFinding(rule *Rule, f *model.Finding, class string) evidenceKept {
	isRare := j.signatures.add(f)
	j.listener.Signed(f, class)
	j.documented[rule.Name]++
	switch n := j.documented[rule.Name]; {
	case isRare || n <= EvidencePerRule:
		return keepWithLog
	case n <= rule.maxDocumented:
		return keepWithoutLog
	default:
		return keepNothing
	}
}

type evidenceKept int

const (
	keepNothing evidenceKept = iota
	keepWithoutLog
	keepWithLog
)
