package model

// Cause classifies an API error. The set is small, so that it can label a metric.
type Cause string

// The causes of API errors.
const (
	Throttled            Cause = "throttled"
	ServerError          Cause = "server-error"
	Timeout              Cause = "timeout"
	Connection           Cause = "connection"
	Unauthorized         Cause = "unauthorized"
	Forbidden            Cause = "forbidden"
	OverQuota            Cause = "quota"
	NamespaceTerminating Cause = "namespace-terminating"
	Conflict             Cause = "conflict"
	NotFound             Cause = "not-found"
	Expired              Cause = "expired"
	Rejected             Cause = "rejected"
)

// Failure is an API call that went wrong. It is never a finding against the runtime.
type Failure struct {
	Verb    string `json:"verb"`
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}
