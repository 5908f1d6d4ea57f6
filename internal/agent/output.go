package agent

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// output is the lines that the agent's script printed, by section.
type output map[string][]string

// parseOutput fails unless every section succeeded: one that failed would read as an empty node.
func parseOutput(text string) (output, error) {
	if !strings.HasSuffix(text, "== end\n") {
		return nil, errors.New("the agent's output was truncated")
	}
	out := output{}
	// section is empty between a status and the next header.
	section := ""
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		header, isHeader := strings.CutPrefix(line, "== ")
		status, isStatus := strings.CutPrefix(line, "== status ")
		switch {
		case isStatus:
			if err := sectionError(section, status); err != nil {
				return nil, err
			}
			section = ""
		case isHeader && section != "":
			return nil, fmt.Errorf("the agent's section %q has no status", section)
		case isHeader:
			section = header
		default:
			out[section] = append(out[section], line)
		}
	}
	return out, nil
}

// sectionError reads an exit status, which the first line of stderr may follow.
func sectionError(section, status string) error {
	code, stderr, _ := strings.Cut(status, " ")
	switch {
	case stderr != "":
		return fmt.Errorf("the agent could not read the %s: %.200s", section, stderr)
	case code != "0":
		return fmt.Errorf("the agent could not read the %s: exit status %s", section, code)
	}
	return nil
}

// number is zero where the section has none.
func (o output) number(section string) float64 {
	n, _ := strconv.ParseFloat(strings.Join(o[section], ""), 64)
	return n
}

// cpuTime is what the call cost the node.
func (o output) cpuTime() time.Duration {
	// The script cannot count what the runtime spends to start it.
	const execCost = 40 * time.Millisecond
	sum := execCost
	for field := range strings.FieldsSeq(strings.Join(o["cpu"], " ")) {
		part, _ := time.ParseDuration(field) // They read like 0m0.120s.
		sum += part
	}
	return sum
}

// cutProcFile splits a line that grep found in proc/PID/FILE.
func cutProcFile(line string) (pid int, file, text string) {
	name, text, _ := strings.Cut(line, ":")
	folder, file := path.Split(name)
	pid, _ = strconv.Atoi(path.Base(folder))
	return pid, file, text
}

type process struct {
	*pattern
	pid  int
	args []string
	// started is in clock ticks (1/100 s) since boot. It tells a process from a later one with the same PID.
	started int64
	// isNameless marks a zombie whose command line no census saw.
	isNameless bool
}

// processes returns those that the layout knows, oldest first.
func (o output) processes() (known []*process) {
	byPID := map[int]*process{}
	for _, line := range o["processes"] {
		pid, file, text := cutProcFile(line)
		if byPID[pid] == nil {
			byPID[pid] = &process{pid: pid}
		}
		switch p := byPID[pid]; file {
		case "stat":
			p.started = startTime(text)
		case "cmdline":
			// Some builds of busybox's grep end a line at a NUL, and some keep it.
			p.args = append(p.args, strings.Split(text, "\x00")...)
		}
	}
	for _, p := range byPID {
		// It exited between the two reads.
		if len(p.args) == 0 || p.started == 0 {
			continue
		}
		// k3s calls its containerd "containerd ".
		p.args[0] = strings.TrimSpace(p.args[0])
		p.pattern = patternOfProgram(path.Base(p.args[0]))
		if p.pattern == nil {
			continue
		}
		isPodsOwnDaemon := p.daemon != "" && !slices.Contains(o["daemons"], strconv.Itoa(p.pid))
		if !isPodsOwnDaemon {
			known = append(known, p)
		}
	}
	slices.SortFunc(known, func(a, b *process) int { return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.pid, b.pid)) })
	return known
}

func startTime(stat string) int64 {
	const starttime = 19
	return statField(stat, starttime)
}

// statField reads /proc/PID/stat. It counts from the field after comm, which may hold spaces and brackets.
func statField(stat string, field int) int64 {
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	if len(fields) <= field {
		return 0
	}
	number, _ := strconv.ParseInt(fields[field], 10, 64)
	return number
}

// processID tells a process from a later one with the same PID.
type processID struct {
	pid     int
	started int64
}

// String is the form in which the script takes it.
func (id processID) String() string { return fmt.Sprintf("%d:%d", id.pid, id.started) }

func (p *process) id() processID { return processID{pid: p.pid, started: p.started} }

func (p *process) resource() model.Resource {
	return model.Resource{Kind: p.kind, Path: p.args[0], PID: p.pid}
}

// isShimHelper reports whether this is the short-lived "shim start" or "shim delete" that the runtime runs.
func (p *process) isShimHelper() bool {
	return p.kind == model.Shim && (slices.Contains(p.args, "start") || slices.Contains(p.args, "delete"))
}

// isOutsideKubernetes reports whether this is a shim in another containerd namespace, such as Docker's, or a nydusd
// that serves a snapshotter.
func (p *process) isOutsideKubernetes() bool {
	if path.Base(p.args[0]) == "nydusd" {
		return !slices.Contains(p.args, "virtiofs")
	}
	namespace := p.flag("-namespace")
	isCRIO := namespace == "default" && !strings.Contains(p.flag("-address"), "containerd")
	return p.kind == model.Shim && namespace != "" && namespace != "k8s.io" && !isCRIO
}

// flag returns the value of a flag in Go's style, or "".
func (p *process) flag(name string) string {
	if i := slices.Index(p.args, name); i >= 0 && i+1 < len(p.args) {
		return p.args[i+1]
	}
	return ""
}

// ociConfig is what config.json says of the sandbox or container that has this id.
type ociConfig struct {
	id, netns string
	// layer names the root mount of a CRI-O container.
	layer string
	model.Link
}

// parseConfig reads a line "PATH POD-UID SANDBOX NETNS ROOT".
func parseConfig(line string) (ociConfig, bool) {
	fields := strings.Fields(line)
	if len(fields) != 5 {
		return ociConfig{}, false
	}
	c := ociConfig{id: hexID.FindString(fields[0]), Link: model.Link{Pod: types.UID(fields[1]), Sandbox: fields[2]}}
	if c.id == "" || hexID.FindString(c.Sandbox) != c.Sandbox {
		return ociConfig{}, false
	}
	if fields[3] != "-" {
		c.netns = path.Base(fields[3])
	}
	c.layer = hexID.FindString(fields[4])
	return c, true
}

// candidate is a resource whose owner has not been looked up yet.
type candidate struct {
	model.Resource
	// owner is the path, command line or file content that may name its sandbox or pod.
	owner string
	// mayBeForeign marks what is no pod's unless it has a link: a network namespace that has a process in it, or
	// a shim outside Kubernetes.
	mayBeForeign bool
	// hasNoID marks what looks like a sandbox's though nothing in it names one.
	hasNoID bool
}

// candidates returns all that a census lists, but for its processes.
func (o output) candidates() (found []candidate) {
	add := func(kind model.ResourceKind, path, owner string) {
		found = append(found, candidate{Resource: model.Resource{Kind: kind, Path: path}, owner: owner})
	}
	for _, line := range o["mounts"] {
		root, mountPoint, _ := strings.Cut(line, " ")
		if strings.HasPrefix(root, "net:[") {
			add(model.NetNS, mountPoint, mountPoint)
			found[len(found)-1].hasNoID = true
			found[len(found)-1].mayBeForeign = slices.Contains(o["namespaces"], root)
		} else {
			add(model.Mount, mountPoint, mountPoint)
		}
	}
	for _, name := range o["paths"] {
		if i := slices.IndexFunc(layout, func(p pattern) bool { return matchesAny(p.globs, name) }); i >= 0 {
			add(layout[i].kind, "/"+name, name)
		}
	}
	for _, line := range o["addresses"] {
		// The file of an IPv6 address has colons in its name.
		if i := strings.LastIndex(line, ":"); i >= 0 {
			add(model.Address, "/"+line[:i], line[i:])
		}
	}
	for _, name := range o["cgroups"] {
		add(model.Cgroup, "/"+name, name)
	}
	return found
}
