package report

import (
	"errors"
	"io/fs"
	"os"

	"podchurn/internal/capacity"
	"podchurn/internal/compare"
	"podchurn/internal/model"
	"podchurn/internal/result"
)

// Render renders a result into its folder.
func Render(store *result.Store, r *result.Result) error {
	junit, err := JUnit(r)
	if err == nil {
		err = store.Replace(result.JUnitFile, junit)
	}
	return errors.Join(err, writeDocument(store, OfRun(r)))
}

// WriteResult stores a result that was not written as it went, and renders it.
func WriteResult(store *result.Store, r *result.Result) error {
	return errors.Join(store.WriteWhole(r), Render(store, r))
}

// WriteSize writes size.json and its renderings.
func WriteSize(store *result.Store, answer *capacity.Answer, findings []model.Finding) error {
	return errors.Join(result.WriteJSON(store, result.SizeFile, answer), RenderSize(store, answer, findings))
}

// RenderSize renders a search's answer into its folder.
func RenderSize(store *result.Store, answer *capacity.Answer, findings []model.Finding) error {
	d := OfSize(answer, findings)
	junit, err := newSuite("podchurn-size", answer.Simulated, d.Verdict, d.Reasons, d.Headline).marshal()
	if err == nil {
		err = store.Replace(result.JUnitFile, junit)
	}
	return errors.Join(err, writeDocument(store, d))
}

// WriteComparison writes compare.json and its renderings into a new folder.
func WriteComparison(dir string, comparison *compare.Comparison) error {
	store, err := result.Create(dir)
	if err != nil {
		return err
	}
	return errors.Join(result.WriteJSON(store, result.CompareFile, comparison), writeDocument(store, OfComparison(comparison)))
}

// writeDocument writes report.html and summary.md.
func writeDocument(store *result.Store, d *Document) error {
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
