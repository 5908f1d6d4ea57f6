package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Expect is what must be seen of a pod. docs/reference/scenarios.md describes each key.
type Expect struct {
	Containers map[string]ContainerExpect `json:"containers,omitempty"`
	// Phase and Reason are what the pod comes to when it is left alone.
	Phase  corev1.PodPhase `json:"phase,omitempty"`
	Reason string          `json:"reason,omitempty"`
	// Events and NoEvents are the reasons of Events that must, and must not, come.
	Events   []string `json:"events,omitempty"`
	NoEvents []string `json:"noEvents,omitempty"`
	// Observe is how long after its start the pod is left alone, to see that nothing happens.
	Observe Duration `json:"observe,omitempty"`
	// Within is how long after its start the pod has for all that must happen.
	Within Duration `json:"within,omitempty"`
	// GoneWithin limits the shutdown of a pod that has met its expectations.
	GoneWithin Duration `json:"goneWithin,omitempty"`
	// SandboxMayFail makes a sandbox that cannot be created as right as all of the above. The pod must still go when it is deleted.
	SandboxMayFail bool `json:"sandboxMayFail,omitempty"`
	// Actions are done to the pod once all else has been seen.
	Actions []Action `json:"actions,omitempty"`
	// KnownIssue is added to a finding that the pod missed an expectation.
	KnownIssue string `json:"knownIssue,omitempty"`
}

// NeedsEvents reports whether only Events can show that the expectations are met.
func (e *Expect) NeedsEvents() bool { return len(e.Events)+len(e.NoEvents) > 0 || e.SandboxMayFail }

// ContainerExpect is what must be seen of one container.
type ContainerExpect struct {
	Exit *Exit `json:"exit,omitempty"`
	// ExitOnTerm is the code of the container's SIGTERM handler.
	ExitOnTerm *int32 `json:"exitOnTerm,omitempty"`
	// MayBeKilled says that the grace period may end before that handler does.
	MayBeKilled bool `json:"mayBeKilled,omitempty"`
	// ExitOnFailedCheck is the code by which the container says that its own check failed.
	ExitOnFailedCheck *int32 `json:"exitOnFailedCheck,omitempty"`
	// ExitOnFailedShutdown is the code by which it says that its shutdown went wrong. An early delete may cause that.
	ExitOnFailedShutdown *int32 `json:"exitOnFailedShutdown,omitempty"`
	// Report is the text that the container must report, with $(NAME) for values of the API object.
	Report string `json:"report,omitempty"`
	// Reason is the reason that its termination must give.
	Reason string `json:"reason,omitempty"`
	// FailsToStart says that the runtime must refuse to start the container.
	FailsToStart bool `json:"failsToStart,omitempty"`
	// MayNotStart leaves the container out when deciding that the pod has started.
	MayNotStart bool       `json:"mayNotStart,omitempty"`
	Restarts    *Restarts  `json:"restarts,omitempty"`
	Ready       *Readiness `json:"ready,omitempty"`
}

// Restarts bounds a container's restarts.
type Restarts struct {
	Min int32  `json:"min,omitempty"`
	Max *int32 `json:"max,omitempty"`
	// NotBefore is how long the container must run before it is killed for a restart.
	NotBefore Duration `json:"notBefore,omitempty"`
}

// Readiness is a container's readiness over time.
type Readiness struct {
	Becomes         bool     `json:"becomes,omitempty"`
	Never           bool     `json:"never,omitempty"`
	NotBefore       Duration `json:"notBefore,omitempty"`
	DropsOnShutdown bool     `json:"dropsOnShutdown,omitempty"`
}

// Exit is how a container ends when it is left alone: with one of these codes, or never.
type Exit []int32

// ParseExit reads a code, or "never".
func ParseExit(text string) (Exit, error) {
	if text == "never" {
		return Exit{}, nil
	}
	code, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return nil, fmt.Errorf("%q is not an exit code from 0 to 255, or never", text)
	}
	return Exit{int32(code)}, nil
}

// UnmarshalJSON reads a code, a list of codes, or "never".
func (e *Exit) UnmarshalJSON(data []byte) error {
	items := []json.RawMessage{data}
	if data[0] == '[' {
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	*e = Exit{}
	for _, item := range items {
		one, err := ParseExit(strings.Trim(string(item), `"`))
		if err != nil {
			return err
		}
		*e = append(*e, one...)
	}
	return nil
}

// MarshalJSON writes the shortest form that UnmarshalJSON reads.
func (e Exit) MarshalJSON() ([]byte, error) {
	switch len(e) {
	case 0:
		return json.Marshal("never")
	case 1:
		return json.Marshal(e[0])
	}
	return json.Marshal([]int32(e))
}

// Has reports whether code is one of the container's own. An unknown Exit has none.
func (e *Exit) Has(code int32) bool { return e != nil && slices.Contains(*e, code) }

// IsNever reports whether the container is known not to exit by itself.
func (e *Exit) IsNever() bool { return e != nil && len(*e) == 0 }
