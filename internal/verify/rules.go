package verify

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// Rule is one way in which a history can be wrong. Names are public and stable.
type Rule struct {
	Name string
	// Severity is Violation unless it is set.
	Severity model.Severity
	// Expected says what should happen, Summary what did, and Cause what is likely behind it.
	Expected, Summary, Cause string
	// Reports are the public bugs, as OWNER/REPO#NUMBER.
	Reports []string
	// Needs ends the sentence "not checked: it needs ...".
	Needs string
	// Unit is what the rule's rate counts, which is Pods unless it is set.
	Unit string
	// Headline rules are the bugs that podchurn exists to catch. A brief report always shows them.
	Headline bool
	// AwaitsResidue rules fire only if a load waits for the nodes to remove its pods' cgroups, directories and sockets.
	AwaitsResidue bool
	// Signal is set where a kubectl watch of one pod can detect the rule's finding.
	Signal WatchSignal

	// Bounded says that a pass needs the rule to have been checked on nearly all of its pods, as it does for a headline rule.
	Bounded bool
	// ReadsAgents says that the node agents check it.
	ReadsAgents bool
	// OfWholeLoad says that no single pod reproduces a finding, even one that names a pod.
	OfWholeLoad bool
	// Disrupts marks a warning that something outside the runtime ended the pod, and LosesExit one that an exit code
	// was lost. Too many of either make a run inconclusive.
	Disrupts  bool
	LosesExit bool
	// ShowsLimitations says that a scenario which its runtime does not support trips this rule.
	ShowsLimitations bool

	group group
	// input is the watch that the rule reads beside that of the pods, if any.
	input model.Watch
	// readsEventsOf is set for a rule that reads the Events of only some pods.
	readsEventsOf func(*facts.Pod) bool
	// abandonsPod ends the wait for the removal of a pod that has the symptom.
	abandonsPod bool
	// causeEvents are the reasons of the Events that tell one cause of the rule's findings from another.
	causeEvents []string
	// maxDocumented, where set, has that many findings stored, though only EvidencePerRule get the runtime's log.
	maxDocumented int
	// violationSince is the kubelet minor version before which this is only a warning.
	violationSince uint
	// mayWarn marks a violation some of whose findings are only warnings.
	mayWarn bool
	// A rule with no state has its checks here. One with state has start, which returns them for one run.
	checks
	start func(*facts.Run) checks
}

// Links returns the addresses of the rule's Reports.
func (r *Rule) Links() (links []string) {
	for _, bug := range r.Reports {
		links = append(links, "https://github.com/"+strings.Replace(bug, "#", "/issues/", 1))
	}
	return links
}

// TracksResource reports whether a pod trips the rule by leaving a resource of this kind on its node.
func (r *Rule) TracksResource(kind model.ResourceKind) bool {
	return r.ReadsAgents && r.AwaitsResidue == kind.IsResidue()
}

// TripsOnBrokenPod reports whether a pod that lacks a part which it needs could trip the rule, with the message of a real finding.
func (r *Rule) TripsOnBrokenPod() bool {
	return r.group == expectationRules || r.Signal == SignalStartTimeout
}

// Severities lists those that the rule's findings can have.
func (r *Rule) Severities() []model.Severity {
	if r.mayWarn || r.violationSince > 0 {
		return []model.Severity{r.Severity, model.Warning}
	}
	return []model.Severity{r.Severity}
}

// group is a kind of rule. Causes come before their effects, in listings and in attribution.
type group int

const (
	nodeRules group = iota
	clusterRules
	timeoutRules
	exitRules
	statusRules
	expectationRules
	runRules
)

// Pods is the unit of most rules.
const Pods = "pods"

const nodes = "nodes"

const (
	k8s  = "kubernetes/kubernetes"
	kata = "kata-containers/kata-containers"

	needsExit       = "a container with a known exit (a scenario's, or --expect-exit) that came far enough"
	needsScenario   = "a scenario that expects this, and a pod of it that came far enough"
	needsTimestamps = "a run or its recording, and a pod on a node"
)

// Rules is every rule, by group.
var Rules []*Rule

// register adds rules, and returns how many there are now. Each file of rules calls it as the package starts.
func register(g group, rules ...Rule) int { //nolint:unparam // A result lets a declaration make the call.
	for _, rule := range rules {
		rule.group = g
		rule.Severity = cmp.Or(rule.Severity, model.Violation)
		rule.Unit = cmp.Or(rule.Unit, Pods)
		rule.Needs = cmp.Or(rule.Needs, "a pod that came far enough to trip it")
		rule.Bounded = rule.Bounded || rule.Headline
		Rules = append(Rules, &rule)
	}
	slices.SortStableFunc(Rules, func(a, b *Rule) int { return cmp.Compare(a.group, b.group) })
	return len(Rules)
}

// RuleNamed returns the rule of that name. A result of a later release may have rules that this
// one does not know: they get no metadata, and false.
func RuleNamed(name string) (*Rule, bool) {
	if i := slices.IndexFunc(Rules, func(r *Rule) bool { return r.Name == name }); i >= 0 {
		return Rules[i], true
	}
	return &Rule{Name: name, Unit: Pods}, false
}

// ByLikelyCause returns rules' names with causes before their effects.
func ByLikelyCause(names iter.Seq[string]) []string {
	order := RuleNames()
	return slices.SortedFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(uint(slices.Index(order, a)), uint(slices.Index(order, b))), cmp.Compare(a, b))
	})
}

// UnitOf is the unit of the rule of that name.
func UnitOf(name string) string {
	rule, _ := RuleNamed(name)
	return rule.Unit
}

// RuleNames lists the names of all rules.
func RuleNames() (names []string) {
	for _, rule := range Rules {
		names = append(names, rule.Name)
	}
	return names
}
