package cli

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"podchurn/internal/result"
	"podchurn/internal/run"
)

type ran struct {
	code           int
	stdout, stderr string
}

// sandbox moves a test to an empty folder, with no cluster and no CI in sight. It returns the repository's root.
func sandbox(t *testing.T) string {
	t.Helper()
	root, _ := filepath.Abs("../..")
	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	for _, name := range []string{"ARTIFACTS", "ARTIFACT_DIR", "GITHUB_STEP_SUMMARY", "KUBERNETES_SERVICE_HOST", "JOB_COMPLETION_INDEX", "COLUMNS"} {
		t.Setenv(name, "")
	}
	// Most tests read the whole report.
	t.Setenv("PODCHURN_FULL", "true")
	return root
}

// execute runs a command line in virtual time.
func execute(t *testing.T, stdin string, args ...string) ran {
	t.Helper()
	var r ran
	synctest.Test(t, func(*testing.T) {
		var stdout, stderr strings.Builder
		code := Main(Process{Argv: args, Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr, CatchSignals: func() run.Stops {
			return run.Stops{Interrupt: context.Background(), Abort: context.Background()}
		}})
		r = ran{code, stdout.String(), stderr.String()}
	})
	return r
}

func podchurn(t *testing.T, code int, line string) ran {
	t.Helper()
	r := execute(t, "", strings.Fields("podchurn "+line)...)
	if r.code != code {
		t.Errorf("podchurn %s: exit code %d, want %d\n%s%s", line, r.code, code, r.stdout, r.stderr)
	}
	return r
}

func (r ran) summary(t *testing.T) *result.Summary {
	t.Helper()
	var s result.Summary
	if err := json.Unmarshal([]byte(r.stdout), &s); err != nil {
		t.Fatalf("standard output is not the summary alone: %v", err)
	}
	return &s
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestVerifyOfAFolderPointsToReport(t *testing.T) {
	sandbox(t)
	if stderr := podchurn(t, 2, "verify .").stderr; !strings.Contains(stderr, "is a folder") || !strings.Contains(stderr, "podchurn report") {
		t.Error(stderr)
	}
}

func TestBadFlagsGetOneLineAndCreateNothing(t *testing.T) {
	sandbox(t)
	for line, want := range map[string]string{
		"--qps 0": `--qps: "0" is not a rate`, "--qps -1": "not a rate", "--qps NaN": "not a rate", "--qps 1e9": "not a rate", "--qps": "--qps needs a value",
		"--record --scenario churn": "--record needs a value", "--out --json": "--out needs a value", "--out --help": "--out needs a value", "--out -h": "--out needs a value", "--out --jsno": "--out needs a value",
		"--config .": "is a folder", "--scenario-file .": "is a folder", "--scenario kill:2000000": "at most 1000000", "--image --qps=3": "--image needs a value", "--context -n x": "--context needs a value",
		"--duration 30": "with a unit", "--duration 0s": "not a duration", "--duration 99999h": "not a duration", "--count 0": "whole number",
		"--workers 1.5": "whole number", "--max-in-flight -3": "whole number", "--window 1ms": "from 1s", "--min-rate 95": "share",
		"--delete-after 2s..1s": "rising range", "--scenario kil": `(did you mean "kill"?)`, "--scenario kill:0": "weight",
		"--allow raw-signal": `did you mean "raw-signal-exit"`, "--allow disrupted=lots": "share", "--threshold start<5s": "percentile",
		"--threshold start.p99<5s@1s": "--window", "--run-id No": "lower-case", "-n a_b": "namespace", "--image=": "empty",
		"--shard 2/2 --run-id a": "I/N", "--shard 2 --run-id a": "Indexed Job", "--shard 0/2": "--run-id", "--shard 0/4 --run-id a --count 2": "too few",
		"--node-selector kata": "KEY=VALUE", "--toleration a:Never": "NoSchedule", "--limits cpu=lots": "amount", "--label podchurn/run=a": "podchurn's own",
		"--service-account a": "--namespace", "--expect-exit main=1": "--pod-template", "--simulate-fault gremlins": "exit-code-9",
		"--out /dev/null/x": "choose another --out", "--record /dev/null/x": "--record", "--metrics-addr nonsense": "--metrics-addr",
		"--scenario-file none.yaml": "none.yaml", "--config none.yaml": "none.yaml", "--qsp 5": "unknown flag --qsp", "chekc": `did you mean "check"`,
		"--node-agent": "no node to inspect", "--chaos kill-vm=2%": "add --node-agent", "--chaos kill-all=2%": "kill-virtiofsd", "--chaos kill-vm": "FAULT=SHARE",
		"--chaos kill-vm=lots": "share", "--chaos kill-vm=60%,kill-shim=60%": "add up to 120%", "--chaos kill-vm=1% --chaos kill-vm=2%": "given twice",
		"--chaos kill-vm=2%@booting": "no stage is called",
		"--wear exec=1/s":            "add --background", "--background 1 --wear exce=1/s": "no action is called", "--background 1 --wear exec=fast": "such as 5/s",
		"--background 1 --wear exec=1/0s": "such as 5/s", "--background 1 --wear exec=1,exec=2": "given twice", "--background 1 --wear exec=NaN": "such as 5/s",
		"--background-load cpu": "add --background", "--background 1 --background-load disk": "cpu, memory or io",
		"--restart-every runtime=15s":    "add --node-agent",
		"--restart-every containerd=15s": "no daemon is called", "--restart-every kubelet=1s": "10s or more", "--restart-every kubelet=5m --duration 1m": "raise --duration",
		"--burst 0": "whole number", "--burst 5 --count 20": "add --burst-every", "--burst-every 1m": "add --burst", "--burst 5 --burst-every 1ms": "from 1s", "--arrivals bursty": "even or poisson", "--ramp-to 0": "not a rate",
		"--burst 5 --arrivals poisson": "add --qps", "--burst 5 --ramp-to 5 --count 9": "add --duration", "--background -1": "whole number", "--burst 2 --shard 0/3 --run-id a": "too few",
		"size --target-burst 5": "--target-ready-within", "size --target-ready-within 1m": "--target-burst", "size --target-burst 5 --target-ready-within 1h": "--start-timeout",
		"--keep 150%": "share", "--versus none --expect-runtime-class kata": "--runtime-class too",
		"check --duration 1m": "does not apply", "size --target-job-duration 1m": "--target-qps", "size --threshold start.p99<5s@1m": "judged whole",
	} {
		r := podchurn(t, 2, "--simulate "+line)
		if !strings.Contains(r.stderr, want) || strings.Count(r.stderr, "\n") != 1 || r.stdout != "" {
			t.Errorf("%s: %q%q, want %s", line, r.stdout, r.stderr, want)
		}
	}
	for line, want := range map[string]string{
		"": "found no cluster", "--kubeconfig none": "cannot use the kubeconfig", "cleanup": "--run-id ID or --all", "cleanup --all --run-id a": "either",
		"--restart-every runtime=15s --node-agent": "name each node with --node", "--node-agent --chaos kill-vm=2%@running --scenario succeed": "keeps running",
		"verify": "FILE", "verify none": "none", "verify -": "holds no pod", "verify - --kubelet-version new": "version",
		"report": "DIR", "report none": "summary.json", "compare a": "BASE NEW", "rules nonesuch": "lists them", "scenarios nonesuch": "the groups are",
	} {
		if r := podchurn(t, 2, line); !strings.Contains(r.stderr, want) {
			t.Errorf("%s: %q, want %s", line, r.stderr, want)
		}
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestEveryOutputOfASimulationSaysSo(t *testing.T) {
	sandbox(t)
	t.Setenv("ARTIFACTS", "artifacts")
	t.Setenv("GITHUB_STEP_SUMMARY", "step.md")
	r := podchurn(t, 1, "--simulate-fault exit-code-9 --qps 5 --seed 1 --run-id one --record run.jsonl")
	files, _ := filepath.Glob("artifacts/podchurn-one/*")
	if len(files) != 10 || !strings.Contains(r.stdout, "10s, 50s left (simulated) |") || !strings.Contains(r.stdout, "SIMULATED") || strings.Contains(r.stdout, "\x1b") {
		t.Errorf("files: %v\n%s", files, r.stdout)
	}
	for _, path := range append(files, "step.md", "run.jsonl") {
		text := []byte(read(t, path))
		if unzipped, err := gzip.NewReader(bytes.NewReader(text)); err == nil {
			text, _ = io.ReadAll(unzipped)
		}
		if !regexp.MustCompile(`"simulated": ?true|SIMULATED|Simulated|simulated="true"|,simulated,.*\n.*,true,true,`).Match(text) {
			t.Errorf("%s does not say that it is simulated", path)
		}
	}
	podchurn(t, 2, "--simulate --run-id one")

	page := read(t, "artifacts/podchurn-one/report.html")
	write(t, "artifacts/podchurn-one/report.html", "")
	if podchurn(t, 1, "report artifacts/podchurn-one"); read(t, "artifacts/podchurn-one/report.html") != page {
		t.Error("the stored files render to another page")
	}
	if r := execute(t, read(t, "run.jsonl"), "podchurn", "verify", "-", "--allow", "raw-signal-exit", "--out", "verified"); r.code != 0 || !strings.Contains(r.stdout, "ALLOWED") {
		t.Errorf("%+v", r)
	}
	podchurn(t, 0, "--simulate --qps 5 --seed 1 --out healthy")
	podchurn(t, 1, "compare healthy artifacts/podchurn-one --out compared")
	podchurn(t, 0, "compare artifacts/podchurn-one healthy/summary.json")
	podchurn(t, 3, "compare healthy verified")
}

func TestFlagsWinOverVariablesAndThoseOverTheConfig(t *testing.T) {
	config := filepath.Join(sandbox(t), "internal/cli/testdata/config-v1.yaml")
	t.Setenv("PODCHURN_QPS", "4")
	t.Setenv("PODCHURN_DURATION", "30s")
	s := podchurn(t, 0, "--json --qps 5 --config "+config).summary(t)
	if s.Pods.Created != 150 || s.Seed != 7 || s.Scenarios["kill"].Pods < 112 || len(s.Thresholds) != 2 || s.Settings.Allow["container-lost"] != 0.01 {
		t.Errorf("%+v", s.Settings)
	}
	const command = "podchurn --qps 5 --duration 30s --scenario kill:3 --scenario succeed:1 --seed 7 --node-selector pool=kata --simulate --allow container-lost=1% --threshold 'start.p99<9s' --threshold 'anomalies<5%'"
	if s.Settings.Command != command {
		t.Errorf("to repeat it: %s", s.Settings.Command)
	}
}

func TestBadConfigsNameThePlace(t *testing.T) {
	sandbox(t)
	for text, want := range map[string]string{
		"qps: 1\nmaxInFlight: 5\n": `c.yaml:2:1: unknown key "maxInFlight" (did you mean "max-in-flight"?)`,
		"qps: fast\n":              `c.yaml:1:6: qps: "fast" is not a rate`,
		"qps: [1, 2]\n":            "c.yaml:1:6: qps: expected a single value",
		"fail-fast: maybe\n":       "true or false",
		"threshold: {a: b}\n":      "expected a list",
		"- qps\n":                  "expected flags and their values",
	} {
		write(t, "c.yaml", text)
		if r := podchurn(t, 2, "--simulate --config c.yaml"); !strings.Contains(r.stderr, want) {
			t.Errorf("%q, want %s", r.stderr, want)
		}
	}
}

func TestShardsShareOneLoad(t *testing.T) {
	sandbox(t)
	const flags = " --simulate --seed 1 --run-id night --qps 6 --count 301 --max-in-flight 61 --threshold start.p99<5s"
	podchurn(t, 0, "--shard 0/2"+flags)
	podchurn(t, 3, "report results/night")
	t.Setenv("JOB_COMPLETION_INDEX", "1")
	podchurn(t, 0, "--shard 2"+flags)
	podchurn(t, 0, "report results/night --out merged")
	if s := podchurn(t, 0, "report merged --json").summary(t); s.Pods.Created != 301 || s.Rate.Requested != 6 || s.Settings.MaxInFlight != 61 ||
		int64(s.Thresholds[0].Samples) != s.Latency["start"].Count {
		t.Errorf("%+v, %+v", s.Pods, s.Settings)
	}
}

func TestCheckSkipsWhatCannotRun(t *testing.T) {
	sandbox(t)
	write(t, "mine.yaml", strings.ReplaceAll(podchurn(t, 0, "scenarios graceful").stdout, "name: graceful", "name: mine"))
	s := podchurn(t, 0, "--json check --simulate --count 2 --scenario-file mine.yaml --scenario mine,ready-never").summary(t)
	if mine, probe := s.Scenarios["mine"], s.Scenarios["ready-never"]; mine.Decided != 2 || probe.Verdict != result.Skipped || !strings.Contains(probe.Reason, "simulation") {
		t.Errorf("%+v, %+v", mine, probe)
	}
	podchurn(t, 2, "check --simulate --scenario probes")
}

func TestHelpAndCompletion(t *testing.T) {
	sandbox(t)
	for _, c := range append(subcommands(), churnCommand()) {
		help := execute(t, "", strings.Fields("/bin/kubectl-podchurn "+c.Name+" --help")...)
		if !strings.HasPrefix(help.stdout, c.Usage+"\n\nExamples:\n") || !strings.Contains(help.stdout, "kubectl podchurn") || help.code != 0 {
			t.Errorf("%+v", help)
		}
	}
	if r := podchurn(t, 0, "help size"); !strings.Contains(r.stdout, "\nSizing:\n") {
		t.Error(r.stdout)
	}
	if r := podchurn(t, 0, "--version"); !strings.Contains(r.stdout, "(go1.") {
		t.Error(r.stdout)
	}
	if r := podchurn(t, 0, "rules raw-signal-exit"); !strings.Contains(r.stdout, "https://github.com/kata-containers/kata-containers/issues/9776") {
		t.Error(r.stdout)
	}
	for words, want := range map[string]string{"ch": "check", "size --ho": "--hold", "--scenario prob": "probes", "rules dis": "disrupted", "--out c": ""} {
		if got := strings.Join(complete(strings.Fields(words)), " "); got != want {
			t.Errorf("%s completes to %q, want %q", words, got, want)
		}
	}
}

func TestFirstScreenOfHelpIsEnoughForAFirstRun(t *testing.T) {
	sandbox(t)
	help := podchurn(t, 0, "--help").stdout
	screen := strings.Join(strings.Split(help, "\n")[:23], "\n")
	for _, want := range []string{"\n  --qps", "\n  --duration", "--context", "--namespace", "--runtime-class", "--image", "--out", "--simulate ", "Exit codes"} {
		if !strings.Contains(screen, want) {
			t.Errorf("the first screen lacks %q", want)
		}
	}
	for _, flag := range churnCommand().Flags {
		if n := len(regexp.MustCompile(`(?m)^  (-., )?--`+nameOf(flag)+` `).FindAllString(help, -1)); n != 1 {
			t.Errorf("--%s is listed %d times", nameOf(flag), n)
		}
	}
}

func TestReportShowsWhatWasExcused(t *testing.T) {
	trace := filepath.Join(sandbox(t), "internal/run/testdata/traces/healthy-kubelet-restart.jsonl.gz")
	shown := execute(t, "", "podchurn", "verify", trace, "--expect-exit", "main=never", "--out", "r").stdout
	for _, text := range []string{shown, read(t, "r/report.html"), read(t, "r/summary.md"), read(t, "r/summary.json")} {
		if !strings.Contains(text, "own-delete") || !strings.Contains(text, "kb-28") || !strings.Contains(text, "canceled") {
			t.Errorf("the explanation, its pod or its evidence is missing from:\n%.2000s", text)
		}
	}
}

func TestVerboseLogsEachExcuseToStandardError(t *testing.T) {
	trace := filepath.Join(sandbox(t), "internal/run/testdata/traces/healthy-kubelet-restart.jsonl.gz")
	quiet, verbose := execute(t, "", "podchurn", "verify", trace, "--expect-exit", "main=never"), execute(t, "", "podchurn", "verify", trace, "--expect-exit", "main=never", "--verbose")
	if quiet.stderr != "" || verbose.stdout != quiet.stdout || !regexp.MustCompile(`msg=excused pod=\S+ rule=\S+ .* evidence=`).MatchString(verbose.stderr) {
		t.Errorf("without: %q; with: %q", quiet.stderr, verbose.stderr)
	}
}

func TestSwitchesTakeYesAndNo(t *testing.T) {
	sandbox(t)
	t.Setenv("PODCHURN_SIMULATE", "Yes")
	write(t, "c.yaml", "json: on\nfail-fast: off\nnode-checks: no\nno-canary: 1\nduration: 20s\nseed: 1\n")
	if s := podchurn(t, 0, "--config c.yaml").summary(t); s.Settings.Command != "podchurn --duration 20s --seed 1 --simulate --no-canary" {
		t.Error(s.Settings.Command)
	}
}

func TestOnePodsTimeline(t *testing.T) {
	sandbox(t)
	s := podchurn(t, 0, "--simulate --seed 1 --duration 20s --json --record run.jsonl").summary(t)
	name := s.Slowest["start"][0].Name
	if r := podchurn(t, 0, "verify run.jsonl --pod "+name); !regexp.MustCompile(`(?s)^pod ` + name + `.*SIMULATED.*create sent.*event Started.*gone.*took .*sandbox \d`).MatchString(r.stdout) {
		t.Error(r.stdout)
	}
	if r := podchurn(t, 2, "verify run.jsonl --pod nonesuch --out none"); !strings.Contains(r.stderr, "no pod named nonesuch") {
		t.Error(r.stderr)
	}
	if _, err := os.Stat("none"); err == nil {
		t.Error("a refusal left a folder")
	}
}

func TestRemoteClassSaysWhatItWillCost(t *testing.T) {
	sandbox(t)
	if r := podchurn(t, 0, "--simulate --dry-run --qps 2 --duration 10m --versus kata-remote,none"); !strings.Contains(r.stderr, "about 400 paid cloud VMs") || strings.Count(r.stdout, "kind: Pod") != 18 {
		t.Errorf("%s", r.stderr)
	}
	if r := podchurn(t, 2, "--simulate --versus none,none"); !strings.Contains(r.stderr, "has that class already") {
		t.Error(r.stderr)
	}
}
