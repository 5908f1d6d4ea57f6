package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"podchurn/internal/input"
	"podchurn/internal/model"
)

// This file checks a scenario's actions.

const (
	maxCopies     = 100
	maxStdinLines = 1_000_000
)

// portAndPath takes a percent sign only as the start of an escape.
var portAndPath = regexp.MustCompile(`^[0-9]{1,5}(/([^%[:cntrl:]]|%[[:xdigit:]]{2})*)?$`)

func (s *Scenario) checkActions(document input.Value) error {
	places, _ := document.Get("expect", "actions").Items()
	for i := range s.Expect.Actions {
		action := &s.Expect.Actions[i]
		if err := cmp.Or(s.checkActionTarget(action), checkActionOutput(action), checkExecOptions(action)); err != nil {
			return places[i].Errorf("%w", err)
		}
	}
	return nil
}

func (s *Scenario) checkActionTarget(a *model.Action) error {
	switch a.Verb() {
	case "":
		return errors.New("an action needs exactly one of exec, attach, logs, get, portForward, update, resize and stats")
	case model.GetVerb, model.PortForwardVerb:
		if !portAndPath.MatchString(a.Get + a.PortForward) {
			return errors.New("write PORT/PATH as in a URL, such as 8080/healthz?full=1")
		}
		port, _, _ := strings.Cut(a.Get+a.PortForward, "/")
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return errors.New("the port must be from 1 to 65535")
		}
	case model.UpdateVerb:
		if _, isOwn := s.ConfigMaps[a.Update.ConfigMap]; !isOwn {
			return errors.New("update.configMap must name one of the scenario's own configMaps")
		}
	default:
		if !slices.Contains(s.containerNames(), a.Container) {
			return fmt.Errorf("name the container (the pod has: %s)", strings.Join(s.containerNames(), ", "))
		}
		if a.Resize != nil && len(a.Resize.Limits)+len(a.Resize.Requests) == 0 {
			return errors.New("resize needs the new requests or limits")
		}
	}
	return nil
}

// checkActionOutput rejects an action that any output would pass, and an expectation that would be ignored.
func checkActionOutput(a *model.Action) error {
	hasCount := a.WantLines != 0 || a.WantBytes != 0
	switch verb := a.Verb(); {
	case a.WantLines < 0 || a.WantBytes < 0:
		return errors.New("wantLines and wantBytes cannot be negative")
	case a.Rotated && (verb != model.LogsVerb || a.WantLines == 0):
		return errors.New("rotated is only for logs, with wantLines")
	case verb == model.StatsVerb:
		if a.Want != "" || hasCount {
			return errors.New("stats has no output; it takes minMemory, as in stats: {minMemory: 10Mi}")
		}
	case verb == model.UpdateVerb || verb == model.ResizeVerb:
		waitsForUpdate := a.Within > 0 && verb == model.UpdateVerb
		if a.Want != "" || hasCount || waitsForUpdate {
			return fmt.Errorf("%s has no output to wait for; follow it with an exec that looks at its effect", verb)
		}
	case a.FailsToStart:
		if a.Want != "" || hasCount || a.Exit != 0 || a.LeaveOpen {
			return errors.New("an exec with failsToStart has no output, so it takes no want, count, exit or leaveOpen")
		}
	case verb == model.AttachVerb || a.LeaveOpen:
		if a.Want == "" || hasCount || a.Exit != 0 {
			return errors.New("attach and leaveOpen do not wait for an end, so they take the text to want, and no count or exit")
		}
	case a.Want == "" && !hasCount && a.Exit == 0:
		return errors.New("an action needs the text to want, or wantLines or wantBytes")
	}
	return nil
}

func checkExecOptions(a *model.Action) error {
	switch {
	case a.Verb() != model.ExecVerb && a.ExecOptions != model.ExecOptions{}:
		return errors.New("stdin, stdinLines, tty, exit, failsToStart, copies and leaveOpen are only for an exec")
	case a.Copies < 0 || a.Copies > maxCopies:
		return errors.New("copies must be from 1 to 100")
	case a.StdinLines < 0 || a.StdinLines > maxStdinLines:
		return errors.New("stdinLines must be from 1 to 1000000")
	}
	return nil
}
