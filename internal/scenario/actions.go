package scenario

import (
	"cmp"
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
		if problem := cmp.Or(s.targetProblem(action), answerProblem(action), execProblem(action)); problem != "" {
			return places[i].Errorf("%s", problem)
		}
	}
	return nil
}

func (s *Scenario) targetProblem(a *model.Action) string {
	switch a.Verb() {
	case "":
		return "an action needs exactly one of exec, attach, logs, get, portForward, update and resize"
	case model.GetVerb, model.PortForwardVerb:
		if !portAndPath.MatchString(a.Get + a.PortForward) {
			return "write PORT/PATH as in a URL, such as 8080/healthz?full=1"
		}
		port, _, _ := strings.Cut(a.Get+a.PortForward, "/")
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return "the port must be from 1 to 65535"
		}
	case model.UpdateVerb:
		if _, isOwn := s.ConfigMaps[a.Update.ConfigMap]; !isOwn {
			return "update.configMap must name one of the scenario's own configMaps"
		}
	default:
		if !slices.Contains(s.containerNames(), a.Container) {
			return "name the container (the pod has: " + strings.Join(s.containerNames(), ", ") + ")"
		} else if a.Resize != nil && len(a.Resize.Limits)+len(a.Resize.Requests) == 0 {
			return "resize needs the new requests or limits"
		}
	}
	return ""
}

// answerProblem refuses an action that would pass whatever came back, and a wish that would not be checked.
func answerProblem(a *model.Action) string {
	counts := a.WantLines != 0 || a.WantBytes != 0
	switch verb := a.Verb(); {
	case a.WantLines < 0 || a.WantBytes < 0:
		return "wantLines and wantBytes cannot be negative"
	case verb == model.UpdateVerb || verb == model.ResizeVerb:
		if a.Want != "" || counts || a.Within > 0 && verb == model.UpdateVerb {
			return string(verb) + " has no output to wait for; follow it with an exec that looks at its effect"
		}
	case verb == model.AttachVerb || a.LeaveOpen:
		if a.Want == "" || counts || a.Exit != 0 {
			return "attach and leaveOpen do not wait for an end, so they take the text to want, and no count or exit"
		}
	case a.Want == "" && !counts && a.Exit == 0:
		return "an action needs the text to want, or wantLines or wantBytes"
	}
	return ""
}

func execProblem(a *model.Action) string {
	switch {
	case a.Verb() != model.ExecVerb && a.ExecOptions != model.ExecOptions{}:
		return "stdin, stdinLines, tty, exit, copies and leaveOpen are only for an exec"
	case a.Copies < 0 || a.Copies > maxCopies:
		return "copies must be from 1 to 100"
	case a.StdinLines < 0 || a.StdinLines > maxStdinLines:
		return "stdinLines must be from 1 to 1000000"
	}
	return ""
}
