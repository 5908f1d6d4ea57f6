package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

// runCopies runs an action's copies concurrently, and returns the first mismatch and the first flake.
func (s Streams) runCopies(ctx context.Context, pod string, action model.Action, deadline time.Time) (model.ActionOutcome, error) {
	copies := max(action.Copies, 1)
	outcomes := make([]model.ActionOutcome, copies)
	errs := make([]error, copies)
	var group sync.WaitGroup
	for i := range copies {
		group.Go(func() { outcomes[i], errs[i] = s.runWithRetries(ctx, pod, action, deadline) })
	}
	group.Wait()

	var first model.ActionOutcome
	mismatches := 0
	onlyTimedOut := true
	for _, outcome := range outcomes {
		if outcome.Mismatch != "" {
			mismatches++
			// One copy's wrong output must not hide behind another's timeout.
			hasTimedOut := outcome.TimedOut.After > 0
			if first.Mismatch == "" || onlyTimedOut && !hasTimedOut {
				first.Mismatch = outcome.Mismatch
				first.TimedOut = outcome.TimedOut
			}
			onlyTimedOut = onlyTimedOut && hasTimedOut
		}
		if first.Flake == "" {
			first.Flake = outcome.Flake
		}
	}
	if mismatches == 0 {
		return first, cmp.Or(errs...)
	}
	if copies > 1 {
		first.Mismatch += fmt.Sprintf(" (%d of %d concurrent streams failed)", mismatches, copies)
	}
	return first, nil
}

// runWithRetries retries a stream that breaks, but not one that has the wrong output.
func (s Streams) runWithRetries(ctx context.Context, pod string, action model.Action, deadline time.Time) (model.ActionOutcome, error) {
	var mismatch string
	var failures []error
	err := apicall.Retry(ctx, maxTries, func(error) bool { return true }, func() (err error) {
		// Each try gets what is left of the action's time.
		action.Within = model.Duration(time.Until(deadline))
		mismatch, err = s.RunOnce(ctx, pod, action)
		if err != nil {
			failures = append(failures, err)
		}
		return err
	})
	verb := action.Verb()
	var outcome model.ActionOutcome
	if err == nil {
		if len(failures) > 0 && s.ReachesKubelet(ctx, pod, failures[0]) {
			outcome.Flake = fmt.Sprintf("%s worked only on try %d; the first ended with: %v", verb, len(failures)+1, failures[0])
		}
		if mismatch != "" {
			outcome.Mismatch = string(verb) + ": " + mismatch
		}
		return outcome, nil
	}

	wasAttempted := len(failures) > 0
	if !wasAttempted || !s.ReachesKubelet(ctx, pod, err) {
		return outcome, err
	}
	if mismatch == "" {
		mismatch = "the output was correct"
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		outcome.Mismatch = fmt.Sprintf("%s: %s, and the error: %v", verb, mismatch, err)
		return outcome, nil
	}
	timeout := model.Duration(s.timeoutOf(action).Round(time.Second))
	outcome.TimedOut = model.ActionTimeout{After: timeout, Copies: max(action.Copies, 1)}
	outcome.Mismatch = fmt.Sprintf("%s: timed out after %s; until then, %s", verb, timeout, mismatch)
	return outcome, nil
}

// ReachesKubelet tells a failure in the runtime from one in the API server, or between it and the kubelet.
func (s Streams) ReachesKubelet(ctx context.Context, pod string, failure error) bool {
	if apierrors.IsForbidden(failure) || apierrors.IsUnauthorized(failure) || apierrors.IsTooManyRequests(failure) {
		return false
	}
	p, err := s.Namespace.GetPod(ctx, pod)
	if err != nil || p == nil {
		return false
	}
	_, err = s.Namespace.LogHead(ctx, p)
	return err == nil
}
