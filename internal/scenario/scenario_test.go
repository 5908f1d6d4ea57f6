package scenario

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/input"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, text string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mine.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

var sameScenario = cmp.AllowUnexported(Scenario{})

func TestEachScenarioIsInItsGroupsFolder(t *testing.T) {
	for _, path := range must(filepath.Glob("builtin/*/*")) {
		for _, s := range must(ReadFiles([]string{path})) {
			if s.Group != filepath.Base(filepath.Dir(path)) || s.Description == "" || filepath.Ext(path) != ".yaml" {
				t.Errorf("%s has the group %q and the description %q", path, s.Group, s.Description)
			}
		}
	}
}

func TestPrintedScenariosLoadUnchanged(t *testing.T) {
	for _, s := range Builtin() {
		again := must(ReadFiles(save(t, must(s.YAML()))))
		again[0].fromFile = false
		if diff := cmp.Diff(Catalog{s}, again, sameScenario); diff != "" {
			t.Errorf("%s:\n%s", s.Name, diff)
		}
	}
}

func TestVersion1FileOpensHoweverItWasSaved(t *testing.T) {
	text := string(must(os.ReadFile("testdata/scenarios-v1.yaml")))
	want := must(ReadFiles([]string{"testdata/scenarios-v1.yaml"}))
	if names := want.Names(); !cmp.Equal(names, []string{"web", "web-sidecar", "twins"}) || want[2].Pod.Containers[1].Command[0] != "sleep" {
		t.Fatalf("read %v", names)
	}
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"# caf\xe9\n---\n" + text + "---\n",
	} {
		if diff := cmp.Diff(want, must(ReadFiles(save(t, saved))), sameScenario); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnEarlierFormatsGroupIsNotJoinedByLaterBuiltIns(t *testing.T) {
	for _, test := range []struct {
		version, group string
		isAlone        bool
	}{
		{group: "network", isAlone: true},
		{version: "version: 2", group: "network"},
		{version: "version: 2", group: "limits", isAlone: true},
		{version: "version: 3", group: "failures"},
	} {
		text := test.version + "\nname: mine\npod: {containers: [{name: main}]}\ngroup: " + test.group
		all := Builtin().With(must(ReadFiles(save(t, text))))
		if group := must(all.Find(test.group)); (len(group) == 1) != test.isAlone || len(all) != len(Builtin())+1 {
			t.Errorf("%q: %v", text, group.Names())
		}
	}
}

func TestLimitsAreOnlyInTheirOwnGroup(t *testing.T) {
	plain, limited := must(Builtin().Find(DefaultGroup)), must(Builtin().Find(limitsGroup))
	if len(limited) != len(plain) {
		t.Fatal(limited.Names())
	}
	for i, s := range limited {
		for _, c := range Containers(&s.Pod) {
			if len(c.Resources.Limits) != 2 || plain[i].SizesItself() {
				t.Errorf("%s: %v", s.Name, c.Resources)
			}
		}
	}
}

func TestBadFilesNameThePlaceAndTheCause(t *testing.T) {
	const head = "name: a\npod:\n  containers:\n    - name: main\n"
	for text, want := range map[string]string{
		head + "      comand: [ls]\n":                                                             `mine.yaml:5:7: pod.containers[0]: unknown key "comand" (did you mean "command"?)`,
		head + "      command: ls\n":                                                              `:5:16: pod.containers[0].command: expected a list, found a value that is not shown`,
		head + "      command: [sleep, 5]\n":                                                      "command[1]: expected text (put it in quotes)",
		head + "      resources: {limits: {cpu: lots}}\n":                                         ":5:33: pod.containers[0].resources.limits.cpu: quantities must match",
		head + "  terminationGracePeriodSeconds: 1.5\n":                                           "expected a whole number",
		head + "  terminationGracePeriodSeconds: 0\n":                                             ":5:34: pod.terminationGracePeriodSeconds: a grace period must be at least 1 second: 0 is a forced delete",
		head + "expect: {observe: 5}\n":                                                           `expect.observe: "5" is not a duration`,
		head + "expect: {phase: Done}\n":                                                          "use Running, Succeeded or Failed",
		head + "expect: {containers: {mian: {exit: 0}}}\n":                                        "no such container (it has: main)",
		head + "expect: {containers: {main: {exit: 256}}}\n":                                      "from 0 to 255, or never",
		head + "expect: {containers: {main: {ready: {}}}}\n":                                      "say either never",
		head + "expect: {containers: {main: {report: $(colour)}}}\n":                              "unknown $(NAME)",
		head + "expect: {actions: [{exec: [ls], want: a}]}\n":                                     "name the container",
		head + "expect: {actions: [{exec: [ls], logs: true}]}\n":                                  "exactly one of",
		head + "expect: {actions: [{container: main, logs: true}]}\n":                             "needs the text to want",
		head + "expect: {actions: [{get: '80', want: a, tty: true}]}\n":                           "only for an exec",
		head + "expect: {actions: [{portForward: web, want: a}]}\n":                               "PORT/PATH",
		head + "expect: {actions: [{get: 99999/up, want: a}]}\n":                                  "from 1 to 65535",
		head + "expect: {actions: [{update: {configMap: b}}]}\n":                                  "own configMaps",
		head + "expect: {actions: [{container: main, resize: {}}]}\n":                             "the new requests or limits",
		head + "expect: {actions: [{container: main, exec: [a], exit: 256}]}\n":                   "exit: expected a whole number",
		head + "expect: {actions: [{container: main, exec: [a], want: a, failsToStart: true}]}\n": "has no output",
		head + "expect: {actions: [{container: main, exec: [a], exit: 1, leaveOpen: true}]}\n":    "do not wait for an end",
		head + "expect: {actions: [{container: main, exec: [a], want: a, copies: 101}]}\n":        "from 1 to 100",
		head + "expect: {containers: {main: {exit: never, exitOnFailedShutdown: 7}}}\n":           "after a readiness probe",
		head + "secrets: {A B: {}}\n":                                                             "lower-case letters",
		head + "delete: {keep: 15}\n":                                                             "a share from 0 to 1",
		head + "delete: {after: 2s..1s}\n":                                                        "a rising range",
		head + "name: b\n":                                                                        `mapping key "name" already defined`,
		head + "---\n" + head:                                                                     `already a scenario "a"`,
		head + "version: 4\nnews: 1\n":                                                            "upgrade podchurn",
		"pod:\n\tcontainers: []\n":                                                                "indent line 2 with spaces",
		"name:\u00a0a\npod: {}\n":                                                                 "no-break space in line 1",
		"name: A B\n":                                                                             "lower-case letters",
		"name: a\n":                                                                               "at least one container",
		"kind: Pod\n":                                                                             "--pod-template",
		"name: [\n":                                                                               "not valid YAML or JSON: line",
		"x-loop: &a [*a]\n":                                                                       "contains itself",
		"# nothing\n":                                                                             "holds no scenario",
		strings.Repeat("#", input.MaxFileSize+1):                                                  "over the limit of 4 MiB",
	} {
		if _, err := ReadFiles(save(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.120q: %v, want %s", text, err, want)
		}
	}
}

func TestGroupsShareTheirWeight(t *testing.T) {
	weights := map[string]float64{}
	for _, w := range must(Builtin().Mix([]string{"churn:3", "upstream", "kill:2"})) {
		weights[w.Name] = w.Weight
	}
	if len(weights) != 8 || weights["fail"] != 0.5 || weights["kill"] != 2.5 || weights["upstream-init"] != 0.5 {
		t.Errorf("weights: %v", weights)
	}
}

func TestOpenShiftIsLeftToAssignTheUser(t *testing.T) {
	kill := must(Builtin().Find("kill"))[0]
	security := func(o Options) *corev1.SecurityContext { return kill.Build(o).Spec.Containers[0].SecurityContext }
	if assigned, own := security(Options{}), security(Options{User: new(int64(7))}); assigned.RunAsUser != nil || !*assigned.RunAsNonRoot || *own.RunAsUser != 7 {
		t.Errorf("with no user: %+v; with one: %+v", assigned, own)
	}
}

func TestScenariosOwnObjectsGetNamesOfTheRun(t *testing.T) {
	s := must(ReadFiles(save(t, `{name: a, configMaps: {own: {k: v}}, pod: {containers: [{name: main}],
  volumes: [{name: one, configMap: {name: own}}, {name: two, configMap: {name: theirs}}, {name: three, secret: {secretName: own}}]}}`)))[0]
	options := Options{ObjectSuffix: "x1"}
	volumes := s.Build(options).Spec.Volumes
	got := []string{s.Objects(options)[0].GetName(), volumes[0].ConfigMap.Name, volumes[1].ConfigMap.Name, volumes[2].Secret.SecretName, s.Pod.Volumes[0].ConfigMap.Name}
	if diff := cmp.Diff([]string{"a.own.x1", "a.own.x1", "theirs", "own", "own"}, got); diff != "" {
		t.Error(diff)
	}
}
