package model

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Action is one thing that is done to a pod, and its expected result. docs/reference/scenarios.md describes each key.
type Action struct {
	Container string   `json:"container,omitempty"`
	Exec      []string `json:"exec,omitempty"`
	// Attach is sent to the container's standard input.
	Attach string `json:"attach,omitempty"`
	Logs   bool   `json:"logs,omitempty"`
	// Get and PortForward are PORT/PATH. Get goes through the API server's proxy.
	Get         string                       `json:"get,omitempty"`
	PortForward string                       `json:"portForward,omitempty"`
	Update      *Update                      `json:"update,omitempty"`
	Resize      *corev1.ResourceRequirements `json:"resize,omitempty"`
	Stats       *Stats                       `json:"stats,omitempty"`

	ExecOptions

	Want string `json:"want,omitempty"`
	// WantLines is a count of lines, each of which begins with its own number.
	WantLines int `json:"wantLines,omitempty"`
	WantBytes int `json:"wantBytes,omitempty"`
	// Rotated says that the log has lost its first lines to a rotation. WantLines is then the least that it must have.
	Rotated bool `json:"rotated,omitempty"`
	// Within is how long the right answer may take. Until then a wrong one is asked for again.
	Within Duration `json:"within,omitempty"`
}

// ExecOptions are the keys that only an exec takes.
type ExecOptions struct {
	// Stdin is sent first, then StdinLines numbered lines, and then, with no TTY, the end of input.
	Stdin      string `json:"stdin,omitempty"`
	StdinLines int    `json:"stdinLines,omitempty"`
	TTY        bool   `json:"tty,omitempty"`
	Exit       uint8  `json:"exit,omitempty"`
	// FailsToStart expects the runtime to refuse the command, with an error or with any exit code but 0.
	FailsToStart bool `json:"failsToStart,omitempty"`
	// Copies run at once.
	Copies int `json:"copies,omitempty"`
	// LeaveOpen goes on as soon as Want has come, with the command still running.
	LeaveOpen bool `json:"leaveOpen,omitempty"`
}

// Update sets the entry that has the pod's name, in one of the scenario's own ConfigMaps.
type Update struct {
	ConfigMap string `json:"configMap"`
	Text      string `json:"text"`
}

// Stats asks the kubelet for a container's usage. Its CPU time must rise, and it must have a working set.
type Stats struct {
	MinMemory resource.Quantity `json:"minMemory,omitzero"`
}

// Verb is the kind of an action, by its key.
type Verb string

// The verbs.
const (
	ExecVerb        Verb = "exec"
	AttachVerb      Verb = "attach"
	LogsVerb        Verb = "logs"
	GetVerb         Verb = "get"
	PortForwardVerb Verb = "portForward"
	UpdateVerb      Verb = "update"
	ResizeVerb      Verb = "resize"
	StatsVerb       Verb = "stats"
)

// Verb is empty unless the action has exactly one.
func (a *Action) Verb() (only Verb) {
	for verb, isSet := range map[Verb]bool{
		ExecVerb:        len(a.Exec) > 0,
		AttachVerb:      a.Attach != "",
		LogsVerb:        a.Logs,
		GetVerb:         a.Get != "",
		PortForwardVerb: a.PortForward != "",
		UpdateVerb:      a.Update != nil,
		ResizeVerb:      a.Resize != nil,
		StatsVerb:       a.Stats != nil,
	} {
		if isSet && only != "" {
			return ""
		}
		if isSet {
			only = verb
		}
	}
	return only
}

// The values that an action can name, beside those of a report.
const (
	PeerURL  = "$(peerURL)"
	PeerName = "$(peerName)"
	MTU      = "$(mtu)"
	// PodStart and ContainerStart are on the node's clock, in seconds since 1970.
	PodStart       = "$(podStart)"
	ContainerStart = "$(containerStart)"
)

// Names reports whether one of the action's texts holds any of these values.
func (a Action) Names(values ...string) (found bool) {
	a.Expanded(func(text string) string {
		found = found || slices.ContainsFunc(values, func(value string) bool { return strings.Contains(text, value) })
		return text
	})
	return found
}

// Expanded returns a copy, with each text that can name a value passed through expand.
func (a Action) Expanded(expand func(string) string) Action {
	a.Exec = slices.Clone(a.Exec)
	for i := range a.Exec {
		a.Exec[i] = expand(a.Exec[i])
	}
	if a.Update != nil {
		a.Update = &Update{ConfigMap: a.Update.ConfigMap, Text: expand(a.Update.Text)}
	}
	a.Stdin = expand(a.Stdin)
	a.Want = expand(a.Want)
	return a
}

// ActionOutcome is the result of a pod's actions.
type ActionOutcome struct {
	// Mismatch is what was wrong with an answer, and Flake how a try failed before one worked.
	Mismatch, Flake string
	// TimedOut is set where the mismatch is that no answer came in time.
	TimedOut ActionTimeout
	// CutShort says that the pod's delete came first, so the actions were not checked.
	CutShort bool
}

// ActionTimeout describes an action that got no answer in time.
type ActionTimeout struct {
	// After is the time that a try had.
	After Duration `json:"after"`
	// Copies is how many ran at once.
	Copies int `json:"copies"`
}
