package model

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Cause classifies an API error. The set is small, so that it can label a metric.
type Cause string

// The causes of API errors.
const (
	Throttled    Cause = "throttled"
	ServerError  Cause = "server-error"
	Timeout      Cause = "timeout"
	Connection   Cause = "connection"
	Unauthorized Cause = "unauthorized"
	Forbidden    Cause = "forbidden"
	OverQuota    Cause = "quota"
	Terminating  Cause = "namespace-terminating"
	Conflict     Cause = "conflict"
	NotFound     Cause = "not-found"
	Expired      Cause = "expired"
	Rejected     Cause = "rejected"
)

// Failure is an API call that went wrong. It is never held against the runtime.
type Failure struct {
	Verb    string `json:"verb"`
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

// FailureOf describes err, or returns nil for no error.
func FailureOf(verb string, err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{Verb: verb, Cause: causeOf(err), Message: err.Error()}
}

func causeOf(err error) Cause {
	var status apierrors.APIStatus
	var netErr net.Error
	switch {
	case apierrors.IsTooManyRequests(err):
		return Throttled
	case apierrors.IsUnauthorized(err):
		return Unauthorized
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return Terminating
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota"):
		return OverQuota
	case apierrors.IsForbidden(err):
		return Forbidden
	case apierrors.IsConflict(err):
		return Conflict
	case apierrors.IsNotFound(err):
		return NotFound
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		return Expired
	case apierrors.IsTimeout(err), apierrors.IsServerTimeout(err), errors.Is(err, context.DeadlineExceeded),
		errors.As(err, &netErr) && netErr.Timeout():
		return Timeout
	case !errors.As(err, &status):
		return Connection
	case status.Status().Code >= 500:
		return ServerError
	default:
		return Rejected
	}
}

// Send stamps o with the time, hands it to the run's loop unless ctx ends first, and returns the stamp.
func Send(ctx context.Context, loop chan<- Observation, o Observation) time.Time {
	o.At = time.Now()
	select {
	case loop <- o:
	default:
		select {
		case loop <- o:
		case <-ctx.Done():
		}
	}
	return o.At
}

// Backoff paces a call that is repeated for as long as it fails.
var Backoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 10, Cap: 3 * time.Second}

// Retry is client-go's retry.OnError with a context. It makes up to that many tries, over about
// 0.4 s for two, 3 s for five and 20 s for nine.
func Retry(ctx context.Context, tries int, retriable func(error) bool, call func() error) error {
	var last error
	err := wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: 400 * time.Millisecond, Factor: 1.5, Steps: tries}, func(context.Context) (bool, error) {
		if last = call(); last == nil || !retriable(last) {
			return true, nil
		}
		// The error can quote a user's pod.
		slog.Info("API call failed", "retriable", true, "cause", FailureOf("", last).Cause)
		return false, nil
	})
	return cmp.Or(last, err)
}
