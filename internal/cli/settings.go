package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// given is a flag's values, and where they came from.
type given struct {
	values []string
	origin string
}

// settings reads flags as typed values. After a bad one it returns zeroes, and keeps the error.
type settings struct {
	command *command
	byName  map[string]given
	err     error
}

// newSettings lays the command line over the environment, and that over the config file.
func newSettings(c *command, context *cli.Context) (*settings, error) {
	s := &settings{command: c, byName: map[string]given{}}
	for _, o := range c.options {
		switch fromEnv := os.Getenv(o.variable()); {
		case context.IsSet(o.name) && o.list:
			s.byName[o.name] = given{context.StringSlice(o.name), "--" + o.name}
		case context.IsSet(o.name):
			s.byName[o.name] = given{[]string{context.String(o.name)}, "--" + o.name}
		case fromEnv != "" && o != versionFlag:
			s.byName[o.name] = given{[]string{fromEnv}, o.variable()}
		}
	}
	if path := s.text(configFlag); path != "" {
		return s, s.addConfig(path)
	}
	return s, s.err
}

func (s *settings) has(o *option) bool {
	_, ok := s.byName[o.name]
	return ok
}

// fail keeps the first error, under the name of the flag, variable or place that it came from.
func (s *settings) fail(o *option, format string, args ...any) {
	origin := "--" + o.name
	if g, ok := s.byName[o.name]; ok {
		origin = g.origin
	}
	if s.err == nil {
		s.err = fmt.Errorf("%s: %w", origin, fmt.Errorf(format, args...))
	}
}

// texts is empty for a flag that the command does not have.
func (s *settings) texts(o *option) []string {
	own := s.command.option(o.name)
	g, ok := s.byName[o.name]
	if !ok && own != nil && own.fallback != "" {
		g.values = []string{own.fallback}
	}
	var values []string
	for _, value := range g.values {
		parts := []string{value}
		if o.list && !o.paths {
			parts = strings.Split(value, ",")
		}
		for _, part := range parts {
			// An empty value is mostly a shell variable that was never set.
			if part = strings.TrimSpace(part); part == "" {
				s.fail(o, "the value is empty; give %s, or leave the flag out", o.value)
			} else {
				values = append(values, part)
			}
		}
	}
	return values
}

func (s *settings) text(o *option) string { return strings.Join(s.texts(o), "") }

// parsed returns the zero value for a flag that is not set.
func parsed[T any](s *settings, o *option, want string, parse func(string) (T, bool)) T {
	var value T
	if text := s.text(o); text != "" {
		var ok bool
		if value, ok = parse(text); !ok {
			s.fail(o, "%q is not %s", text, want)
			return *new(T)
		}
	}
	return value
}

func (s *settings) isOn(o *option) bool {
	return parsed(s, o, "true or false", func(text string) (bool, bool) {
		text = strings.ToLower(text)
		on := slices.Contains([]string{"true", "yes", "on", "1"}, text)
		return on, on || slices.Contains([]string{"false", "no", "off", "0"}, text)
	})
}

func (s *settings) whole(o *option, least, most int64) int64 {
	return parsed(s, o, fmt.Sprintf("a whole number from %d to %d", least, most), func(text string) (int64, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil && n >= least && n <= most
	})
}

func (s *settings) rate(o *option) float64 {
	const least, most = 0.001, 50_000
	return parsed(s, o, fmt.Sprintf("a rate from %g to %d pods a second", least, most), func(text string) (float64, bool) {
		n, err := strconv.ParseFloat(text, 64)
		return n, err == nil && n >= least && n <= most
	})
}

const longest = 90 * 24 * time.Hour

func (s *settings) duration(o *option, least time.Duration) time.Duration {
	want := fmt.Sprintf("a duration from %s to %s, with a unit as in 90s or 30m", model.Duration(least), model.Duration(longest))
	return parsed(s, o, want, func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil && d >= least && d <= longest
	})
}

func (s *settings) share(o *option) float64 {
	return parsed(s, o, "a share from 0 to 1, or from 0% to 100%", func(text string) (float64, bool) {
		share, err := stats.ParseShare(text)
		return share, err == nil
	})
}

// pairs calls take with each KEY=VALUE of a list.
func (s *settings) pairs(o *option, take func(key, value string) error) {
	for _, text := range s.texts(o) {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			s.fail(o, "%q is not %s", text, o.value)
		} else if err := take(strings.TrimSpace(key), strings.TrimSpace(value)); err != nil {
			s.fail(o, "%w", err)
		}
	}
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellQuote(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// spell writes the options that are set as flags, wherever they came from.
func (s *settings) spell(options ...*option) []string {
	var words []string
	for _, o := range options {
		switch {
		case !s.has(o):
		case o.value != "":
			for _, value := range s.texts(o) {
				words = append(words, "--"+o.name, shellQuote(value))
			}
		case s.isOn(o):
			words = append(words, "--"+o.name)
		}
	}
	return words
}

// repeat is a command line that does the same again.
func (c *call) repeat(more ...string) string {
	portable := slices.DeleteFunc(slices.Clone(c.command.options), func(o *option) bool { return o.local })
	return strings.Join(slices.Concat(strings.Fields(c.program+" "+c.command.name), c.spell(portable...), more), " ")
}
