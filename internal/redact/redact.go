// Package redact keeps what may be secret in users' pods out of results, recordings and logs.
//
// It searches for no secret, since a program can print one in any form. It keeps what is known to be safe:
// names, the fields that podchurn judges by, and the words that Kubernetes and the runtimes use.
package redact

import (
	"errors"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// Mark replaces what may be secret.
const Mark = model.Redacted

// maxNames bounds the memory of a stream in which every pod is different.
const maxNames = 50_000

// Redactor redacts what is observed of users' pods, and leaves podchurn's own as they are. A nil one changes nothing.
// Observation is for one goroutine, and the other methods for any.
type Redactor struct {
	isUserScenario func(scenario string) bool
	// hasSecretAnnotation says that podchurn's own pods have one too, which the runtime can quote in any message.
	hasSecretAnnotation bool

	mu sync.RWMutex
	// names are safe anywhere in a message.
	names map[string]bool

	// ownPods has the names and UIDs of podchurn's own pods in flight. What is about any other is redacted.
	ownPods map[string]bool
	// expects is what the scenarios expect, before that was redacted.
	expects map[string]model.Expect
}

func newRedactor(isUserScenario func(scenario string) bool) *Redactor {
	return &Redactor{isUserScenario: isUserScenario, names: map[string]bool{}, ownPods: map[string]bool{}}
}

// New returns the redactor of a run, or nil if nothing in its pods can be secret.
func New(mix []scenario.Weighted, options scenario.Options, objects []scenario.Object) *Redactor {
	var users []string
	for _, s := range mix {
		if s.IsUsers() {
			users = append(users, s.Name)
		}
	}
	r := newRedactor(func(scenario string) bool { return slices.Contains(users, scenario) })
	r.hasSecretAnnotation = withholdsAny(options.Annotations)
	if len(users) == 0 && !r.hasSecretAnnotation {
		return nil
	}
	for _, s := range mix {
		r.AllowNamesIn(s.Build(options))
	}
	for _, object := range objects {
		r.AllowNamesIn(object)
	}
	return r
}

// ForStream returns the redactor of a saved stream, in which every pod is a user's.
func ForStream() *Redactor {
	return newRedactor(func(string) bool { return true })
}

// ForRecording returns the redactor of a recording, or nil for one that was redacted as it was made.
func ForRecording(config *model.JudgeConfig) *Redactor {
	if config.Redacted {
		return nil
	}
	builtin := scenario.Builtin().ByName()
	return newRedactor(func(name string) bool {
		isOwn := builtin[name] != nil || name == model.BackgroundScenario
		return !isOwn || slices.Contains(config.Tried, name)
	})
}

// Allow adds names that are safe, such as those of nodes.
func (r *Redactor) Allow(names ...string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		if r.names[name] || len(r.names) >= maxNames {
			continue
		}
		r.names[name] = true
		// A runtime spells an image in its own way, and a message can put a name in a path.
		for _, part := range strings.FieldsFunc(name, isSeparator) {
			r.names[part] = true
		}
	}
}

func (r *Redactor) isName(text string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.names[text]
}

type redactedError struct {
	error
	text string
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.error }

// Refusal redacts an error of the API server, which can quote any field of the object that it refused.
func (r *Redactor) Refusal(err error) error {
	var status apierrors.APIStatus
	if r == nil || !errors.As(err, &status) {
		return err
	}
	return redactedError{err, r.Text(err.Error())}
}
