package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/verify"
)

// This file writes a bug report under the headings of Kata's tracker. Text from a user or a cluster appears only in
// code spans and blocks, where it can neither be markup nor mention anyone.

var backticks = regexp.MustCompile("`+")

// fenceFor is longer than any run of backticks in text.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func codeSpan(text string) string {
	text = plain(text)
	if fence := fenceFor(text, 1); len(fence) > 1 || text == "" {
		return fence + " " + text + " " + fence
	}
	return "`" + text + "`"
}

type issue struct{ strings.Builder }

func (i *issue) say(format string, args ...any) { fmt.Fprintf(i, format+"\n\n", args...) }

func (i *issue) code(language, text string) {
	fence := fenceFor(text, 3)
	i.say("%s%s\n%s\n%[1]s", fence, language, PlainLines(strings.TrimRight(text, "\n")))
}

func (i *issue) folded(summary, language, text string) {
	if text != "" {
		i.say("<details><summary>%s</summary>", summary)
		i.code(language, text)
		i.say("</details>")
	}
}

func (i *issue) list(mark string, items []string) { i.say("%s", mark+strings.Join(items, "\n"+mark)) }

// Issue is the bug report of a finding. stored is the run that had it first, which for an explore is s itself.
func Issue(s, stored *result.Summary, r *result.Repro, finding *model.Finding, kit *result.ReproKit) string {
	rule, _ := verify.RuleNamed(r.Rule)
	i := &issue{}
	i.say("# %s%s", titleOf(rule, finding), prefixed(", ", stagePhrase(r)))
	for _, caveat := range caveats(s, r) {
		i.say("> %s", caveat)
	}

	i.say("## Description of problem")
	var earlier []model.AgentReport
	if stored.Environment.RuntimeClass == s.Environment.RuntimeClass {
		earlier = stored.NodeAgents
	}
	runtime := codeSpan(runtimeText(s, earlier...))
	if s.HasRates() {
		i.say("On %s, this happened in %s, and was then reproduced: %s.", runtime, storedText(r), trialCountsText(r, "the first run"))
	} else if r.Replayed.Of == 0 {
		i.say("On %s, this happened in the generated pod below. It was not tried again.", runtime)
	} else {
		i.say("On %s, this happened in a generated pod, and then in %s of %s like the one below.",
			runtime, count(r.Replayed.Pods), plural(r.Replayed.Of, "more pod"))
	}
	i.say("It was found by podchurn's rule `%s`. podchurn creates and deletes pods, many while they start, and checks the status of each.",
		rule.Name)
	i.list("- ", conditions(r))
	i.steps(kit)

	i.say("## Expected result")
	i.say("%s", rule.Expected)
	i.folded("What the test expects of this pod", "yaml", kit.Expect)

	i.say("## Actual result")
	i.say("%s One case, with times as the test's watch saw them:", rule.Summary)
	example := exampleOf(finding)
	log := example.Log
	example.Log = nil
	i.code("text", strings.Join(example.lines(), "\n"))
	status, _ := yaml.JSONToYAML([]byte(example.Status)) // It was made by json.Marshal.
	if example.Status != "" {
		i.folded("The offending status", "yaml", string(status))
	}
	i.folded("What the node's log has on this pod", "text", strings.Join(mapStrings(log, plain), "\n"))

	i.say("## Further information")
	i.list("- ", versions(s, stored))
	i.folded("Kata's settings, as a running sandbox had them", "toml", model.KataSettingsOf(slices.Concat(s.NodeAgents, earlier)))
	i.say("The usual cause: %s", rule.Cause)
	if links := rule.Links(); len(links) > 0 {
		i.say("Earlier reports of this symptom, which may or may not have the same cause:")
		i.list("- ", links)
	}
	return strings.TrimSuffix(i.String(), "\n")
}

// conditions lists what the finding depends on, and what was not tested.
func conditions(r *result.Repro) (lines []string) {
	var unanswered []string
	for _, q := range r.Questions {
		if q.Answer == result.Unknown {
			unanswered = append(unanswered, unansweredText(&q))
			continue
		}
		sentence := conclusion(&q) + ": " + evidence(&q, codeSpan, "the first run")
		lines = append(lines, strings.ToUpper(sentence[:1])+sentence[1:]+".")
	}
	if len(r.Removed) > 0 {
		lines = append(lines, "It shows without "+strings.Join(mapStrings(r.Removed, codeSpan), ", ")+", so the pod below lacks that.")
	}
	if len(unanswered) > 0 {
		lines = append(lines, "Too few pods were tried to tell: "+strings.Join(unanswered, "; ")+".")
	}
	if r.Asked(result.RuntimeFactor).Answer == "" {
		lines = append(lines, "It was not compared with the cluster's default runtime.")
	}
	return lines
}

// unansweredText has the runtimes' counts, since a maintainer asks for those first.
func unansweredText(q *result.Question) string {
	if q.Factor == result.RuntimeFactor && len(q.Counts) > 1 {
		return factorTitles[q.Factor] + " (" + evidence(q, codeSpan, "the first run") + ")"
	}
	return factorTitles[q.Factor]
}

// titleOf names what a leak left.
func titleOf(rule *verify.Rule, finding *model.Finding) string {
	var left []string
	for _, kind := range model.ResourceKinds {
		if slices.ContainsFunc(finding.Left, func(r model.Resource) bool { return r.Kind == kind }) {
			left = append(left, kind.Noun(1))
		}
	}
	if len(left) > 0 {
		return "A deleted pod leaves its " + strings.Join(left, " and ") + " on the node"
	}
	return strings.TrimSuffix(rule.Summary, ".")
}

// KnowsKata reports whether a node agent of either run has seen Kata's version.
func KnowsKata(s, stored *result.Summary) bool {
	return strings.Contains(strings.ToLower(result.VersionsFact(slices.Concat(s.NodeAgents, stored.NodeAgents)).Value), "kata")
}

func stagePhrase(r *result.Repro) string {
	if q := r.Asked(result.StageFactor); q.Answer == result.Confined {
		return describeGroup(q.Factor, q.Chosen, unquoted)
	}
	return ""
}

// caveats say where the report may not be Kata's to answer.
func caveats(s *result.Summary, r *result.Repro) (all []string) {
	if s.Simulated {
		return []string{"This comes from a simulation, and says nothing about any runtime."}
	}
	if s.Sandbox == model.OnHost {
		all = append(all, "These pods did not run in a VM, so this is not a report on Kata.")
	}
	if slices.Contains(r.Asked(result.RuntimeFactor).Showing(), model.NoRuntimeClass) {
		all = append(all, "The default runtime shows this too, so the cause is probably in the container engine, the kubelet or the pod itself.")
	}
	return all
}

func (i *issue) steps(kit *result.ReproKit) {
	i.say("### To reproduce")
	if kit.Manifest != "" {
		steps := []string{"Create this pod, with `kubectl create -f pod.yaml`.", "Follow it with `kubectl get pods --watch -o yaml`."}
		i.list("1. ", append(steps, kit.Steps...))
		i.folded("pod.yaml", "yaml", kit.Manifest)
		if kit.IsBusybox {
			i.say("The image can be any busybox.")
		}
	}
	if kit.WhyNoScript == "" {
		i.say("The attached `repro.sh` does that with bash and kubectl. It exits 1 if it sees the problem, 0 if not, and 2 if it cannot tell.")
		return
	}
	i.say("There is no kubectl script for it, since %s. This sends the load that showed it, and exits 1 at a violation:", md(kit.WhyNoScript))
	i.code("sh", kit.Command)
	if strings.Contains(kit.Command, " --node-agent") {
		i.say("`--node-agent` runs a privileged pod on each node.")
	}
}

// factTitles replace the names of environment facts that are unclear outside podchurn.
var factTitles = map[string]string{
	"server":       "API server",
	"kubelet":      "Kubelet",
	"runtime":      "Container engine",
	"kernel":       "Host kernel",
	"pod's kernel": "Guest kernel",
	"handler":      "Its handler",
	"overhead":     "Its overhead",
	"nodes":        "Nodes",
	"node size":    "Node allocatable",
}

// versions leaves out the context, whose name can contain an account's.
func versions(s, stored *result.Summary) (lines []string) {
	programs := result.VersionsFact(s.NodeAgents).Value
	when := ""
	if programs == "" {
		programs = result.VersionsFact(stored.NodeAgents).Value
		when = ", in the first run"
	}
	if programs != "" {
		lines = append(lines, "On the node"+when+": "+strings.Join(mapStrings(strings.Split(programs, "; "), codeSpan), ", "))
	}
	if !KnowsKata(s, stored) {
		lines = append(lines, "Kata's version and hypervisor: not collected. `kata-runtime env`, or `kata-ctl env`, prints them on the node.")
	}
	before := result.EnvironmentFacts(&stored.Environment)
	for k, fact := range result.EnvironmentFacts(&s.Environment) {
		if fact.Value == "" || fact.Name == result.ContextFact {
			continue
		}
		line := cmp.Or(factTitles[fact.Name], fact.Name) + ": " + codeSpan(fact.Value)
		if was := before[k].Value; was != "" && was != fact.Value {
			line += " (the first run had " + codeSpan(was) + ")"
		}
		lines = append(lines, line)
	}
	var machines []string
	for _, node := range s.Environment.Nodes {
		machines = append(machines, strings.TrimSpace(node.Architecture+" "+node.InstanceType))
	}
	machines = slices.Compact(slices.Sorted(slices.Values(machines)))
	if strings.Join(machines, "") != "" {
		lines = append(lines, "Machine: "+strings.Join(mapStrings(machines, codeSpan), ", "))
	}
	return lines
}
