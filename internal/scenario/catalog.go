package scenario

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"podchurn/internal/input"
)

//go:embed builtin
var builtinFiles embed.FS

// DefaultGroup is the mix of a run that names no scenario.
const DefaultGroup = "churn"

// Catalog is a list of scenarios with distinct names.
type Catalog []*Scenario

// Builtin returns the embedded scenarios. The tests load them, so a build cannot hold a bad one.
func Builtin() (catalog Catalog) {
	names := nameSet{}
	paths, _ := fs.Glob(builtinFiles, "builtin/*/*.yaml")
	for _, path := range paths {
		data, _ := builtinFiles.ReadFile(path)
		documents, err := input.Parse(path, data)
		if err == nil {
			catalog, err = catalog.withDocuments(documents, names)
		}
		if err != nil {
			panic(err)
		}
	}
	for _, s := range catalog {
		if s.Group == DefaultGroup {
			catalog = append(catalog, s.withLimits())
		}
	}
	return catalog
}

// ReadFiles returns the scenarios of users' files. A document holds one, or a list of them.
func ReadFiles(paths []string) (Catalog, error) {
	var catalog Catalog
	names := nameSet{}
	for _, path := range paths {
		documents, err := input.ReadFile(path, input.MaxFileSize)
		if err != nil {
			return nil, err
		}
		before := len(catalog)
		catalog, err = catalog.withDocuments(documents, names)
		if err != nil {
			return nil, err
		}
		if len(catalog) == before {
			return nil, fmt.Errorf("%s holds no scenario; \"podchurn scenarios kill\" prints an example", path)
		}
	}
	for _, s := range catalog {
		s.fromFile = true
	}
	return catalog, nil
}

type nameSet map[string]bool

func (c Catalog) withDocuments(documents []input.Value, names nameSet) (Catalog, error) {
	for _, document := range documents {
		items, isList := document.Items()
		if !isList {
			items = []input.Value{document}
		}
		for _, item := range items {
			scenarios, err := load(item)
			if err != nil {
				return nil, err
			}
			for _, s := range scenarios {
				if names[s.Name] {
					return nil, item.Get("name").Errorf("there is already a scenario %q; rename one", s.Name)
				}
				c = append(c, s)
				names[s.Name] = true
			}
		}
	}
	return c, nil
}

// formatOfGroup says with which format a group became built in. A file of an earlier one may use its name for a group of its own.
var formatOfGroup = map[string]int{"streams": 2, "volumes": 2, "network": 2, "hooks": 2, "resources": 2, "failures": 3, limitsGroup: 3}

// With returns the scenarios of both. A scenario of own replaces the one of the same name. If it is older than
// its group, the built-in members leave that group.
func (c Catalog) With(own Catalog) (both Catalog) {
	replaced := own.ByName()
	taken := nameSet{}
	for _, s := range own {
		if s.Version < formatOfGroup[s.Group] {
			taken[s.Group] = true
		}
	}
	for _, s := range c {
		if taken[s.Group] {
			s = new(*s)
			s.Group = ""
		}
		if replaced[s.Name] == nil {
			both = append(both, s)
		}
	}
	return append(both, own...)
}

// ByName indexes the scenarios.
func (c Catalog) ByName() map[string]*Scenario {
	byName := make(map[string]*Scenario, len(c))
	for _, s := range c {
		byName[s.Name] = s
	}
	return byName
}

// Find returns the scenario of that name, or else the members of that group.
func (c Catalog) Find(name string) (Catalog, error) {
	var members Catalog
	var known, groups []string
	for _, s := range c {
		if s.Name == name {
			return Catalog{s}, nil
		}
		if s.Group == name && name != "" {
			members = append(members, s)
		}
		known = append(known, s.Name)
		if s.Group != "" && !slices.Contains(groups, s.Group) {
			groups = append(groups, s.Group)
		}
	}
	if members == nil {
		return nil, fmt.Errorf("no scenario or group is called %q%s; the groups are %s, and \"podchurn scenarios\" lists all",
			name, input.Suggest(name, append(known, groups...)), strings.Join(groups, ", "))
	}
	return members, nil
}

// Weighted is a scenario and its part of a mix.
type Weighted struct {
	*Scenario
	Weight float64
}

// Mix resolves NAME[:WEIGHT] choices. A group's weight is shared among its members.
func (c Catalog) Mix(choices []string) ([]Weighted, error) {
	var mix []Weighted
	byName := c.ByName()
	indexes := map[*Scenario]int{}
	for _, choice := range choices {
		name, weightText, hasWeight := strings.Cut(choice, ":")
		weight := 1.0
		if hasWeight {
			var err error
			weight, err = strconv.ParseFloat(weightText, 64)
			if err != nil || !(weight > 0 && weight <= 1e6) {
				return nil, fmt.Errorf("the weight in %q must be a number above 0 and at most 1000000, as in %s:3", choice, name)
			}
		}
		members := Catalog{byName[name]}
		if members[0] == nil {
			var err error
			members, err = c.Find(name)
			if err != nil {
				return nil, err
			}
		}
		for _, s := range members {
			i, isKnown := indexes[s]
			if !isKnown {
				i = len(mix)
				indexes[s] = i
				mix = append(mix, Weighted{Scenario: s})
			}
			mix[i].Weight += weight / float64(len(members))
		}
	}
	return mix, nil
}

// Names lists the scenarios' names.
func (c Catalog) Names() []string {
	names := make([]string, len(c))
	for i, s := range c {
		names[i] = s.Name
	}
	return names
}
