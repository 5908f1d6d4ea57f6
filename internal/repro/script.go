package repro

import (
	_ "embed"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/shell"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// This file fills in script.sh. Text from a user or a cluster gets into it only as a quoted word.

//go:embed script.sh
var scriptBody string

// script has the settings of script.sh. The patterns are for the lines that it makes of statuses.
type script struct {
	pod, objects, namespace, fault string
	// symptom shows the fault, unless hangsAt names the wait that does. farEnough shows that a pod could have.
	symptom, hangsAt, farEnough string
	deleteWhen                  string
	deleteDelay, leaveAloneFor  time.Duration
	startTimeout, deleteTimeout time.Duration
	// grace is -1 for the pod's own.
	grace int64
	tries int
	steps []string
}

const (
	isBound   = " node=[^ ]"
	isStarted = " phase=Running"
	hasEnded  = " phase=(Succeeded|Failed)"
)

// script also returns why no script can show the fault, or "".
func (s *KitOptions) script() (*script, string) {
	example := s.Outcome.Example
	t := &script{
		namespace: s.Namespace, fault: strconv.Quote(example.Finding.Detail), farEnough: ".", grace: ptr.Deref(s.Scenario.Delete.Grace(!example.Met), -1),
		startTimeout: time.Duration(s.StartTimeout), tries: s.tries(),
	}
	// A namespace is only worth naming for what the pod needs of it.
	if len(scenario.References(&s.Scenario.Template.Spec)) <= len(s.Scenario.ConfigMaps) {
		t.namespace = ""
	}
	t.deleteTimeout = time.Duration(s.DeleteTimeout) + time.Duration(max(t.grace, ptr.Deref(s.Scenario.Template.Spec.TerminationGracePeriodSeconds, 30)))*time.Second
	t.timeDelete(example, &s.Scenario.Expect)
	switch {
	case example.Plan.Chaos.Fault != "":
		t.steps = []string{fmt.Sprintf("While it is %s, kill its %s on the node with SIGKILL.", example.Plan.Chaos.While, model.Victims[example.Plan.Chaos.Fault].Noun(1))}
		return t, "it needs a process of its sandbox killed"
	case len(s.Scenario.Expect.Actions) > 0 && example.Plan.Delete.IsKept():
		t.steps = slices.Insert(t.steps, 0, "Once it runs, do the `actions` that stand under the expected result.")
		return t, "it needs the scenario's actions"
	case len(example.Finding.Left) > 0:
		return t, "only the node shows it"
	case !t.watchFor(example, &s.Scenario.Expect):
		return t, "no single status of a pod shows it"
	}
	return t, ""
}

// tries would miss the fault about once in 400 times, at the lower 95% bound of its rate.
func (s *KitOptions) tries() int {
	const fewest, most = 5, 500
	seen := sum(s.Outcome.Asked(result.CompanyFactor).Counts)
	if seen.Pods == 0 {
		return most
	}
	return min(max(2*triesToRuleOut(stats.RateOf(seen.Pods, seen.Of).Low), fewest), most)
}

func (t *script) timeDelete(example *Pod, expect *model.Expect) {
	plan, moment := example.Plan.Delete, ""
	switch isProbed := slices.ContainsFunc(slices.Collect(maps.Values(expect.Containers)), func(c model.ContainerExpect) bool { return c.Ready != nil && c.Ready.Becomes }); {
	case example.BeforeDelete:
		t.deleteWhen, t.leaveAloneFor = isStarted, 10*time.Second
		if signalOf(example.Finding) != verify.SignalStartTimeout {
			t.leaveAloneFor += 2 * shownAfter(example.Finding)
		}
		t.steps = []string{"Leave it alone."}
		return
	case plan.After == model.AfterCreate:
		t.deleteWhen, t.deleteDelay, moment = ".", time.Duration(plan.Delay), "its create"
	case plan.After == model.AfterBinding:
		t.deleteWhen, t.deleteDelay, moment = isBound, example.SinceBinding, "it is bound to a node"
	case plan.After == model.AfterAccept:
		t.deleteWhen, moment = ":waiting|"+isStarted, "its containers are being created"
	case example.DeletedAt == model.Terminated:
		t.deleteWhen, moment = hasEnded, "it has ended"
	case plan.IsKept() && isProbed:
		t.deleteWhen, moment = " ready=True", "it is Ready"
	default:
		t.deleteWhen, moment = isStarted, "it is Running"
	}
	if t.deleteDelay = t.deleteDelay.Round(10 * time.Millisecond); t.deleteDelay > 0 {
		t.steps = []string{fmt.Sprintf("Delete it %s after %s.", t.deleteDelay, moment)}
	} else {
		t.steps = []string{"Delete it as soon as " + strings.Replace(moment, "its create", "it is created", 1) + "."}
	}
}

// watchFor sets what the script looks for. It returns false if no status and no timeout shows the finding.
func (t *script) watchFor(example *Pod, expect *model.Expect) bool {
	switch signalOf(example.Finding) {
	case verify.SignalStartTimeout:
		if !example.BeforeDelete {
			return false
		}
		t.hangsAt = "start"
	case verify.SignalDeleteTimeout:
		t.hangsAt = "delete"
	case verify.SignalTerminalAndReady:
		t.symptom = hasEnded + " ready=True"
		t.farEnough = hasEnded
	case verify.SignalTerminalAndRunning:
		t.symptom = hasEnded + " .*:running"
		t.farEnough = hasEnded
	default:
		return t.watchForExit(example, expect)
	}
	return true
}

func (t *script) watchForExit(example *Pod, expect *model.Expect) bool {
	exit := offendingExit(example.Finding, expect)
	if exit == nil {
		return false
	}
	container := "[ :]" + regexp.QuoteMeta(example.Finding.Container)
	t.symptom = fmt.Sprintf("%s:exit=%d[(]", container, exit.ExitCode)
	// These two reasons only repeat the exit code.
	if exit.Reason != "Error" && exit.Reason != "Completed" {
		t.symptom += regexp.QuoteMeta(exit.Reason)
	}
	t.farEnough = container + ":exit"
	if example.BeforeDelete {
		t.farEnough = container + ":(running|exit)"
	}
	return true
}

func signalOf(finding *model.Finding) verify.WatchSignal {
	rule, _ := verify.RuleNamed(finding.Rule)
	return rule.Signal
}

// offendingExit returns the termination that a finding is about, if a healthy pod could not report it.
func offendingExit(finding *model.Finding, expect *model.Expect) *corev1.ContainerStateTerminated {
	if finding.Status == nil {
		return nil
	}
	statuses := slices.Concat(finding.Status.InitContainerStatuses, finding.Status.ContainerStatuses)
	i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == finding.Container })
	if i < 0 {
		return nil
	}
	status := &statuses[i]
	switch signalOf(finding) {
	case verify.SignalCurrentExit:
		return status.State.Terminated
	case verify.SignalExitCode:
		return exitWithCode(status, finding.ExitCode)
	case verify.SignalCheckExit:
		container := expect.Containers[finding.Container]
		return exitWithCode(status, container.ExitOnFailedCheck, container.ExitOnFailedShutdown)
	default:
		return nil
	}
}

func exitWithCode(status *corev1.ContainerStatus, codes ...*int32) *corev1.ContainerStateTerminated {
	for _, exit := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
		for _, code := range codes {
			if exit != nil && ptr.Equal(code, &exit.ExitCode) {
				return exit
			}
		}
	}
	return nil
}

func (t *script) text() string {
	var settings strings.Builder
	whole := func(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }
	for _, setting := range [][2]string{
		{"fault", t.fault}, {"symptom", t.symptom}, {"hangs_at", t.hangsAt}, {"far_enough", t.farEnough},
		{"delete_when", t.deleteWhen}, {"delete_delay", result.Number(t.deleteDelay.Seconds())}, {"leave_alone_for", whole(t.leaveAloneFor)}, {"grace", strconv.FormatInt(t.grace, 10)},
		{"start_timeout", whole(t.startTimeout)}, {"delete_timeout", whole(t.deleteTimeout)}, {"tries", strconv.Itoa(t.tries)},
		{"namespace", t.namespace}, {"objects", t.objects}, {"pod", t.pod},
	} {
		fmt.Fprintf(&settings, "%s=%s\n", setting[0], shell.Quote(setting[1]))
	}
	return strings.Replace(scriptBody, "# SETTINGS\n", settings.String(), 1)
}

// commandScript sends no load: that is for its reader to decide.
func commandScript(kit *result.ReproKit) string {
	return fmt.Sprintf("#!/usr/bin/env bash\nprintf '%%s\\n' %s %s\nexit 2\n",
		shell.Quote("There is no kubectl script for this fault, since "+kit.WhyNoScript+". This sends the load that showed it:"), shell.Quote(kit.Command))
}
