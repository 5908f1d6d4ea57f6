package explore

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"podchurn/internal/grammar"
	"podchurn/internal/model"
)

func avoidsNothing(grammar.Case) bool { return false }

// learnFrom has each try's pod start after a second, and end a container two seconds later.
func learnFrom(h *History, tries []Try) {
	var pods []*Pod
	for _, try := range tries {
		p := &Pod{Try: try, State: model.PodState{UID: "uid"}}
		second := model.Duration(time.Second)
		p.Timeline.Triggers = map[model.DeleteTrigger]model.Duration{model.AfterBinding: 0, model.AfterRun: second}
		p.Timeline.Transitions = []Transition{{What: "regular start", At: second}, {What: "regular exit", At: 3 * second}}
		p.addMessage("Reason", try.Case.Words()[0])
		pods = append(pods, p)
	}
	h.learn(pods)
}

func historyOf(seed int64, rounds int) *History {
	g := &Generator{Seed: seed, History: NewHistory(), Avoids: avoidsNothing}
	for range rounds {
		learnFrom(g.History, g.Round(40))
	}
	return g.History
}

func nextCases(seed int64, h *History, n int) (cases []grammar.Case) {
	for _, try := range (&Generator{Seed: seed, History: h, Avoids: avoidsNothing}).Round(n) {
		cases = append(cases, try.Case)
	}
	return cases
}

func TestOneSeedAndOneHistoryGiveTheSamePods(t *testing.T) {
	history := historyOf(7, 4)
	want := nextCases(7, history, 40)

	dir := t.TempDir()
	store, _, err := Open(dir, "kata")
	if err != nil || store.Save(history) != nil {
		t.Fatal(err)
	}
	store.Close()
	store, read, err := Open(dir, "kata")
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for name, test := range map[string]struct {
		got    []grammar.Case
		isSame bool
	}{
		"again":             {nextCases(7, history, 40), true},
		"from its file":     {nextCases(7, read, 40), true},
		"learned again":     {nextCases(7, historyOf(7, 4), 40), true},
		"in a longer round": {nextCases(7, history, 60)[:40], true},
		"another seed":      {nextCases(8, history, 40), false},
		"another history":   {nextCases(7, historyOf(7, 3), 40), false},
	} {
		if slices.Equal(test.got, want) != test.isSame {
			t.Errorf("%s: the same is %v", name, !test.isSame)
		}
	}
}

func TestPairsAreCoveredFirst(t *testing.T) {
	guided := historyOf(1, 2)
	unguided := &Generator{Seed: 1, History: NewHistory(), Avoids: avoidsNothing, Unguided: true}
	learnFrom(unguided.History, unguided.Round(160))
	all := historyOf(1, 10).Pairs()
	if guided.Pairs() < all*9/10 || guided.Pairs() <= unguided.History.Pairs() {
		t.Errorf("80 pods cover %d of %d pairs, and 160 random ones %d", guided.Pairs(), all, unguided.History.Pairs())
	}
}

func TestDeletesSearchEveryWindowAroundATransition(t *testing.T) {
	var times []time.Duration
	for _, try := range (&Generator{Seed: 1, History: historyOf(1, 3), Avoids: avoidsNothing}).Round(100) {
		if at := try.Case.Delete(); len(try.Moments) > 0 && at.After == model.AfterRun {
			times = append(times, time.Duration(at.Delay)-2*time.Second)
		}
	}
	for i := range len(windowEdges) - 1 {
		if !slices.ContainsFunc(times, func(at time.Duration) bool { return at >= windowEdges[i] && at <= windowEdges[i+1] }) {
			t.Errorf("no delete came %s to %s from the exit: %v", windowEdges[i], windowEdges[i+1], times)
		}
	}
}

func TestAvoidedPodsAreNeverGenerated(t *testing.T) {
	hasExec := func(c grammar.Case) bool { return strings.Contains(c.String(), "=exec") }
	g := &Generator{Seed: 1, History: historyOf(1, 3), Avoids: hasExec}
	for _, try := range g.Round(100) {
		if hasExec(try.Case) {
			t.Fatal(try.Case)
		}
	}
}

func TestFaultsGetTheirShareAndStage(t *testing.T) {
	g := &Generator{Seed: 1, History: NewHistory(), Avoids: avoidsNothing, Unguided: true}
	g.Chaos = map[model.Fault]float64{model.KillVM: 0.3, model.KillShim: 0.1}
	g.ChaosStages = map[model.Fault]model.FaultStage{model.KillShim: model.WhileStarting}
	counts := map[model.Fault]int{}
	for _, try := range g.Round(2000) {
		fault := try.Case.Chaos()
		counts[fault.Fault]++
		isOffStage := fault.Fault == model.KillShim && fault.While != model.WhileStarting || fault.While.NeedsRunningPod() && try.Case.Ends()
		if isOffStage || fault.Fault != "" && !try.Case.Delete().IsKept() {
			t.Fatal(try.Case)
		}
	}
	if counts[model.KillVM] < 450 || counts[model.KillVM] > 650 || counts[model.KillShim] < 160 || counts[model.KillShim] > 240 {
		t.Error(counts)
	}
}

func TestBadHistoryIsNamedAndLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 1, "records": [`: "move it away",
		`{"name": "someone else's"}`:  "podchurn did not write it",
		`{"version": 2, "records": [{"case": {"features": ["main.run=flies"]}}]}`: "upgrade podchurn",
		`{"version": 1, "records": [{"case": {"features": ["main.run=flies"]}}]}`: `no feature is called "main.run=flies"`,
	} {
		path := filepath.Join(t.TempDir(), "kata.json")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		_, _, err := Open(filepath.Dir(path), "kata")
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(after) != text {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestOneProcessHasAHistoryAtATime(t *testing.T) {
	dir := t.TempDir()
	first, _, err := Open(dir, "kata")
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if _, _, err := Open(dir, "kata"); err == nil || !strings.Contains(err.Error(), "another podchurn explore") {
		t.Errorf("%v", err)
	}
	other, _, err := Open(dir, "another-class")
	if err != nil {
		t.Fatal(err)
	}
	other.Close()
}
