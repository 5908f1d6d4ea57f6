package watch

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"podchurn/internal/model"
)

// migration brings the records of an earlier format up to date as they are read, so that nothing after it knows of formats.
type migration struct {
	// version is that of the recording, and zero in a stream that podchurn did not record.
	version int
}

func (m *migration) apply(o *model.Observation) {
	if o.Kind == model.Began {
		m.version = o.Config.Version
	}
	if m.version < 2 {
		fromFormat1(o)
	}
	if m.version < 3 {
		fromFormat2(o)
	}
}

func fromFormat1(o *model.Observation) {
	if o.Kind == model.Began {
		o.Config.Lacks = model.Omissions{Reads: true, NodeReasons: true, End: true}
	}
	// It recorded only the slots that the API server held back.
	if o.Kind == model.SlotMissed && o.Hold == "" {
		o.Hold = model.HeldByAPI
	}
}

// Format 2 records an action's timeout only in the text of its message.
var copiesOfAction = regexp.MustCompile(`\(\d+ of (\d+) at once went wrong\)`)

const actionTimeoutOfFormat2 = 20 * time.Second

func fromFormat2(o *model.Observation) {
	switch {
	case o.Kind == model.Began:
		o.Config.Templates = append(o.Config.Templates, o.Config.Tried...)
	case o.Kind == model.RunError && model.IsLegacyCleanupError(o.Message):
		o.DuringCleanup = true
	case o.Kind == model.ActionsDone && strings.Contains(o.Request.Mismatch, "the error: context deadline exceeded"):
		o.Request.TimedOut = model.ActionTimeout{After: model.Duration(actionTimeoutOfFormat2), Copies: 1}
		if match := copiesOfAction.FindStringSubmatch(o.Request.Mismatch); match != nil {
			o.Request.TimedOut.Copies, _ = strconv.Atoi(match[1])
		}
	}
}
