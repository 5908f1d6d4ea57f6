// Package apicall retries calls to the API server, classifies their errors, and reports them to a run's loop.
package apicall

import (
	"context"
	"errors"
	"net"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podchurn/internal/model"
)

// FailureOf describes err, or returns nil for no error.
func FailureOf(verb string, err error) *model.Failure {
	if err == nil {
		return nil
	}
	return &model.Failure{Verb: verb, Cause: causeOf(err), Message: err.Error()}
}

func causeOf(err error) model.Cause {
	var status apierrors.APIStatus
	var netErr net.Error
	switch {
	case apierrors.IsTooManyRequests(err):
		return model.Throttled
	case apierrors.IsUnauthorized(err):
		return model.Unauthorized
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return model.NamespaceTerminating
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota"):
		return model.OverQuota
	case apierrors.IsForbidden(err):
		return model.Forbidden
	case apierrors.IsConflict(err):
		return model.Conflict
	case apierrors.IsNotFound(err):
		return model.NotFound
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		return model.Expired
	case apierrors.IsTimeout(err), apierrors.IsServerTimeout(err), errors.Is(err, context.DeadlineExceeded),
		errors.As(err, &netErr) && netErr.Timeout():
		return model.Timeout
	case !errors.As(err, &status):
		return model.Connection
	case status.Status().Code >= 500:
		return model.ServerError
	default:
		return model.Rejected
	}
}
