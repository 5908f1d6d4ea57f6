package model

import (
	"crypto/md5" //nolint:gosec // A checksum that busybox can compute too.
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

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

// Redacted replaces what may be secret. Where it replaces a Report, the container's termination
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
	requests := c.Resources.Requests
	limits := c.Resources.Limits
	return []reportValue{
		{"$(name)", p.Name},
		{"$(namespace)", p.Namespace},
		{"$(uid)", string(p.UID)},
		{"$(podIP)", p.Status.PodIP},
		{"$(hostIP)", p.Status.HostIP},
		{"$(requests.cpu)", number(requests.Cpu().MilliValue())},
		{"$(limits.cpu)", number(limits.Cpu().MilliValue())},
		{"$(requests.memory)", number(requests.Memory().Value())},
		{"$(limits.memory)", number(limits.Memory().Value())},
	}
}
