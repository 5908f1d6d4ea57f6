// Package signature removes from a finding's message what differs from one pod to the next.
package signature

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/runtimes"
)

// maxLength bounds a message, in runes.
const maxLength = 500

const id = "<id>"

// replacements are applied in order. None matches the output of any, so a message can be normalised twice.
var replacements = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d| \+\d{4} [A-Z]+)?`), "<time>"},
	// Where a program is installed differs from node to node.
	{regexp.MustCompile(`(?:/[^/\s]+)+/([^/\s]+ \(pid )`), "$1"},
	// systemd writes a pod's UID with underscores.
	{regexp.MustCompile(`[0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}`), id},
	// runtime-rs writes its socket's name in capitals.
	{regexp.MustCompile(`[0-9a-fA-F]{24,}`), id},
	{regexp.MustCompile(`\b0x[0-9a-f]{5,}\b`), id},
	{regexp.MustCompile(`\bveth[0-9a-f]+\b`), "veth" + id},
	{regexp.MustCompile(`\bpodchurn-\d{8}-\d{6}-[a-z0-9]+`), "<namespace>"},
	{regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}\b`), "<ip>"},
	{regexp.MustCompile(`\b[0-9a-f]{1,4}(::?[0-9a-f]{1,4})*::[0-9a-f]{1,4}(:[0-9a-f]{1,4})*\b|\b[0-9a-f]{1,4}(:[0-9a-f]{1,4}){7}\b`), "<ip>"},
	{regexp.MustCompile(`\b(\d+(\.\d+)?(h|ms|m|µs|us|ns|s))+\b`), "<duration>"},
	{regexp.MustCompile(`\b\d+ of \d+\b`), "N of N"},
	{regexp.MustCompile(`\b(lines|bytes), saw \d+`), "$1, saw N"},
	{regexp.MustCompile(`(?i)\b(pid|fd|cid|vsock|port)([ =:/]+)\d+\b`), "${1}${2}N"},
	{regexp.MustCompile(`/\d+(/|$)`), "/N$1"},
	{regexp.MustCompile(`\b\d+(\.\d+)? ?(%|[KMG]i?B\b)`), "N $2"},
	{regexp.MustCompile(`\b\d+\.\d+\b`), "N"},
}

var (
	// shortID matches an id that was cut to a few digits. No word has a digit in it.
	shortID = regexp.MustCompile(`\b[0-9a-f]{7,}\b`)
	number  = regexp.MustCompile(`\b\d+\b`)
	// serialNumber matches one that is part of a word, as in the name of a temporary file.
	serialNumber = regexp.MustCompile(`\d{4,}`)
	// podName matches the names that podchurn gives, which end in a token and a serial number.
	podName = regexp.MustCompile(`\b[a-z0-9][a-z0-9-]*-[a-z0-9]{5}-\d+\b`)
)

// Normalise returns a message without its ids, addresses, times, counts and backtrace.
func Normalise(message string) string {
	message = strings.Join(strings.Fields(runtimes.WithoutBacktrace(message)), " ")
	for _, r := range replacements {
		message = r.pattern.ReplaceAllString(message, r.with)
	}
	message = podName.ReplaceAllString(message, "<pod>")
	message = number.ReplaceAllStringFunc(message, keepIfCode)
	message = shortID.ReplaceAllStringFunc(message, func(word string) string {
		if strings.ContainsAny(word, "0123456789") {
			return id
		}
		return word
	})
	message = serialNumber.ReplaceAllString(message, "N")
	return phrase.ShortenMiddle(message, maxLength)
}

// keepIfCode keeps a number that can be an exit code, a signal or an errno, since those tell defects apart.
func keepIfCode(digits string) string {
	if _, err := strconv.ParseUint(digits, 10, 8); err != nil {
		return "N"
	}
	return digits
}

// OfFinding normalises a message about a pod or a node, whose names may have any form.
func OfFinding(message, pod, namespace, node string) string {
	for _, name := range []struct{ value, with string }{{pod, "<pod>"}, {namespace, "<namespace>"}, {node, "<node>"}} {
		// A short name, such as "main" or "default", is also a word.
		if strings.ContainsAny(name.value, "-.0123456789") {
			message = strings.ReplaceAll(message, name.value, name.with)
		}
	}
	return Normalise(message)
}

// OfResource is the message for a resource that a node kept: a process's program, or a path up to its first id.
func OfResource(r model.Resource) string {
	if r.PID > 0 {
		return string(r.Kind) + " " + Normalise(path.Base(r.Path))
	}
	text := Normalise(r.Path)
	if before, _, found := strings.Cut(text, id); found {
		text = before + id
	}
	return string(r.Kind) + " " + text
}
