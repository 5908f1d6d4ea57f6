package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"podchurn/internal/input"
)

// applyEnvAndConfig fills in unset flags from the environment, and then from the config file.
// urfave's EnvVars and altsrc would not say where a bad value came from, nor take "yes" for a switch.
func (c *call) applyEnvAndConfig() error {
	for _, flag := range c.Command.Flags {
		variable := "PODCHURN_" + strings.ToUpper(strings.ReplaceAll(nameOf(flag), "-", "_"))
		if value := os.Getenv(variable); value != "" {
			c.setIfUnset(flag, origin{label: variable}, value)
		}
	}
	if path := c.text(configFlag); path != "" {
		return cmp.Or(c.addConfig(path), c.err)
	}
	return c.err
}

// origin is where a flag's value came from, if not from the command line.
type origin struct {
	// label opens the flag's errors.
	label       string
	isStoredRun bool
}

var booleanWords = strings.NewReplacer("yes", "true", "on", "true", "no", "false", "off", "false")

// setIfUnset sets a flag that the command accepts, and that is not set yet.
func (c *call) setIfUnset(flag cli.Flag, from origin, values ...string) {
	if !c.accepts(flag) || c.isSet(flag) {
		return
	}
	c.origins[nameOf(flag)] = from
	for _, value := range values {
		if !takesValue(flag) {
			value = booleanWords.Replace(strings.ToLower(strings.TrimSpace(value)))
		}
		if c.Set(nameOf(flag), value) != nil {
			c.fail(flag, "%q is not true or false", values[0])
		}
	}
}

// addConfig reads a file that can serve several commands: a flag that only others have is ignored.
func (c *call) addConfig(path string) error {
	documents, err := input.ReadFile(path, input.MaxFileSize)
	if err != nil {
		return err
	}
	if len(documents) > 1 {
		return documents[1].Errorf("a config file is one document; remove the ---")
	}
	for _, document := range documents {
		fields, ok := document.Fields()
		if !ok {
			return document.Errorf("expected flags and their values, as in \"qps: 5\"")
		}
		for _, field := range fields {
			if err := c.addField(field); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *call) addField(field input.Field) error {
	name := strings.TrimPrefix(field.Name, "--")
	flag := flagNamed(allFlags(), name)
	switch {
	case strings.HasPrefix(name, "x-"):
		return nil
	case flag == configFlag || flag == versionFlag:
		return field.Key.Errorf("%s cannot be set in a config file", name)
	case flag == nil:
		return field.Key.Errorf("unknown key %q%s; the keys are the flags of podchurn --help",
			name, input.Suggest(name, flagNames(allFlags(), "")))
	}
	values, err := valuesOf(field.Value, flag)
	c.setIfUnset(flag, origin{label: field.Value.Place() + ": " + name}, values...)
	return err
}

// pairSeparators has the list flags that a config file may give as a mapping, and what joins each key to its value.
var pairSeparators = map[string]string{
	scenarioFlag.Name:         ":",
	allowFlag.Name:            "=",
	annotationFlag.Name:       "=",
	chaosFlag.Name:            "=",
	expectExitFlag.Name:       "=",
	expectExitOnTermFlag.Name: "=",
	labelFlag.Name:            "=",
	limitsFlag.Name:           "=",
	nodeSelectorFlag.Name:     "=",
	restartEveryFlag.Name:     "=",
	requestsFlag.Name:         "=",
	wearFlag.Name:             "=",
	tolerationFlag.Name:       "=",
}

// valuesOf takes one value, or for a repeatable flag a list, or KEY: VALUE pairs.
func valuesOf(value input.Value, flag cli.Flag) ([]string, error) {
	if text, ok := value.Text(); ok {
		return []string{text}, nil
	}
	placeholder, _ := usageOf(flag)
	if _, isList := flag.(*cli.StringSliceFlag); !isList && !value.IsNull() {
		return nil, value.Errorf("expected a single value")
	}
	var values []string
	items, _ := value.Items()
	for _, item := range items {
		text, ok := item.Text()
		if !ok {
			return nil, item.Errorf("expected a single value, written %s", placeholder)
		}
		values = append(values, text)
	}
	fields, _ := value.Fields()
	for _, field := range fields {
		text, ok := field.Value.Text()
		separator := pairSeparators[nameOf(flag)]
		if !ok || separator == "" {
			return nil, field.Value.Errorf("expected a list, with each item written %s", placeholder)
		}
		values = append(values, field.Name+separator+text)
	}
	return values, nil
}
