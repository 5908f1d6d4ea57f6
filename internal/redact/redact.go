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
	r.values = values.replacer(names)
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

// replacer tries the longest first, so that a value that begins with another goes whole. It spares containers'
// names, even those that hold a value: the judge finds them in messages, and every result has them anyway.
func (v valueSet) replacer(names []string) *strings.Replacer {
	replacements := map[string]string{}
	for value := range v {
		replacements[value] = Mark
	}
	plain := strings.NewReplacer(pairsOf(replacements)...)
	for _, name := range names {
		if plain.Replace(name) != name {
			replacements[name] = name
		}
	}
	return strings.NewReplacer(pairsOf(replacements)...)
}

func pairsOf(replacements map[string]string) (pairs []string) {
	for _, text := range slices.SortedFunc(maps.Keys(replacements), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, text, replacements[text])
	}
	return pairs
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
	if pod, ok := object.(*corev1.Pod); ok {
		return r.pod(pod)
	}
	shown, _ := object.DeepCopyObject().(scenario.Object)
	switch r.entries(shown.GetAnnotations()); o := shown.(type) {
	case *corev1.Secret:
		o.StringData = map[string]string{}
		for key := range o.Data {
			o.StringData[key] = Mark
		}
		o.Data = nil
	case *corev1.ConfigMap:
		r.entries(o.Data)
		for key, data := range o.BinaryData {
			o.BinaryData[key] = []byte(r.Text(string(data)))
		}
	}
	return shown
}

func (r *Redactor) entries(entries map[string]string) {
	for key, text := range entries {
		entries[key] = r.Text(text)
	}
}
