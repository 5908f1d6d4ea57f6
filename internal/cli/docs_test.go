package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"podchurn/internal/scenario"
	"podchurn/internal/verify"
)

var update = flag.Bool("update", false, "write the generated tables of the docs")

const (
	rulesPage     = "../../docs/reference/rules.md"
	cataloguePage = "../../docs/reference/catalogue.md"
)

func docPages() (pages []string) {
	for _, pattern := range []string{"../../*.md", "../../docs/*.md", "../../docs/reference/*.md"} {
		found, _ := filepath.Glob(pattern)
		pages = append(pages, found...)
	}
	return pages
}

func cellsOf(row string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimPrefix(row, "|"), "|"), "|")
}

// withRows replaces the rows of a marked table. Where it has more columns than a new row, the old row's last cells stay.
func withRows(t *testing.T, page, name string, rows [][]string) string {
	t.Helper()
	table := regexp.MustCompile(`(?m)^(<!-- make docs .*: ` + name + ` -->\n(.*)\n.*\n)((?:\|.*\n)*)`).FindStringSubmatch(page)
	if table == nil {
		t.Fatalf("no table is marked for %s", name)
	}
	columns := len(cellsOf(table[2]))
	oldRows := strings.Split(table[3], "\n")
	text := table[1]
	for _, row := range rows {
		cells := make([]string, columns)
		if i := slices.IndexFunc(oldRows, func(old string) bool { return strings.HasPrefix(old, "| "+row[0]+" |") }); i >= 0 {
			copy(cells, cellsOf(oldRows[i]))
		}
		copy(cells, row)
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		text += "| " + strings.Join(cells, " | ") + " |\n"
	}
	return strings.Replace(page, table[0], text, 1)
}

func ruleRows() (rows [][]string) {
	shorten := strings.NewReplacer("kata-containers/kata-containers#", "kata ", "kubernetes/kubernetes#", "kubernetes ", "#", " ")
	for _, rule := range verify.Rules {
		links := rule.Links()
		for i := range links {
			links[i] = fmt.Sprintf("[%s](%s)", shorten.Replace(rule.Reports[i]), links[i])
		}
		rows = append(rows, []string{"`" + rule.Name + "`", string(rule.Severity), rule.Summary, strings.Join(links, ", ")})
	}
	return rows
}

// scenarioRows leaves out the forms that are derived from another scenario, which the catalogue's text describes.
func scenarioRows() map[string][][]string {
	groups := map[string][][]string{}
	for _, s := range scenario.Builtin() {
		if s.Group == "limits" || s.Group == "probes" && strings.HasSuffix(s.Name, "-sidecar") {
			continue
		}
		row := []string{"`" + s.Name + "`", s.Description}
		if s.Upstream != "" {
			row = append(row, strings.ReplaceAll(s.Upstream, "*", `\*`))
		}
		groups[s.Group] = append(groups[s.Group], row)
	}
	return groups
}

func TestGeneratedTablesAreUpToDate(t *testing.T) {
	pages := map[string]string{rulesPage: withRows(t, read(t, rulesPage), "rules", ruleRows()), cataloguePage: read(t, cataloguePage)}
	for group, rows := range scenarioRows() {
		pages[cataloguePage] = withRows(t, pages[cataloguePage], group, rows)
	}
	for path, text := range pages {
		if *update {
			write(t, path, text)
		} else if text != read(t, path) {
			t.Errorf("%s is out of date; run make docs", filepath.Base(path))
		}
	}
}

func TestDocsHaveEachExplanation(t *testing.T) {
	for _, name := range verify.Explanations() {
		if !strings.Contains(read(t, rulesPage), "| `"+name+"` |") {
			t.Errorf("rules.md lacks %s", name)
		}
	}
}

func TestDocsNameOnlyFlagsThatExist(t *testing.T) {
	// These belong to other programs.
	foreign := []string{"help", "no-node", "output-watch-events", "rm", "for"}
	for _, page := range docPages() {
		for _, named := range regexp.MustCompile("[ `]--([a-z][a-z-]+)").FindAllStringSubmatch(read(t, page), -1) {
			if flagNamed(allFlags(), named[1]) == nil && !slices.Contains(foreign, named[1]) {
				t.Errorf("%s names the unknown flag --%s", filepath.Base(page), named[1])
			}
		}
	}
}

// anchorsOf returns those that GitHub gives a page's headings.
func anchorsOf(page string) (anchors []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

// relativeLink captures a link's path and its anchor.
var relativeLink = regexp.MustCompile(`]\(([^):#]*)#?([^):]*)\)`)

func TestLinksOfTheDocsLeadSomewhere(t *testing.T) {
	for _, page := range docPages() {
		for _, link := range relativeLink.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			if err != nil || link[2] != "" && !slices.Contains(anchorsOf(read(t, target)), link[2]) {
				t.Errorf("%s has the broken link %s", page, link[0])
			}
		}
	}
}

func TestReleaseArchiveHasWhatTheDocsLinkTo(t *testing.T) {
	const root = "../.."
	var release struct {
		Archives []struct {
			// Each entry is a pattern, except the completions' mapping.
			Files []yaml.Node
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, root+"/.goreleaser.yaml")), &release); err != nil {
		t.Fatal(err)
	}
	for _, page := range docPages() {
		for _, link := range relativeLink.FindAllStringSubmatch(read(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			holdsTarget := func(file yaml.Node) bool {
				pattern := filepath.Join(root, file.Value)
				matches, _ := filepath.Match(pattern, target)
				return matches || file.Value != "" && strings.HasPrefix(target, pattern+"/")
			}
			if link[1] != "" && !slices.ContainsFunc(release.Archives[0].Files, holdsTarget) {
				t.Errorf("%s links to %s, which .goreleaser.yaml leaves out of the archive", page, link[1])
			}
		}
	}
}
