// Package redact keeps what is secret in users' manifests out of results, recordings and logs.
//
// It has two means. Values that it knows are replaced wherever they stand. And what a user's
// container says is withheld whole, since that can hold a secret in any form.
package redact

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/scenario"
)

// Mark stands in the place of a secret.
const Mark = "[redacted]"

// minLength spares values that could be a part of any text, such as 8080 or true.
const minLength = 6

// plainWord matches a variable's value that is a setting, such as "failed". The kubelet's messages have those too.
var plainWord = regexp.MustCompile(`^[[:alpha:]]{1,11}$`)

// Redactor is safe for concurrent use. A nil one changes nothing.
type Redactor struct {
	values *strings.Replacer
	// templates has the scenarios that are users' pods, and commanded their containers that have an exec probe or a hook.
	templates, commanded map[string]bool
}

// New returns nil for a mix with no template.
func New(mix []scenario.Weighted, objects []scenario.Object) *Redactor {
	r := &Redactor{templates: map[string]bool{}, commanded: map[string]bool{}}
	values, names := valueSet{}, []string{}
	for _, s := range mix {
		if !s.IsTemplate() {
			continue
		}
		r.templates[s.Name] = true
		for _, c := range scenario.Containers(&s.Pod) {
			r.commanded[c.Name], names = r.commanded[c.Name] || scenario.RunsCommands(c) || c.Lifecycle != nil, append(names, c.Name)
			for _, variable := range c.Env {
				if !plainWord.MatchString(variable.Value) {
					values.add(variable.Value)
				}
			}
		}
	}
	if len(r.templates) == 0 {
		return nil
	}
	for _, object := range objects {
		if secret, ok := object.(*corev1.Secret); ok {
			for _, value := range secret.Data {
				values.addSecret(value)
			}
		}
	}
	// The judge finds containers in messages by their names, which every result has anyway.
	for _, name := range names {
		delete(values, name)
	}
	r.values = values.replacer()
	return r
}

type valueSet map[string]bool

// add takes a value as a message would quote it too, and each of its lines.
func (v valueSet) add(value string) {
	quoted := strconv.Quote(value)
	for _, form := range append(strings.Split(value, "\n"), value, quoted[1:len(quoted)-1]) {
		if form = strings.TrimSpace(form); len(form) >= minLength {
			v[form] = true
		}
	}
}

func (v valueSet) addSecret(value []byte) {
	v.add(string(value))
	v.add(base64.StdEncoding.EncodeToString(value))
}

// replacer tries the longest first, so that a value that begins with another goes whole.
func (v valueSet) replacer() *strings.Replacer {
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(v), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, value, Mark)
	}
	return strings.NewReplacer(pairs...)
}

// Text replaces the known values.
func (r *Redactor) Text(text string) string {
	if r == nil {
		return text
	}
	return r.values.Replace(text)
}

// Texts returns a copy with the known values replaced.
func (r *Redactor) Texts(texts []string) []string {
	texts = slices.Clone(texts)
	for i := range texts {
		texts[i] = r.Text(texts[i])
	}
	return texts
}

type redactedError struct {
	error
	text string
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.error }

// Error replaces the known values in an error's text.
func (r *Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{err, r.Text(err.Error())}
}

// Object returns a copy that can be shown.
func (r *Redactor) Object(object scenario.Object) scenario.Object {
	switch o := object.(type) {
	case *corev1.Secret:
		shown := o.DeepCopy()
		shown.Data, shown.StringData = nil, map[string]string{}
		for key := range o.Data {
			shown.StringData[key] = Mark
		}
		return shown
	case *corev1.ConfigMap:
		shown := o.DeepCopy()
		r.entries(shown.Data)
		return shown
	case *corev1.Pod:
		return r.pod(o)
	}
	return object
}

func (r *Redactor) entries(entries map[string]string) {
	for key, text := range entries {
		entries[key] = r.Text(text)
	}
}
