package hint

import (
	"errors"
	"fmt"
	"testing"
)

func TestHintsAreShownOrStripped(t *testing.T) {
	cause := errors.New("denied")
	for _, test := range []struct {
		err            error
		full, stripped string
	}{
		{err: cause, full: "denied", stripped: "denied"},
		{err: Add(cause, "Ask"), full: "denied.\nAsk", stripped: "denied"},
		{err: Add(fmt.Errorf("%w.", cause), "Ask"), full: "denied.\nAsk", stripped: "denied."}, //nolint:revive // As the scheduler.
		{err: Add(fmt.Errorf("pod: %w", Add(cause, "Ask")), "Wait"), full: "pod: denied.\nAsk.\nWait", stripped: "pod: denied"},
		{err: Add(fmt.Errorf("%w:\nrule 2", cause), "Ask"), full: "denied:\nrule 2.\nAsk", stripped: "denied: rule 2"},
	} {
		if test.err.Error() != test.full || Strip(test.err) != test.stripped || !errors.Is(test.err, cause) {
			t.Errorf("got %q and %q, want %q and %q", test.err, Strip(test.err), test.full, test.stripped)
		}
	}
}
