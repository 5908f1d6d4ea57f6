package agent

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"podchurn/internal/model"
)

// This file decides whether a daemon can be killed and would come back.

// supervisors start their child again however it ends. They are those of daemontools, runit, s6 and OpenRC, by their comm.
var supervisors = []string{"supervise", "runsv", "s6-supervise", "supervise-daemo"}

// restartsAfterKill has the values of a systemd unit's Restart that cover SIGKILL.
var restartsAfterKill = []string{"always", "on-failure", "on-abnormal", "on-abort"}

func (p *process) program() string { return path.Base(p.args[0]) }

func (n *Node) listProcesses(ctx context.Context) ([]*process, error) {
	out, err := n.call(ctx, "daemons")
	return out.processes(), err
}

// CheckRestart fails unless the node has one such daemon, and something would start it again each time that it is killed.
// It must come before any Restarter.
func (n *Node) CheckRestart(ctx context.Context, daemon string, every time.Duration) error {
	processes, err := n.listProcesses(ctx)
	if err != nil {
		return fmt.Errorf("its agent does not answer: %w", err)
	}
	candidates := slices.DeleteFunc(slices.Clone(processes), func(p *process) bool { return p.daemon != daemon })
	if len(candidates) == 0 {
		return fmt.Errorf("it has no process of its own for the %s", daemon)
	}
	target := candidates[0]
	// Docker may run a containerd beside the kubelet's.
	if i := slices.IndexFunc(candidates, func(p *process) bool { return !slices.Equal(p.args, target.args) }); i >= 0 {
		const format = "both %s (pid %d) and %s (pid %d) could be its %s"
		return fmt.Errorf(format, target.program(), target.pid, candidates[i].program(), candidates[i].pid, daemon)
	}
	out, err := n.call(ctx, "supervisor", strconv.Itoa(target.pid))
	if err != nil {
		return err
	}
	supervision := parseSupervision(out["supervisor"])
	if err := supervision.check(target, processes, every); err != nil {
		return err
	}
	n.restartable[daemon] = restartableDaemon{process: target, withKubelet: supervision.withKubelet}
	return nil
}

type restartableDaemon struct {
	*process
	withKubelet bool
}

// supervision is what started a daemon: its parent, and what systemctl says of its unit.
type supervision struct {
	parent, unit      string
	members           []int
	mainPID           int
	restart, killMode string
	// withKubelet says that the kubelet's unit depends on this one.
	withKubelet bool
	// systemd gives up after more than startLimit starts in startInterval.
	startLimit    int
	startInterval time.Duration
}

// parseSpan reads a time such as "1min 30s". One that Go cannot read is of days or more, or "infinity".
func parseSpan(text string) time.Duration {
	span, err := time.ParseDuration(strings.NewReplacer(" ", "", "min", "m").Replace(text))
	if err != nil {
		return math.MaxInt64
	}
	return span
}

func parseSupervision(lines []string) (s supervision) {
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "=")
		number, _ := strconv.Atoi(value)
		switch key {
		case "Parent":
			s.parent = value
		case "Unit":
			s.unit = value
		case "Member":
			s.members = append(s.members, number)
		case "MainPID":
			s.mainPID = number
		case "Restart":
			s.restart = value
		case "KillMode":
			s.killMode = value
		case "StartLimitBurst":
			s.startLimit = number
		case "StartLimitIntervalUSec":
			s.startInterval = parseSpan(value)
		case "RequiredBy", "BoundBy", "ConsistsOf":
			s.withKubelet = s.withKubelet || strings.Contains(value, "kubelet")
		}
	}
	return s
}

func (s supervision) check(daemon *process, processes []*process, every time.Duration) error {
	if slices.Contains(supervisors, s.parent) {
		return nil
	}
	hasSandboxInUnit := slices.ContainsFunc(processes, func(p *process) bool { return p.kind != "" && slices.Contains(s.members, p.pid) })
	switch {
	case s.mainPID != daemon.pid:
		const format = "nothing would start %s again: it is not the main process of a systemd unit, and its parent %q is no known supervisor"
		return fmt.Errorf(format, daemon.program(), s.parent)
	case !slices.Contains(restartsAfterKill, s.restart):
		return fmt.Errorf("nothing would start %s again: %s has Restart=%s", daemon.program(), s.unit, s.restart)
	case daemon.daemon == model.RuntimeDaemon && s.killMode != "process" && s.killMode != "none" && hasSandboxInUnit:
		return fmt.Errorf("systemd would kill the pods' shims too: %s has KillMode=%s", s.unit, s.killMode)
	case s.startLimit > 0 && time.Duration(s.startLimit)*every <= s.startInterval:
		return errors.New("systemd would give up on " + s.unit + ", whose StartLimitBurst is too low for restarts this often")
	}
	return nil
}
