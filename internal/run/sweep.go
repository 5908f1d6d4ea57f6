package run

import (
	"context"
	"fmt"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
)

// abortTimeout is all the time that the deletes get after a second signal.
const abortTimeout = 2 * time.Second

// sweep removes whatever is left. It returns what stays as a mishap, or "".
func (s *session) sweep() (model.Swept, string) {
	if s.preflight == nil {
		return model.Swept{}, ""
	}
	swept, err := model.Swept{}, s.stops.Abort.Err()
	if err == nil {
		swept, err = s.preflight.Session.Sweep(s.stops.Abort, s.config.DeleteTimeout)
	}
	if s.stops.Abort.Err() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
		defer cancel()
		swept, err = s.preflight.Session.Sweep(ctx, 0)
	}
	if swept.Note != "" {
		s.config.Terminal.Note(swept.Note)
	}
	switch {
	case err != nil:
		return swept, fmt.Sprintf("the clean-up did not finish (%v); finish it with: %s", err, s.config.CleanupCommand)
	case len(swept.Left) > 0:
		return swept, fmt.Sprintf("still on the cluster: %s; remove them with: %s (add --force if they are stuck)", phrase.Few(swept.Left, 3), s.config.CleanupCommand)
	}
	return swept, ""
}

// giveUp ends a session that could not begin its load.
func (s *session) giveUp(cause error) error {
	if _, mishap := s.sweep(); mishap != "" {
		s.config.Terminal.Note(mishap)
	}
	return cause
}
