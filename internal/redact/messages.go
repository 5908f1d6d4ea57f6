package redact

import (
	"regexp"
	"strings"

	"podchurn/internal/model"
)

// This file knows where a message has a command or a program's output. Those are removed whole, even if they are plain words.

// Withheld replaces what a user's program said.
const Withheld = "[the container's output is withheld]"

var (
	// runc quotes the command, and then repeats it without quotes, so all that follows is removed except the cause.
	runcCommand = regexp.MustCompile(`(?s)\bexec: \\*".*`)
	execFailure = regexp.MustCompile(`executable file not found in \$PATH|no such file or directory|permission denied|` +
		`is a directory|not a directory|exec format error|file name too long`)

	quotedFields = []struct {
		pattern *regexp.Regexp
		with    string
	}{
		// kata-agent and crun name the command.
		{regexp.MustCompile(`(?s)\bthe file .* was not found`), "the file " + Mark + " was not found"},
		{regexp.MustCompile("(?s)\\bexecutable file `.*` not found"), "executable file " + Mark + " not found"},
		// CRI-O adds the output of an exec to its error.
		{regexp.MustCompile(`(?s)\bstdout: .*`), "stdout: " + Mark},
		// The API server names a value that it refuses.
		{regexp.MustCompile(`\b(Invalid|Duplicate|Unsupported) value: ` + quotedString), "$1 value: " + Mark},
	}
	quoted = regexp.MustCompile(quotedString)
)

const quotedString = `"(?:[^"\\]|\\.)*"`

func cutQuotedFields(text string) string {
	text = runcCommand.ReplaceAllStringFunc(text, func(command string) string {
		cut := `exec: "` + Mark + `"`
		if failures := execFailure.FindAllString(command, -1); len(failures) > 0 {
			cut += ": " + strings.Replace(failures[len(failures)-1], "$PATH", "PATH", 1)
		}
		return cut
	})
	for _, field := range quotedFields {
		text = field.pattern.ReplaceAllString(text, field.with)
	}
	return text
}

var (
	probeResult = regexp.MustCompile(`^(Liveness|Readiness|Startup) probe (failed|warning):`)
	// proberPhrase is what the kubelet's probers say themselves.
	proberPhrase = regexp.MustCompile(`HTTP probe failed with statuscode: \d{3}\b|connection refused|connection reset by peer|` +
		`no route to host|i/o timeout|context deadline exceeded|timed out`)
	hookWithNoOutput = regexp.MustCompile(`^(PostStart|PreStop)Hook failed$`)
)

// Event redacts the message of an Event about a user's pod.
func (r *Redactor) Event(reason, message string) string {
	if r == nil {
		return message
	}
	head := probeResult.FindString(message)
	switch {
	case head != "":
		return strings.Join(strings.Fields(head+" "+proberPhrase.FindString(message)+" "+Withheld), " ")
	case reason == "ProbeWarning", strings.HasSuffix(reason, "Hook") && !hookWithNoOutput.MatchString(message):
		return Withheld
	default:
		return r.Text(message)
	}
}

// actionResult redacts what an action found. The text that it wanted and the output that it saw are in quotes.
func (r *Redactor) actionResult(text string) string {
	return r.filter(quoted.ReplaceAllString(cutQuotedFields(text), Mark), safeInActionResult)
}

func (r *Redactor) failure(failure *model.Failure) *model.Failure {
	redacted := *failure
	switch failure.Verb {
	case "watch", "list", "get":
		// Such a call has no pod in it.
	case "connect":
		redacted.Message = r.actionResult(failure.Message)
	default:
		redacted.Message = r.Text(failure.Message)
	}
	return &redacted
}
