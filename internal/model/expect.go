package model

import (
	"crypto/md5" //nolint:gosec // A checksum that busybox can compute too.
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Expect is what must be seen of a pod. docs/scenarios.md describes each key.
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
	// Actions are done to the pod once all else has been seen.
	Actions []Action `json:"actions,omitempty"`
	// KnownIssue is added to a finding that the pod missed an expectation.
	KnownIssue string `json:"knownIssue,omitempty"`
}

// ContainerExpect is what must be seen of one container.
type ContainerExpect struct {
	Exit *Exit `json:"exit,omitempty"`
	// ExitOnTerm is the code of the container's SIGTERM handler.
	ExitOnTerm *int32 `json:"exitOnTerm,omitempty"`
	// ExitOnFailedCheck is the code by which the container says that its own check failed.
	ExitOnFailedCheck *int32 `json:"exitOnFailedCheck,omitempty"`
	// ExitOnFailedShutdown is the code by which it says that its shutdown went wrong. An early delete may cause that.
	ExitOnFailedShutdown *int32 `json:"exitOnFailedShutdown,omitempty"`
	// Report is the text that the container must report, with $(NAME) for values of the API object.
	Report string `json:"report,omitempty"`
	// Reason is the reason that its termination must give.
	Reason string `json:"reason,omitempty"`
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

// A report travels in the exit code too, since Kata can lose the termination message.
// The range holds no code that a shell or a signal gives.
const (
	firstReportCode = 20
	reportCodes     = 100
)

// ReportCode is the exit code that stands for a report.
func ReportCode(report string) int32 {
	sum := md5.Sum([]byte(report)) //nolint:gosec // See the import.
	return firstReportCode + int32(binary.BigEndian.Uint16(sum[:]))%reportCodes
}

// IsReportCode reports whether code can stand for a report.
func IsReportCode(code int32) bool {
	return code >= firstReportCode && code < firstReportCode+reportCodes
}

// ExpandReport fills in a Report from the API object. A value that the object lacks is left as its name.
func ExpandReport(report string, p *corev1.Pod, c *corev1.Container) (text string, isWhole bool) {
	isWhole = true
	for _, value := range reportValues(p, c) {
		if value.text != "" {
			report = strings.ReplaceAll(report, value.name, value.text)
		} else if strings.Contains(report, value.name) {
			isWhole = false
		}
	}
	return report, isWhole
}

// Redacted stands in the place of what may be secret. Where it stands for a Report, the container's termination
// message has been replaced by WrongReport if it was wrong.
const (
	Redacted    = "[redacted]"
	WrongReport = "[not the expected report; both are withheld]"
)

// CompareReport says how a container's end differs from the Report that is expected of it, or "".
func CompareReport(report string, p *corev1.Pod, c *corev1.Container, end *corev1.ContainerStateTerminated) string {
	if report == Redacted {
		if end.Message == WrongReport {
			return "its report is not the expected one; both are withheld, since the scenario is yours"
		}
		return ""
	}
	want, isWhole := ExpandReport(report, p, c)
	got := strings.TrimSpace(end.Message)
	switch {
	case !isWhole || !IsReportCode(end.ExitCode):
		return ""
	case got != "" && got != want:
		return fmt.Sprintf("expected %q, saw %.300q", want, got)
	case end.ExitCode != ReportCode(want):
		return fmt.Sprintf("expected %q, which exits %d, saw exit %d", want, ReportCode(want), end.ExitCode)
	default:
		return ""
	}
}

// CheckReport fails on a $(NAME) that ExpandReport does not know.
func CheckReport(report string) error {
	var names []string
	for _, value := range reportValues(&corev1.Pod{}, &corev1.Container{}) {
		report = strings.ReplaceAll(report, value.name, "")
		names = append(names, value.name)
	}
	if strings.Contains(report, "$(") {
		return errors.New("report has an unknown $(NAME); use " + strings.Join(names, ", "))
	}
	return nil
}

type reportValue struct{ name, text string }

func reportValues(p *corev1.Pod, c *corev1.Container) []reportValue {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	requests, limits := c.Resources.Requests, c.Resources.Limits
	return []reportValue{
		{"$(name)", p.Name}, {"$(namespace)", p.Namespace}, {"$(uid)", string(p.UID)},
		{"$(podIP)", p.Status.PodIP}, {"$(hostIP)", p.Status.HostIP},
		{"$(requests.cpu)", number(requests.Cpu().MilliValue())}, {"$(limits.cpu)", number(limits.Cpu().MilliValue())},
		{"$(requests.memory)", number(requests.Memory().Value())}, {"$(limits.memory)", number(limits.Memory().Value())},
	}
}

// Duration is a time.Duration that files hold as text, such as "90s".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration such as 500ms, 30s or 5m", text)
	}
	*d = Duration(parsed)
	return nil
}

// String leaves out the zero units at the end: "5m", not "5m0s".
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
