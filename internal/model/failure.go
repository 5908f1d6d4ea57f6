package model

import (
	"context"
	"errors"
	"net"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
