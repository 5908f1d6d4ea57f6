package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/runtimes"
	"podchurn/internal/signature"
)

const (
	maxLogLines = 40
	// maxLineLength is in runes. The Go shim's lines reach 2,200, with the error last.
	maxLineLength = 2500
)

// log returns what the runtime has logged about a pod. It has no lines where that cannot be read.
func (n *Node) log(ctx context.Context, pod types.UID) *model.RuntimeLog {
	runtimePID := 0
	if runtime := n.daemon(model.RuntimeDaemon); runtime != nil {
		runtimePID = runtime.pid
	}
	args := []string{strconv.Itoa(runtimePID), "-e", string(pod)}
	n.mu.Lock()
	log := &model.RuntimeLog{Pod: pod, Sandboxes: n.links.sandboxesOf(pod)}
	for id, link := range n.links.byName {
		if link.Pod == pod && len(id) == len(link.Sandbox) {
			args = append(args, "-e", id)
		}
	}
	n.mu.Unlock()
	out, _ := n.call(ctx, "log", args...)
	log.Lines = condense(slices.Concat(fileEntries(out["log"]), journalEntries(out["journal"])))
	return log
}

type logEntry struct {
	at   time.Time
	text string
	// isRepeated says that later entries differ from it only in their times and ids.
	isRepeated bool
}

var logTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)`)

// fileEntries gives a line with no time that of the line before it.
func fileEntries(lines []string) (entries []logEntry) {
	var at time.Time
	for _, line := range lines {
		if parsed, err := time.Parse(time.RFC3339Nano, logTime.FindString(line)); err == nil {
			at = parsed
		}
		entries = append(entries, logEntry{at: at, text: strings.TrimPrefix(line, " ")})
	}
	return entries
}

// journalRecord is an entry of journalctl -o json.
type journalRecord struct {
	Microseconds int64  `json:"__REALTIME_TIMESTAMP,string"`
	Priority     int    `json:"PRIORITY,string"`
	Message      string `json:"MESSAGE"`
	// Source is set by runtime-rs, whose messages have neither a time nor a level of their own.
	Source string `json:"SOURCE"`
}

func journalEntries(lines []string) (entries []logEntry) {
	for _, line := range lines {
		var record journalRecord
		// A message that is not text comes as a list of bytes.
		if json.Unmarshal([]byte(line), &record) != nil {
			continue
		}
		entry := logEntry{at: time.UnixMicro(record.Microseconds).UTC(), text: record.Message}
		if record.Source != "" {
			message := runtimes.WithoutBacktrace(record.Message)
			entry.text = fmt.Sprintf("time=%q level=%s msg=%q", entry.at.Format(time.RFC3339Nano), levelOf(record.Priority), message)
		}
		entries = append(entries, entry)
	}
	return entries
}

func levelOf(priority int) string {
	const syslogWarning = 4
	switch {
	case priority < syslogWarning:
		return "error"
	case priority == syslogWarning:
		return "warning"
	default:
		return "info"
	}
}

// condense folds repeats, and keeps the lines that are most likely to have a cause, in order of time.
func condense(entries []logEntry) (lines []string) {
	slices.SortStableFunc(entries, func(a, b logEntry) int { return a.at.Compare(b.at) })
	var distinct []logEntry
	firstOf := map[string]int{}
	for _, entry := range entries {
		entry.text = strings.ToValidUTF8(strings.TrimSpace(runtimes.WithoutBacktrace(entry.text)), "?")
		key := signature.Normalise(entry.text)
		first, isRepeat := firstOf[key]
		switch {
		case !isRepeat:
			firstOf[key] = len(distinct)
			distinct = append(distinct, entry)
		case distinct[first].text != entry.text:
			// The Go shim writes each line both to the runtime's log and to the journal.
			distinct[first].isRepeated = true
		}
	}
	for _, entry := range distinct {
		line := phrase.ShortenMiddle(entry.text, maxLineLength)
		if entry.isRepeated {
			line += " (and more like it)"
		}
		lines = append(lines, line)
	}
	return runtimes.MostTelling(lines, maxLogLines)
}
