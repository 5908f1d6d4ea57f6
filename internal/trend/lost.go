package trend

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"podchurn/internal/result"
)

// This file decides whether a folder that gave no run is that of the latest one.

// lostRun is a folder that may be a run's, and has no summary to judge.
type lostRun struct {
	folder, why string
	// startedAt is zero where no file says it.
	startedAt time.Time
	// hasNoRunFiles says that it has no file of a run, so only its name can identify it as one.
	hasNoRunFiles bool
}

func (h *History) addLost(folder, why string) {
	lost := lostRun{folder: folder, why: why}
	if windows, _ := result.LoadWindows(folder); len(windows) > 0 {
		lost.startedAt = windows[0].Start
	}
	h.lost = append(h.lost, lost)
	h.leaveOut(folder, why)
}

// newestLost returns a lost run that came after every run that was loaded, or nil.
func (h *History) newestLost() *lostRun {
	for i := range h.lost {
		if len(h.Runs) > 0 && h.isNewest(&h.lost[i]) {
			return &h.lost[i]
		}
	}
	return nil
}

// isNewest uses the best evidence available. The folder's mtime is the last resort: copies and downloads change it.
func (h *History) isNewest(lost *lostRun) bool {
	latest := h.Runs[len(h.Runs)-1]
	order, isInSeries := h.orderByName(lost.folder)
	switch {
	case lost.hasNoRunFiles:
		return isInSeries && order > 0 && strings.HasPrefix(patternOf(latest.Folder), patternOf(lost.folder))
	case isInSeries:
		return order > 0
	case !lost.startedAt.IsZero():
		return lost.startedAt.After(latest.StartedAt)
	}
	return !modifiedAt(lost.folder).Before(modifiedAt(latest.Folder))
}

// orderByName compares a folder with the latest run's, if the runs that are named like it have rising numbers.
func (h *History) orderByName(folder string) (order int, isInSeries bool) {
	order = compareNumbers(folder, h.Runs[len(h.Runs)-1].Folder)
	series := slices.DeleteFunc(slices.Clone(h.Runs), func(run result.StoredRun) bool { return compareNumbers(folder, run.Folder) == 0 })
	isRising := slices.IsSortedFunc(series, func(a, b result.StoredRun) int { return compareNumbers(a.Folder, b.Folder) })
	return order, order != 0 && len(series) > 1 && isRising
}

var (
	numberOrText = regexp.MustCompile(`\d+|\D+`)
	word         = regexp.MustCompile(`[[:alnum:]]+`)
)

// compareNumbers orders two paths that first differ in a number, as night-9 and night-10 do. It returns 0 for any others.
func compareNumbers(a, b string) int {
	x := numberOrText.FindAllString(a, -1)
	y := numberOrText.FindAllString(b, -1)
	for i := range min(len(x), len(y)) {
		if x[i] == y[i] {
			continue
		}
		if strings.Trim(x[i]+y[i], "0123456789") != "" {
			return 0
		}
		m := strings.TrimLeft(x[i], "0")
		n := strings.TrimLeft(y[i], "0")
		return cmp.Or(cmp.Compare(len(m), len(n)), cmp.Compare(m, n))
	}
	return 0
}

// patternOf keeps the punctuation of a path, which tells the folder 2027-01-01 from 2027 and 2027-notes.
func patternOf(path string) string {
	return word.ReplaceAllString(path, "x") + string(filepath.Separator)
}

func modifiedAt(folder string) time.Time {
	info, err := os.Stat(folder)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
