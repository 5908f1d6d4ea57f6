package repro

import (
	_ "embed"
	"fmt"
	"math"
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
	pod, objects, namespace, finding string
	// symptom matches the finding, unless hangsAt names the wait whose timeout is the finding.
	// farEnough matches a pod that could have had it.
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
	hasRun    = ":running|:exit"
	hasEnded  = " phase=(Succeeded|Failed)"
)

// script also returns why no script can detect the finding, or "".
func (o *KitOptions) script() (*script, string) {
	example := o.Outcome.Example
	sc := &script{
		namespace:    o.Namespace,
		finding:      strconv.Quote(example.Finding.Detail),
		farEnough:    ".",
		grace:        ptr.Deref(o.Scenario.Delete.Grace(!example.Met), -1),
		startTimeout: time.Duration(o.StartTimeout),
		tries:        o.tries(),
	}
	// A namespace is only worth naming for what the pod needs of it.
	if len(scenario.References(&o.Scenario.Template.Spec)) <= len(o.Scenario.ConfigMaps)+len(o.Scenario.Secrets) {
		sc.namespace = ""
	}
	podGrace := ptr.Deref(o.Scenario.Template.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	sc.deleteTimeout = time.Duration(o.DeleteTimeout) + time.Duration(max(sc.grace, podGrace))*time.Second
	sc.timeDelete(example, &o.Scenario.Expect)
	switch {
	case example.Plan.Chaos.Fault != "":
		chaos := example.Plan.Chaos
		process := model.FaultTargets[chaos.Fault].Noun(1)
		sc.steps = []string{fmt.Sprintf("While it is %s, send SIG%s to its %s on the node.", chaos.While, chaos.Fault.Signal(), process)}
		return sc, "it needs a signal to a process of its sandbox"
	case len(o.Scenario.Expect.Actions) > 0 && (example.Plan.Delete.IsKept() || o.Scenario.IsGenerated()):
		// A generated pod has been shrunk, so it needs its actions even if its delete does not wait for them.
		sc.steps = slices.Insert(sc.steps, 0, "Once it runs, do the `actions` listed under the expected result.")
		return sc, "it needs the scenario's actions"
	case len(example.Finding.Left) > 0:
		return sc, "only the node shows it"
	case !sc.watchFor(example, &o.Scenario.Expect):
		return sc, "no single status of a pod shows it"
	}
	return sc, ""
}

// tries would miss the finding about once in 400 times, at the lower 95% bound of its rate.
func (o *KitOptions) tries() int {
	const fewest, most = 5, 500
	seen := sum(o.Outcome.Asked(result.CompanyFactor).Counts)
	if seen.Pods == 0 {
		return most
	}
	return min(max(2*triesToRuleOut(stats.RateOf(seen.Pods, seen.Of).Low), fewest), most)
}

func (sc *script) timeDelete(example *Pod, expect *model.Expect) {
	plan := example.Plan.Delete
	sc.deleteDelay = time.Duration(plan.Delay)
	moment := ""
	started, startMoment := isStarted, "it is Running"
	if staysPending(expect) {
		started, startMoment = hasRun, "its first container has started"
	}
	switch {
	case example.BeforeDelete:
		sc.deleteWhen = started
		sc.deleteDelay = 0
		sc.leaveAloneFor = 10 * time.Second
		if signalOf(example.Finding) != verify.SignalStartTimeout {
			sc.leaveAloneFor += 2 * timeToFinding(example.Finding)
		}
		sc.steps = []string{"Leave it alone."}
		return
	case plan.After == model.AfterCreate:
		sc.deleteWhen = "."
		moment = "it is created"
	case plan.After == model.AfterBinding, plan.After == model.AfterSandbox, plan.IsKept() && takesTimeToSettle(expect):
		sc.deleteWhen = isBound
		sc.deleteDelay = example.SinceBinding
		moment = "it is bound to a node"
	case plan.After == model.AfterAccept:
		sc.deleteWhen = ":waiting|" + isStarted
		moment = "its containers are being created"
	case plan.After == model.AfterRun:
		sc.deleteWhen = hasRun
		moment = "its first container has started"
	case plan.After == model.AfterExit:
		sc.deleteWhen = ":exit"
		moment = "its first container has ended"
	case example.DeletedAt == model.Terminated && plan.IsKept():
		sc.deleteWhen = hasEnded
		moment = "it has ended"
	case plan.After == model.AfterReady, plan.IsKept() && expectsReady(expect):
		sc.deleteWhen = " ready=True"
		moment = "it is Ready"
	default:
		sc.deleteWhen = started
		moment = startMoment
	}
	sc.deleteDelay = sc.deleteDelay.Round(10 * time.Millisecond)
	if sc.deleteDelay > 0 {
		sc.steps = []string{fmt.Sprintf("Delete it %s after %s.", sc.deleteDelay, moment)}
	} else {
		sc.steps = []string{"Delete it as soon as " + moment + "."}
	}
}

// staysPending reports whether a pod may never come to the phase Running, and yet not end.
func staysPending(expect *model.Expect) bool {
	for _, container := range expect.Containers {
		if container.MayNotStart || container.FailsToStart {
			return !model.IsTerminal(expect.Phase)
		}
	}
	return false
}

// takesTimeToSettle reports whether no one status shows that a pod which keeps running has met its expectations.
func takesTimeToSettle(expect *model.Expect) bool {
	if model.IsTerminal(expect.Phase) {
		return false
	}
	for _, container := range expect.Containers {
		endsByItself := container.Exit != nil && !container.Exit.IsNever() && !container.Exit.Has(0)
		if endsByItself || container.FailsToStart || container.MayNotStart || container.Restarts != nil && container.Restarts.Min > 0 {
			return true
		}
	}
	return expect.Observe > 0
}

func expectsReady(expect *model.Expect) bool {
	for _, container := range expect.Containers {
		if container.Ready != nil && container.Ready.Becomes {
			return true
		}
	}
	return false
}

func (sc *script) text() string {
	var settings strings.Builder
	seconds := func(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }
	for _, setting := range [][2]string{
		{"finding", sc.finding},
		{"symptom", sc.symptom},
		{"hangs_at", sc.hangsAt},
		{"far_enough", sc.farEnough},
		{"delete_when", sc.deleteWhen},
		{"delete_delay", result.Number(sc.deleteDelay.Seconds())},
		{"leave_alone_for", seconds(sc.leaveAloneFor)},
		{"grace", strconv.FormatInt(sc.grace, 10)},
		{"start_timeout", seconds(sc.startTimeout)},
		{"delete_timeout", seconds(sc.deleteTimeout)},
		{"tries", strconv.Itoa(sc.tries)},
		{"namespace", sc.namespace},
		{"objects", sc.objects},
		{"pod", sc.pod},
	} {
		fmt.Fprintf(&settings, "%s=%s\n", setting[0], shell.Quote(setting[1]))
	}
	return strings.Replace(scriptBody, "# SETTINGS\n", settings.String(), 1)
}

// commandScript sends no load: that is for its reader to decide.
func commandScript(kit *result.ReproKit) string {
	return fmt.Sprintf("#!/usr/bin/env bash\nprintf '%%s\\n' %s %s\nexit 2\n",
		shell.Quote("There is no kubectl script for this finding, since "+kit.WhyNoScript+". This sends the load that showed it:"),
		shell.Quote(kit.Command))
}
