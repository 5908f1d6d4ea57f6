package grammar

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
	"podchurn/internal/shrink"
)

var anyTarget = Target{Timeout: time.Minute}

func caseOf(t *testing.T, words string) (c Case) {
	t.Helper()
	data, _ := json.Marshal(storedCase{Features: strings.Fields(words)})
	if err := json.Unmarshal(data, &c); err != nil {
		t.Fatal(err)
	}
	return c
}

// manyCases has random cases, and walks from them.
func manyCases(n int) (cases []Case) {
	dice := Dice{Rand: rand.New(rand.NewPCG(1, 2)), Boot: time.Second}
	for len(cases) < n {
		c := dice.Case()
		for range 10 {
			cases = append(cases, c)
			c = dice.Neighbour(dice.Neighbour(c))
		}
	}
	return cases
}

func TestEveryCaseIsAScenarioFile(t *testing.T) {
	var documents []string
	for i, c := range manyCases(500) {
		s := c.Scenario("generated-"+strings.Repeat("x", i%20+1)+string(rune('a'+i/20)), anyTarget)
		document, err := s.YAML()
		if err != nil {
			t.Fatal(err)
		}
		documents = append(documents, document)
	}
	path := filepath.Join(t.TempDir(), "generated.yaml")
	if err := os.WriteFile(path, []byte(strings.Join(documents, "---\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	catalog, err := scenario.ReadFiles([]string{path})
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range catalog {
		if again, _ := s.YAML(); again != documents[i] {
			t.Errorf("it changes when it is read (-written +read):\n%s", cmp.Diff(documents[i], again))
		}
	}
}

func TestEveryScriptParses(t *testing.T) {
	scripts := map[string]bool{}
	for _, c := range manyCases(2000) {
		for _, container := range scenario.Containers(&c.Scenario("x", anyTarget).Pod) {
			if container.Command[0] == "sh" {
				scripts["(\n"+container.Command[2]+"\n)\n"] = true
			}
		}
	}
	var all strings.Builder
	for script := range scripts {
		all.WriteString(script)
	}
	check := osexec.Command("sh", "-n")
	check.Stdin = strings.NewReader(all.String())
	if output, err := check.CombinedOutput(); err != nil || len(scripts) < 300 {
		t.Errorf("%d scripts: %v: %s", len(scripts), err, output)
	}
}

func TestNoCaseCanHarmItsNode(t *testing.T) {
	largest := memoryLimit(Largest().Scenario("x", anyTarget).Build(scenario.Options{}))
	for _, c := range manyCases(3000) {
		pod := c.Scenario("x", anyTarget).Build(scenario.Options{User: new(int64(1000))})
		spec := &pod.Spec
		usesHost := spec.HostNetwork || spec.HostPID || spec.HostIPC
		if usesHost || slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }) {
			t.Fatalf("%s uses the host", c)
		}
		if len(c.Features()) > MaxFeatures || memoryLimit(pod) > largest {
			t.Fatalf("%s is larger than the preflight allows for", c)
		}
		for _, container := range scenario.Containers(spec) {
			security := container.SecurityContext
			if security.Privileged != nil || !*security.RunAsNonRoot || *security.AllowPrivilegeEscalation {
				t.Fatalf("%s is privileged", c)
			}
			script := strings.Join(container.Command, " ")
			if strings.Contains(script, "/dev/zero") && (container.Resources.Limits.Memory().IsZero() || !strings.Contains(script, "ulimit -v")) {
				t.Fatalf("%s fills memory with no bound", c)
			}
		}
	}
}

// memoryLimit is the most that the containers which run at one time may use.
func memoryLimit(pod *corev1.Pod) int64 {
	var lasting, init int64
	for _, container := range scenario.Containers(&pod.Spec) {
		limit := container.Resources.Limits.Memory().Value()
		if strings.HasSuffix(container.Name, "init") {
			init = max(init, limit)
		} else {
			lasting += limit
		}
	}
	return max(lasting, init)
}

func TestEveryFeatureIsGenerated(t *testing.T) {
	seen := map[Feature]bool{}
	for _, c := range manyCases(20_000) {
		for _, f := range c.Features() {
			seen[f] = true
		}
	}
	for _, f := range allFeatures {
		// These would need a container that runs on, or a hook whose failure leaves the rest of the pod to chance.
		isRuledOut := f == Feature{Main, Run, stays} ||
			f.Slot == SecondInit && f.Key == Action && f.Choice != logs ||
			f.Slot == Sidecar && f.Key == PostStart && isOneOf(f.Choice, fails, missing)
		if seen[f] == isRuledOut {
			t.Errorf("%s: generated %v", f, seen[f])
		}
	}
	if len(traitNumbers) > MaxTraits {
		t.Errorf("%d traits", len(traitNumbers))
	}
}

func TestCasesSurviveTheirHistory(t *testing.T) {
	for _, c := range manyCases(500) {
		c = c.WithChaos(map[bool]model.FaultPlan{true: {Fault: model.KillVM, While: model.WhileStarting, Aim: 0.3}}[c.Ends()])
		var read Case
		data, _ := json.Marshal(c)
		if err := json.Unmarshal(data, &read); err != nil || read != c {
			t.Fatalf("%s is read as %s: %v", c, read, err)
		}
	}
	if err := json.Unmarshal([]byte(`{"features": ["main.run=rm -rf /"]}`), new(Case)); err == nil {
		t.Error("a history chose a command")
	}
}

func TestExpectationsFollowFromTheFeatures(t *testing.T) {
	for words, want := range map[string]string{
		"":                                    "{main: {exit: never}}",
		"main.run=fails":                      "{main: {exit: 41}} Failed",
		"main.run=fails second.run=stays":     "{main: {exit: 41}, second: {exit: never}}",
		"main.run=succeeds sidecar.run=stays": "{main: {exit: 0}, sidecar: {exit: never}} Succeeded",

		"main.run=succeeds restartPolicy=OnFailure": "{main: {exit: 0}} Succeeded",
		"main.run=succeeds restartPolicy=Always":    "{main: {exit: 0, restarts: {min: 1}}}",
		"init.run=succeeds restartPolicy=Always":    "{init: {exit: 0}, main: {exit: never}}",
		"init.run=fails main.run=succeeds":          "{init: {exit: 41}, main: {exit: never, mayNotStart: true}} Failed",
		"init.run=fails restartPolicy=Always":       "{init: {exit: 41, restarts: {min: 1}}, main: {exit: never, mayNotStart: true}}",
		"init.run=fails-once":                       "{init: {exit: [41, 0], exitOnFailedCheck: 70, restarts: {min: 1, max: 1}}, main: {exit: never}}",
		"sidecar.run=missing-command":               "{main: {exit: never, mayNotStart: true}, sidecar: {failsToStart: true}}",
		"main.postStart=fails":                      "{main: {exit: [137, 143]}} Failed",
		"main.run=oom":                              "{main: {exit: 137, reason: OOMKilled}} Failed",
		"main.liveness=fails restartPolicy=Always":  "{main: {exit: never, exitOnFailedCheck: 70, restarts: {min: 1, max: 1}}}",

		"main.term=handles main.readiness=tcp grace=30s": "{main: {exit: never, exitOnTerm: 42, ready: {becomes: true}}}",
		"main.term=handles main.readiness=tcp grace=cut": "{main: {exit: never, exitOnTerm: 42, mayBeKilled: true, ready: {becomes: true}}}",
		// The main container uses up the grace period before the sidecar is signalled.
		"sidecar.run=stays sidecar.term=handles sidecar.startup=tcp grace=30s": "{main: {exit: never}, " +
			"sidecar: {exit: never, exitOnTerm: 42, mayBeKilled: true, ready: {becomes: true}}}",
		"main.readiness=fails": "{main: {exit: never, ready: {never: true}}}",
		// The kubelet calls this sidecar ready once the pod has failed.
		"sidecar.run=stays sidecar.readiness=fails main.run=fails": "{main: {exit: 41}, sidecar: {exit: never}} Failed",
	} {
		expect := caseOf(t, words).Scenario("x", anyTarget).Expect
		data, _ := json.Marshal(expect.Containers)
		got := strings.NewReplacer(`"`, "", ":", ": ", ",", ", ").Replace(string(data))
		if got = strings.TrimSpace(got + " " + string(expect.Phase)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", words, got, want)
		}
	}
}

func TestLivenessProbeCanFailOnlyOnceItsServerIsUp(t *testing.T) {
	for words, canFail := range map[string]bool{
		"main.liveness=exec":                   true,
		"main.liveness=tcp main.startup=http":  true,
		"main.liveness=http main.startup=exec": false,
		"main.liveness=http":                   false,
	} {
		s := caseOf(t, words).Scenario("x", anyTarget)
		probe := s.Pod.Containers[0].LivenessProbe
		killsAfter := model.Duration(time.Duration(probe.PeriodSeconds*probe.FailureThreshold) * time.Second)
		if canFail && killsAfter > s.Expect.Observe || !canFail && killsAfter < s.Expect.Within {
			t.Errorf("%s: the probe kills after %s, and the pod is observed for %s", words, killsAfter, s.Expect.Observe)
		}
	}
}

func TestPodThatEndsGetsItsGracePeriodToDoSo(t *testing.T) {
	for words, want := range map[string]time.Duration{
		"main.liveness=fails grace=cut":                 90 * time.Second,
		"sidecar.run=stays main.run=succeeds grace=30s": 90 * time.Second,
		"sidecar.run=stays grace=30s":                   time.Minute,
	} {
		if got := caseOf(t, words).Scenario("x", anyTarget).Expect.Within; got != model.Duration(want) {
			t.Errorf("%s: %s", words, got)
		}
	}
}

func TestOnlyATooSmallVMMayFailToBoot(t *testing.T) {
	for words, want := range map[string]bool{
		"": false, "main.limits=usual": false, "main.limits=small": true, "main.limits=cpu-only": true, "main.run=oom": true,
		"main.limits=small init.run=succeeds init.limits=memory-only": false,
	} {
		if got := caseOf(t, words).Scenario("x", anyTarget).Expect.SandboxMayFail; got != want {
			t.Errorf("%s: %v", words, got)
		}
		if caseOf(t, words).Scenario("x", Target{BootsSmallPods: true}).Expect.SandboxMayFail {
			t.Errorf("%s may fail where its VM is large enough", words)
		}
	}
}

func TestSamplesCoverWhatAClusterCanRefuse(t *testing.T) {
	var sampled Traits
	for _, sample := range Samples() {
		sampled = sampled.Or(sample.Trait)
		if !sample.Case.Traits().Includes(sample.Trait) || len(sample.Case.Features()) > 3 {
			t.Errorf("the sample of %s is %s", sample.Feature, sample.Case)
		}
	}
	for _, f := range allFeatures {
		var own Traits
		own.add(traitOf(f))
		needsNothing := f.Key == Delete || f.Key == SidecarOrder || f.Slot.isRegular() && f.Choice == stays
		if !sampled.Includes(own) && !needsNothing {
			t.Errorf("%s has no sample", f)
		}
	}
}

func TestStepsLeadToJustTheNeededFeatures(t *testing.T) {
	for _, words := range []string{
		"", "main.volume=secret main.preStop=hangs", "sidecar.run=stays sidecar.action=logs", "init.run=succeeds main.liveness=http",
	} {
		want := caseOf(t, words)
		shows := func(c Case) bool {
			// Features of the sidecar count only there.
			return c.Traits().Includes(want.Traits()) && (want.run(Sidecar) == "" || c.chosen[Sidecar][Action] == logs)
		}
		tried := 0
		for _, c := range slices.DeleteFunc(manyCases(5000), func(c Case) bool { return !shows(c) }) {
			if tried++; tried > 30 {
				break
			}
			shrinker := shrink.Shrinker[Case]{Tiers: Steps, Tries: 1, Shows: func(forms []Case, _ int) (showed []bool) {
				for _, form := range forms {
					showed = append(showed, shows(form))
				}
				return showed
			}}
			if least, _ := shrinker.Shrink(c); least != want {
				t.Errorf("%s\nshrinks to %s, want %s", c, least, want)
			}
		}
		if tried < 10 {
			t.Errorf("only %d cases have %s", tried, words)
		}
	}
}

func TestNoStepMakesAPodLarger(t *testing.T) {
	for _, c := range append(manyCases(200), caseOf(t, "init.run=fails-once init.stdio=noisy pidNamespace=shared")) {
		for _, tier := range Steps {
			for _, step := range tier(c) {
				if next := step(c); next.Size() > c.Size() {
					t.Fatalf("%s became %s", c, next)
				}
			}
		}
	}
}

func TestPatternWidensToTheChoicesThatDidAsWell(t *testing.T) {
	exact := Pattern{Case: caseOf(t, "main.volume=secret main.preStop=exec")}
	wide := exact.Widened(caseOf(t, "sidecar.run=stays sidecar.volume=secret sidecar.preStop=hangs main.volume=token"))
	var read Pattern
	data, _ := json.Marshal(wide)
	if err := json.Unmarshal(data, &read); err != nil || read != wide {
		t.Errorf("%s: %v", data, err)
	}
	ending := Pattern{Case: caseOf(t, "main.run=fails second.run=stays")}
	if ending.Widened(ending.Case) != ending {
		t.Error("it is widened by its own case")
	}
	ending = ending.Widened(caseOf(t, "main.run=fails-later second.run=stays"))
	for run, want := range map[string]bool{"fails-once": true, "succeeds": false, "missing-command": false} {
		if ending.Matches(caseOf(t, "second.run="+run).Traits()) != want {
			t.Errorf("%s: %v", run, !want)
		}
	}
	for words, want := range map[string][2]bool{
		"init.run=succeeds init.volume=secret main.preStop=exec": {true, true},
		"main.volume=secret main.preStop=http":                   {false, true},
		"main.volume=token main.preStop=exec":                    {false, false},
		"main.volume=secret":                                     {false, false},
	} {
		traits := caseOf(t, words).Traits()
		if got := [2]bool{exact.Matches(traits), wide.Matches(traits)}; got != want {
			t.Errorf("%s: %v", words, got)
		}
	}
}
