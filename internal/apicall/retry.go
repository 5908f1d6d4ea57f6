package apicall

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Backoff paces a call that is repeated for as long as it fails.
var Backoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 10, Cap: 3 * time.Second}

// Retry is client-go's retry.OnError with a context. It makes up to that many tries, over about
// 0.4 s for two, 3 s for five and 20 s for nine.
func Retry(ctx context.Context, tries int, retriable func(error) bool, call func() error) error {
	var last error
	backoff := wait.Backoff{Duration: 400 * time.Millisecond, Factor: 1.5, Steps: tries}
	err := wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (bool, error) {
		last = call()
		if last == nil || !retriable(last) {
			return true, nil
		}
		// The error's text can quote a user's pod.
		slog.Info("API call failed", "retriable", true, "cause", causeOf(last))
		return false, nil
	})
	return cmp.Or(last, err)
}
