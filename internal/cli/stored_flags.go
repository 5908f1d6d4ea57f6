package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/urfave/cli/v2"

	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/repro"
	"podchurn/internal/result"
)

// This file decides which flags repro takes from a stored run. Anyone may have written that result.

// storedFlags are the flags of a stored run that matter to its repro.
func storedFlags() []cli.Flag {
	flags := slices.Concat(
		[]cli.Flag{qpsFlag, burstFlag, burstEveryFlag, rampToFlag, arrivalsFlag, backgroundFlag, wearFlag, backgroundLoadFlag, maxInFlightFlag},
		[]cli.Flag{deleteAfterFlag, keepFlag, chaosFlag, restartEveryFlag, scenarioFlag, skipScenarioFlag, scenarioFileFlag},
		clusterFlags,
		[]cli.Flag{versusFlag, grpcImageFlag, driftAfterFlag, nodeChecksFlag, windowFlag},
	)
	return slices.DeleteFunc(flags, func(flag cli.Flag) bool {
		return flag == allowFlag || flag == knownFlag || slices.Contains(localFlags, flag)
	})
}

// harmlessFlags only shape the load or judge it. No other flag is taken, so a new one is safe by default.
var harmlessFlags = []cli.Flag{
	qpsFlag, burstFlag, burstEveryFlag, rampToFlag, arrivalsFlag, backgroundFlag, maxInFlightFlag, workersFlag, seedFlag,
	deleteAfterFlag, keepFlag, scenarioFlag, requestsFlag, limitsFlag, expectExitFlag, expectExitOnTermFlag,
	runtimeClassFlag, versusFlag, expectClassFlag, nodeFlag, nodeSelectorFlag, simulateFlag, simulateFaultFlag,
	startTimeoutFlag, deleteTimeoutFlag, outageLimitFlag, driftAfterFlag, nodeChecksFlag, windowFlag, noCanaryFlag,
	allowHostKernelFlag, skipScenarioFlag, wearFlag, backgroundLoadFlag,
}

// flagRisks says why each of the other flags must come from the user.
var flagRisks = map[cli.Flag]string{
	nodeAgentFlag:      "runs a privileged pod on each node",
	chaosFlag:          "kills or stops processes on the nodes",
	restartEveryFlag:   "kills the nodes' runtime or kubelet",
	imageFlag:          "chooses what runs on the nodes",
	grpcImageFlag:      "chooses what runs on the nodes",
	podTemplateFlag:    "chooses what runs on the nodes",
	scenarioFileFlag:   "chooses what runs on the nodes",
	contextFlag:        "chooses the cluster",
	namespaceFlag:      "puts the pods beside other workloads",
	serviceAccountFlag: "gives the pods RBAC permissions",
	pullSecretFlag:     "gives the pods a credential",
	labelFlag:          "can make a Service or a controller select the pods",
	annotationFlag:     "can change what Kata runs on the nodes",
	tolerationFlag:     "sends pods to tainted nodes",
	createClaimsFlag:   "may create paid disks",
	ignorePressureFlag: "keeps loading a node that evicts pods",
}

// flagValues holds a command's values by flag name. A switch has the one value "true".
type flagValues map[string][]string

// parseCommand reads a command that repeatCommand wrote. It is only split into words, and never run.
func parseCommand(command string) (flagValues, error) {
	words, err := shellquote.Split(command)
	values := flagValues{}
	known := allFlags()
	for i := 0; i < len(words); i++ {
		name, isFlag := strings.CutPrefix(words[i], "--")
		flag := flagNamed(known, name)
		switch {
		case !isFlag || flag == nil:
		case !takesValue(flag):
			values[name] = []string{"true"}
		case i+1 < len(words):
			i++
			values[name] = append(values[name], words[i])
		}
	}
	return values, err
}

// storedValues returns the flags that would send the anomaly's load again, without those that --forget names.
func (c *call) storedValues(anomaly *repro.Anomaly) flagValues {
	values, err := parseCommand(anomaly.Stored.Settings.Command)
	if err != nil {
		c.err = cmp.Or(c.err, fmt.Errorf("the stored run's command cannot be read: %w; fetch its %s again", err, result.SummaryFile))
	}
	hasWebhook := values[expectClassFlag.Name] != nil || c.isSet(expectClassFlag)
	if !hasWebhook || anomaly.Class != anomaly.Stored.Environment.ClassNames()[0] {
		values[runtimeClassFlag.Name] = []string{anomaly.Class}
	}
	if slices.Contains(values[versusFlag.Name], cmp.Or(c.text(runtimeClassFlag), anomaly.Class)) {
		delete(values, versusFlag.Name)
	}
	switch names := anomaly.Scenarios(); {
	case anomaly.Stored.RunKind() == model.Check && len(names) > 0:
		// In a check the scenarios are independent.
		values[scenarioFlag.Name] = names
	case slices.Equal(names, []string{model.ControlScenario}):
		// Only the control pods showed it, so they become the load.
		values[scenarioFlag.Name] = names
	}
	if stored := anomaly.Stored; stored.Settings.AutoRate != nil {
		// A run that ended during the search has only the rate that it reached.
		values[qpsFlag.Name] = []string{result.Number(cmp.Or(stored.Rate.Requested, stored.Rate.Achieved))}
	}
	if c.isSet(simulateFlag) {
		delete(values, simulateFaultFlag.Name)
	}
	for _, name := range c.texts(forgetFlag) {
		name = strings.TrimLeft(name, "-")
		flag := flagNamed(storedFlags(), name)
		if flag == nil {
			c.fail(forgetFlag, "no flag that is taken from a stored run is called %q%s", name, input.Suggest(name, flagNames(storedFlags(), "")))
			continue
		}
		delete(values, nameOf(flag))
	}
	return values
}

// takeStoredFlags fills in the harmless flags that the user has not set. On a real cluster it fails
// if the stored run had others: without them the load could not rule the anomaly out.
func (c *call) takeStoredFlags(anomaly *repro.Anomaly) (notes []string) {
	values := c.storedValues(anomaly)
	c.replaceAutoRate(cmp.Or(strings.Join(values[qpsFlag.Name], ""), qpsFlag.Value))
	keepsSimulate := values[simulateFlag.Name] != nil && !c.isSet(simulateFlag)
	hasSimulatedFault := c.isSet(simulateFaultFlag) || values[simulateFaultFlag.Name] != nil
	isSimulated := c.isOn(simulateFlag) || keepsSimulate || hasSimulatedFault
	var taken, refused, refusedNames, reasons []string
	for _, flag := range storedFlags() {
		name := nameOf(flag)
		if len(values[name]) == 0 || c.isSet(flag) {
			continue
		}
		risk := c.riskOf(flag, values[name], isSimulated)
		if risk == "" {
			c.setIfUnset(flag, origin{label: "the stored run's --" + name, isStoredRun: true}, values[name]...)
			c.checkStoredFiles(flag)
			taken = append(taken, c.formatFlags(flag)...)
			continue
		}
		formatted := strings.Join(formatFlag(flag, values[name]), " ")
		refused = append(refused, formatted)
		refusedNames = append(refusedNames, name)
		reasons = append(reasons, fmt.Sprintf("  %s (it %s)\n", formatted, risk))
	}
	notes = []string{"taken from the stored run: " + strings.Join(taken, " ")}
	switch {
	case len(refused) == 0:
	case isSimulated:
		notes = append(notes, "never taken from a stored run, and not needed in a simulation: "+strings.Join(refused, " "))
	default:
		err := fmt.Errorf("the stored run had flags that are never taken from a result:\n%s"+
			"Add each that you want, with a value that you trust, or go without it, as in --forget %s",
			strings.Join(reasons, ""), strings.Join(refusedNames, ","))
		c.err = cmp.Or(c.err, err)
	}
	return notes
}

// riskOf says why a stored flag may not be taken, or returns "".
func (c *call) riskOf(flag cli.Flag, values []string, isSimulated bool) string {
	if isSimulated && (flag == podTemplateFlag || flag == scenarioFileFlag) {
		return ""
	}
	hasUserPods := c.isSet(podTemplateFlag) || c.isSet(scenarioFileFlag)
	isDefaultRuntime := flag == runtimeClassFlag && slices.Contains(values, model.NoRuntimeClass)
	mayLeaveVM := flag == versusFlag || isDefaultRuntime
	switch {
	case hasUserPods && mayLeaveVM && !isSimulated:
		return "can run your own pods outside a VM"
	case slices.Contains(harmlessFlags, flag):
		return ""
	default:
		return cmp.Or(flagRisks[flag], "is not known to be harmless")
	}
}

func (c *call) isFromStoredRun(flag cli.Flag) bool {
	return c.origins[nameOf(flag)].isStoredRun
}

// overridden names the flags that shape the load, and whose values differ from the stored run's.
func (c *call) overridden(stored *result.Summary) (names []string) {
	values, _ := parseCommand(stored.Settings.Command) // storedValues has reported an error.
	for _, flag := range []cli.Flag{
		qpsFlag, burstFlag, burstEveryFlag, rampToFlag, arrivalsFlag, backgroundFlag, maxInFlightFlag,
		deleteAfterFlag, keepFlag, chaosFlag, restartEveryFlag, scenarioFlag, nodeFlag, wearFlag, backgroundLoadFlag,
	} {
		storedValue := values[nameOf(flag)]
		isGiven := c.isSet(flag) || storedValue != nil
		if isGiven && !c.isFromStoredRun(flag) && !slices.Equal(c.texts(flag), storedValue) {
			names = append(names, "--"+nameOf(flag))
		}
	}
	return names
}

func (c *call) checkStoredFiles(flag cli.Flag) {
	if flag != podTemplateFlag && flag != scenarioFileFlag {
		return
	}
	for _, path := range c.texts(flag) {
		if path == "-" {
			c.fail(flag, "it was standard input, of which a result holds no copy; pipe the manifests in again, with --pod-template -")
		} else if _, err := os.Stat(path); err != nil {
			c.fail(flag, "%s is not here, and a result holds no copy; pass --%s again, or run repro in the folder where the run was started",
				path, nameOf(flag))
		}
	}
}
