package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
)

// Banner says, before the first pod, what is about to happen and where.
func (t *Terminal) Banner(runID string, simulated bool, env *model.Environment, load string, maxInFlight int, cleanup string) {
	title := "podchurn run " + runID
	if simulated {
		title += " (SIMULATED)"
	}
	class := cmp.Or(env.RuntimeClass, "none: the default runtime")
	if env.Handler != "" {
		class += " (handler " + env.Handler + ")"
	}
	t.write(false, func(p *page) {
		p.wrap(bold, "", title)
		p.wrap(normal, "  context       ", env.Context+" ("+env.Server+")")
		p.wrap(normal, "  namespace     ", env.Namespace)
		p.wrap(normal, "  RuntimeClass  ", class)
		if versus := env.ClassNames()[1:]; len(versus) > 0 {
			p.wrap(normal, "  versus        ", strings.Join(versus, ", "))
		}
		p.wrap(normal, "  load          ", load)
		p.wrap(normal, "  in flight     ", "at most "+plural(maxInFlight, "pod"))
		if cleanup != "" {
			// It stays on one line, to be copied.
			p.line(normal, "  clean up      "+cleanup)
		}
	})
}

// Progress is the state of a load.
type Progress struct {
	Elapsed, Left time.Duration
	// Planned is the number of pods of a check, and zero in a churn.
	Planned       int
	Rate          stats.Throughput
	Pods          stats.Pods
	Cap, InFlight int
	Shape         model.Shape
	// Rules has those that have fired.
	Rules                []string
	Start, Terminate     stats.Latency
	Violations, Warnings int

	StartingBackground, Draining, Outage, Simulated bool
}

// position returns the share of the load that is done, and describes it.
func (s *Progress) position() (done float64, text string) {
	text = durationText(s.Elapsed)
	switch {
	case s.Planned > 0:
		done = float64(s.Pods.Removed) / float64(s.Planned)
		text += fmt.Sprintf(", %d of %d done", s.Pods.Removed, s.Planned)
	case s.StartingBackground:
		text += fmt.Sprintf(", %d of %d background pods up", s.Pods.BackgroundUp, s.Shape.Background)
	case s.Draining:
		done = 1
		text += ", draining"
	default:
		done = s.Elapsed.Seconds() / (s.Elapsed + max(s.Left, 1)).Seconds()
		text += ", " + durationText(s.Left) + " left"
	}
	if s.Outage {
		text += ", API server unreachable"
	}
	if s.Simulated {
		text += " (simulated)"
	}
	return min(done, 1), text
}

// Progress redraws the live view, or prints one line where there is no terminal.
func (t *Terminal) Progress(s *Progress) {
	done, position := s.position()
	rate := result.Number(s.Rate.Achieved) + " of " + result.Number(s.Rate.Requested) + " pods/s"
	if s.Planned > 0 {
		rate = count(s.Pods.Created) + " created"
	} else if !s.Shape.IsEven() {
		rate = count(s.Pods.Churned()) + " of " + plural(max(s.Pods.Slots-s.Pods.Background, 0), "pod") + " sent"
	}
	anomalies := plural(s.Violations, "violation") + ", " + plural(s.Warnings, "warning") + prefixed(": ", strings.Join(s.Rules, ", "))
	if !t.live {
		t.write(false, func(p *page) {
			p.line(normal, fmt.Sprintf("%s | %s | %d in flight | start %s | %s", position, rate, s.InFlight, percentilesText(s.Start), anomalies))
		})
		return
	}
	const barWidth = 20
	filled := int(done * barWidth)
	alarm := normal
	if s.Violations > 0 {
		alarm = red
	}
	t.write(true, func(p *page) {
		// A line that the terminal wrapped would break the next erase, so each is cut to fit.
		row := func(s style, text string) { p.line(s, fmt.Sprintf("%.*s", cmp.Or(p.width, 80)-1, text)) }
		row(bold, "["+strings.Repeat("#", filled)+strings.Repeat(".", barWidth-filled)+"] "+position)
		row(normal, "  rate       "+rate)
		row(normal, fmt.Sprintf("  pods       %s in flight of %s, %s removed, %s held back",
			count(s.InFlight), count(s.Cap), count(s.Pods.Removed), count(s.Pods.HeldBack)))
		row(normal, "  start      "+percentilesText(s.Start))
		row(normal, "  terminate  "+percentilesText(s.Terminate))
		row(alarm, "  anomalies  "+anomalies)
	})
}

var expectationLabels = map[verdict.Expectation]string{
	verdict.ExpectAllowed:     "allowed up to a rate",
	verdict.ExpectKnown:       "known",
	verdict.ExpectUnsupported: "unsupported",
}

// Fired names a rule at its first finding.
func (t *Terminal) Fired(finding *model.Finding, expectation verdict.Expectation) {
	tone := yellow
	e := exampleOf(&model.Finding{Pod: finding.Pod, Node: finding.Node, Detail: finding.Detail})
	if finding.Severity == model.Violation && expectation == verdict.ExpectNew {
		tone = red
	}
	t.write(false, func(p *page) {
		p.wrap(tone, cmp.Or(expectationLabels[expectation], string(finding.Severity))+": ", finding.Rule+", first in "+e.Subject+": "+e.Detail)
	})
}

// StepProgress shows a step of a search that is still going.
func (t *Terminal) StepProgress(step *result.SizeStep, s *Progress) {
	text := stepHead(step) + durationText(s.Elapsed)
	if s.StartingBackground {
		t.progressLine(text + fmt.Sprintf(": %d of %d background pods up", s.Pods.BackgroundUp, s.Shape.Background))
		return
	}
	if s.Left > 0 {
		text += " of " + durationText(s.Elapsed+s.Left)
	}
	text += fmt.Sprintf(": %d of %d started, %d in flight", s.Pods.Ran, s.Pods.Churned(), s.InFlight)
	t.progressLine(text)
}

// SearchProgress shows the search of --qps auto.
func (t *Terminal) SearchProgress(p *Progress) {
	t.progressLine(fmt.Sprintf("  %s | %s removed | %d in flight", durationText(p.Elapsed), plural(p.Pods.Removed, "pod"), p.InFlight))
}

// progressLine is replaced by the next line, where there is a terminal.
func (t *Terminal) progressLine(text string) {
	t.write(t.live, func(p *page) {
		if t.live {
			text = fmt.Sprintf("%.*s", cmp.Or(p.width, 80)-1, text)
		}
		p.line(normal, text)
	})
}
