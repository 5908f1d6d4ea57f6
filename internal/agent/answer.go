package agent

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// This file reads what agent.sh prints.

// answer is lines by section.
type answer map[string][]string

func parseAnswer(text string) (answer, error) {
	if !strings.HasSuffix(text, "== end\n") {
		return nil, errors.New("the agent's answer was cut short")
	}
	a, section := answer{}, ""
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if name, ok := strings.CutPrefix(line, "== "); ok {
			section = name
		} else {
			a[section] = append(a[section], line)
		}
	}
	return a, nil
}

// number is zero where the section has none.
func (a answer) number(section string) float64 {
	n, _ := strconv.ParseFloat(strings.Join(a[section], ""), 64)
	return n
}

// cutProcFile splits a line that grep found in proc/PID/FILE.
func cutProcFile(line string) (pid int, file, text string) {
	name, text, _ := strings.Cut(line, ":")
	folder, file := path.Split(name)
	pid, _ = strconv.Atoi(path.Base(folder))
	return pid, file, text
}

type process struct {
	*place
	pid  int
	args []string
	// started is in hundredths of a second from the boot. With the pid, it tells a process from any other.
	started int64
}

// processes returns those that the layout knows, oldest first.
func (a answer) processes() []*process {
	byPID := map[int]*process{}
	for _, line := range a["processes"] {
		pid, file, text := cutProcFile(line)
		p := cmp.Or(byPID[pid], &process{pid: pid})
		byPID[pid] = p
		const startField = 19 // of those after the name
		if fields := strings.Fields(text[strings.LastIndex(text, ")")+1:]); file == "stat" && len(fields) > startField {
			p.started, _ = strconv.ParseInt(fields[startField], 10, 64)
		} else if file == "cmdline" {
			// Some builds of busybox's grep end a line at a NUL, and some keep it.
			p.args = append(p.args, strings.Split(text, "\x00")...)
		}
	}
	known := slices.DeleteFunc(slices.Collect(maps.Values(byPID)), func(p *process) bool {
		if len(p.args) > 0 && p.started > 0 {
			p.place = placeOfProgram(path.Base(p.args[0]))
		}
		return p.place == nil || p.daemon != "" && !slices.Contains(a["daemons"], strconv.Itoa(p.pid))
	})
	slices.SortFunc(known, func(a, b *process) int { return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.pid, b.pid)) })
	return known
}

// isShimHelper reports whether this is a shim's program as the runtime calls it, to start a shim or to tidy up after one.
func (p *process) isShimHelper() bool {
	return p.kind == model.Shim && (slices.Contains(p.args, "start") || slices.Contains(p.args, "delete"))
}

// flag returns the value of a flag in Go's style, or "".
func (p *process) flag(name string) string {
	if i := slices.Index(p.args, name); i >= 0 && i+1 < len(p.args) {
		return p.args[i+1]
	}
	return ""
}

// config is what an OCI config says of the sandbox or container that has this id.
type config struct {
	id, netns string
	model.Link
}

func parseConfig(line string) (config, bool) {
	fields := strings.Fields(line)
	if len(fields) != 4 || !hexID.MatchString(fields[0]) || hexID.FindString(fields[2]) != fields[2] {
		return config{}, false
	}
	c := config{id: hexID.FindString(fields[0]), Link: model.Link{Pod: types.UID(fields[1]), Sandbox: fields[2]}}
	if fields[3] != "-" {
		c.netns = path.Base(fields[3])
	}
	return c, true
}

// resources returns everything in a census but its processes, each with the text that says whose it is.
func (a answer) resources(visit func(r model.Resource, clue string)) {
	for _, line := range a["mounts"] {
		root, at, _ := strings.Cut(line, " ")
		if strings.HasPrefix(root, "net:[") {
			visit(model.Resource{Kind: model.NetNS, Path: at}, at)
		} else {
			visit(model.Resource{Kind: model.Mount, Path: at}, at)
		}
	}
	for _, name := range a["paths"] {
		matches := func(glob string) bool {
			ok, _ := path.Match(glob, name) // The table's globs are well formed.
			return ok
		}
		if i := slices.IndexFunc(layout, func(p place) bool { return slices.ContainsFunc(p.globs, matches) }); i >= 0 {
			visit(model.Resource{Kind: layout[i].kind, Path: "/" + name}, name)
		}
	}
	for _, line := range a["addresses"] {
		// The file of an IPv6 address has colons in its name.
		if i := strings.LastIndex(line, ":"); i >= 0 {
			visit(model.Resource{Kind: model.Address, Path: "/" + line[:i]}, line[i:])
		}
	}
	for _, name := range a["cgroups"] {
		visit(model.Resource{Kind: model.Cgroup, Path: "/" + name}, name)
	}
}
