package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/shell"
	"podchurn/internal/stats"
)

// call is one invocation of a command. It reads flags as typed values: after a bad one it returns
// zeroes, and keeps the error.
type call struct {
	Process
	*cli.Context
	// origins has each flag that is not from the command line, by name.
	origins  map[string]origin
	err      error
	exitCode int
	output   *checkedOutput
}

// accepts keeps a command from reading the defaults of the churn, which is urfave's root command.
func (c *call) accepts(flag cli.Flag) bool { return flagNamed(c.Command.Flags, nameOf(flag)) != nil }

func (c *call) isSet(flag cli.Flag) bool { return c.accepts(flag) && c.IsSet(nameOf(flag)) }

func (c *call) isOn(flag cli.Flag) bool { return c.accepts(flag) && c.Bool(nameOf(flag)) }

// fail keeps the first error, under the name of the flag, variable or place that it came from.
func (c *call) fail(flag cli.Flag, format string, args ...any) {
	if c.err != nil {
		return
	}
	label := cmp.Or(c.origins[nameOf(flag)].label, "--"+nameOf(flag))
	c.err = fmt.Errorf("%s: %w", label, fmt.Errorf(format, args...))
}

// texts splits a list at commas, unless its values may have commas of their own.
func (c *call) texts(flag cli.Flag) (values []string) {
	switch list, isList := flag.(*cli.StringSliceFlag); {
	case !c.accepts(flag):
	case isList && !list.TakesFile && flag != annotationFlag && len(c.StringSlice(list.Name)) > 0:
		values = strings.Split(strings.Join(c.StringSlice(list.Name), ","), ",")
	case isList:
		values = slices.Clone(c.StringSlice(list.Name))
	case c.isSet(flag) || c.String(nameOf(flag)) != "":
		values = []string{c.String(nameOf(flag))}
	}
	for i := range values {
		// An empty value is mostly a shell variable that was never set.
		values[i] = strings.TrimSpace(values[i])
		if values[i] == "" {
			placeholder, _ := usageOf(flag)
			c.fail(flag, "the value is empty; give %s, or leave the flag out", placeholder)
		}
	}
	return values
}

func (c *call) text(flag cli.Flag) string { return strings.Join(c.texts(flag), "") }

// parsed returns the zero value for a flag that is not set.
func parsed[T any](c *call, flag cli.Flag, want string, parse func(string) (T, bool)) T {
	var value T
	if text := c.text(flag); text != "" {
		var ok bool
		value, ok = parse(text)
		if !ok {
			c.fail(flag, "%q is not %s", text, want)
			return *new(T)
		}
	}
	return value
}

func (c *call) integer(flag cli.Flag, lowest, highest int64) int64 {
	return parsed(c, flag, fmt.Sprintf("a whole number from %d to %d", lowest, highest), func(text string) (int64, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil && n >= lowest && n <= highest
	})
}

func (c *call) rate(flag cli.Flag) float64 {
	const lowest, highest = 0.001, 50_000
	want := fmt.Sprintf("a rate from %g to %d pods a second", lowest, highest)
	if flag == qpsFlag {
		want += ", or auto"
	}
	return parsed(c, flag, want, func(text string) (float64, bool) {
		n, err := strconv.ParseFloat(text, 64)
		return n, err == nil && n >= lowest && n <= highest
	})
}

const maxDuration = 90 * 24 * time.Hour

func (c *call) duration(flag cli.Flag, lowest time.Duration) time.Duration {
	want := fmt.Sprintf("a duration from %s to %s, with a unit as in 90s or 30m", model.Duration(lowest), model.Duration(maxDuration))
	return parsed(c, flag, want, func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil && d >= lowest && d <= maxDuration
	})
}

func (c *call) share(flag cli.Flag) float64 {
	return parsed(c, flag, "a share from 0 to 1, or from 0% to 100%", func(text string) (float64, bool) {
		share, err := stats.ParseShare(text)
		return share, err == nil
	})
}

// pairs calls take with each KEY=VALUE of a list.
func (c *call) pairs(flag cli.Flag, take func(key, value string) error) {
	for _, text := range c.texts(flag) {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			placeholder, _ := usageOf(flag)
			c.fail(flag, "%q is not %s", text, placeholder)
		} else if err := take(strings.TrimSpace(key), strings.TrimSpace(value)); err != nil {
			c.fail(flag, "%w", err)
		}
	}
}

// formatFlags returns the shell words of the flags that are set, wherever they came from.
func (c *call) formatFlags(flags ...cli.Flag) (words []string) {
	for _, flag := range flags {
		if takesValue(flag) && c.isSet(flag) {
			words = append(words, formatFlag(flag, c.texts(flag))...)
		} else if !takesValue(flag) && c.isOn(flag) {
			words = append(words, formatFlag(flag, nil)...)
		}
	}
	return words
}

// formatFlag writes one flag for a shell. A switch takes none of the values.
func formatFlag(flag cli.Flag, values []string) (words []string) {
	if !takesValue(flag) {
		return []string{"--" + nameOf(flag)}
	}
	for _, value := range values {
		if flag == annotationFlag {
			value = shownAnnotation(value)
		}
		words = append(words, "--"+nameOf(flag), shell.Quote(value))
	}
	return words
}

// repeatCommand returns a command line that repeats this one on any machine.
func (c *call) repeatCommand(more ...string) string {
	portable := slices.DeleteFunc(slices.Clone(c.Command.Flags), func(flag cli.Flag) bool {
		return flagNamed(localFlags, nameOf(flag)) != nil
	})
	return strings.Join(slices.Concat([]string{c.Command.HelpName}, c.formatFlags(portable...), more), " ")
}
