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

// cleanUp removes whatever the run created. Its error names what is left, and how to remove that.
func (s *session) cleanUp() (model.Swept, error) {
	if s.preflight == nil {
		return model.Swept{}, nil
	}
	swept := model.Swept{}
	err := s.stops.Abort.Err()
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
		return swept, fmt.Errorf("the clean-up did not finish (%w); finish it with: %s", err, s.config.CleanupCommand)
	case len(swept.Left) > 0:
		return swept, fmt.Errorf("still on the cluster: %s; remove them with: %s (add --force if they are stuck)",
			phrase.Few(swept.Left, 3), s.config.CleanupCommand)
	}
	return swept, nil
}

// cleanUpAfter cleans up a session that could not begin its load, and returns cause.
func (s *session) cleanUpAfter(cause error) error {
	if s.preflight != nil {
		// A canary that hangs can take --delete-timeout to go.
		s.config.Terminal.Status("cleaning up")
	}
	if _, err := s.cleanUp(); err != nil {
		s.config.Terminal.Note(err.Error())
	}
	return cause
}
