package report

import (
	"errors"
	"io/fs"
	"os"

	"podchurn/internal/capacity"
	"podchurn/internal/compare"
	"podchurn/internal/pod"
	"podchurn/internal/result"
)

// WriteFiles renders a result into its folder.
func WriteFiles(store *result.Store, r *result.Result) error {
	junit, err := JUnit(r)
	if err == nil {
		err = store.Replace(result.JUnitFile, junit)
	}
	return errors.Join(err, WriteDocument(store, OfRun(r)))
}

// WriteResult stores a result that was not written as it went, and renders it.
func WriteResult(store *result.Store, r *result.Result) error {
	errs := []error{store.WriteSummary(&r.Summary)}
	for i := range r.Findings {
		errs = append(errs, store.AddFinding(&r.Findings[i]))
	}
	for i := range r.Windows {
		errs = append(errs, store.AddWindow(&r.Windows[i]))
	}
	return errors.Join(append(errs, WriteFiles(store, r))...)
}

// WriteSize writes size.json and its renderings.
func WriteSize(store *result.Store, answer *capacity.Answer, findings []pod.Finding) error {
	d := OfSize(answer, findings)
	junit, err := newSuite("podchurn-size", answer.Simulated, d.Verdict, d.Reasons, d.Headline).marshal()
	if err == nil {
		err = store.Replace(result.JUnitFile, junit)
	}
	return errors.Join(result.WriteJSON(store, result.SizeFile, answer), err, WriteDocument(store, d))
}

// WriteComparison writes compare.json and its renderings into a new folder.
func WriteComparison(dir string, comparison *compare.Comparison) error {
	store, err := result.Create(dir)
	if err != nil {
		return err
	}
	return errors.Join(result.WriteJSON(store, result.CompareFile, comparison), WriteDocument(store, OfComparison(comparison)))
}

// WriteDocument writes report.html and summary.md.
func WriteDocument(store *result.Store, d *Document) error {
	markdownErr := store.Replace(result.MarkdownFile, []byte(Markdown(d, StepSummaryLimit)))
	html, err := HTML(d)
	if err == nil {
		err = store.Replace(result.HTMLFile, html)
	}
	return errors.Join(markdownErr, err)
}

// AddStepSummary appends a document to a GitHub step summary, in the room that is left there.
func AddStepSummary(path string, d *Document) error {
	room := StepSummaryLimit
	if info, err := os.Stat(path); err == nil {
		room -= int(info.Size())
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	if text := Markdown(d, room-1); text != "" {
		_, err = file.WriteString("\n" + text)
	}
	return errors.Join(err, file.Close())
}
