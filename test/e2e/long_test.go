package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"podchurn/hack/fault"
	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// needLong guards the tests that need minutes of a quiet node each.
func needLong(t *testing.T) {
	t.Helper()
	if os.Getenv("E2E_LONG") == "" {
		t.Skip("make e2e-long runs this")
	}
	needLocalCluster(t)
}

func TestLongCompare(t *testing.T) {
	needLong(t)
	churn := func(faults fault.Faults, code int) string {
		p := newRun(t)
		inject(t, p.namespace(), faults)
		return p.start("--qps 1.5 --duration 45s").exits(code).out
	}
	base := churn(fault.Faults{}, 0)
	tool(t, "compare", base, churn(fault.Faults{}, 0)).exits(0)
	tool(t, "compare", base, churn(fault.Faults{RawSignal: true}, 1)).exits(1).says("raw-signal-exit rose")
	tool(t, "compare", base, churn(fault.Faults{Boot: model.Duration(3 * time.Second)}, 0)).exits(1).says("start latency rose")
}

func TestLongDecayIsFound(t *testing.T) {
	needLong(t)
	p := newRun(t)
	inject(t, p.namespace(), fault.Faults{BootGrowth: model.Duration(60 * time.Millisecond), Leak: true, Every: 20})
	// Keeping every pod gives a short run the samples of a long one.
	steady := writeFile(t, "{name: steady, pod: {containers: [{name: main, command: ['true']}]}, delete: {keep: 1}, expect: {phase: Succeeded}}")
	p.start("--qps 1.5 --duration 1m --drift-after 1m --node-checks --scenario-file", steady).exits(1).leftNothing()
	p.tripped("latency-drift", "node-leak").tripped("node-leak", "latency-drift").says("median sandbox latency rose", "The stage that grew is sandbox", "sandboxes run for")
	if drift := p.summary().Drift; !slices.ContainsFunc(drift, func(d stats.Drift) bool { return d.Latency == model.StartLatency && d.Rose }) {
		t.Errorf("the start is not among what rose: %+v", drift)
	}
}

// One kill seldom lands between a runtime's act and its record of it. Dozens do.
func TestLongManyKillsRaiseNoViolation(t *testing.T) {
	needLong(t)
	const podsPerKill = 11
	for _, test := range []struct {
		component string
		kills     int
	}{{component: "containerd", kills: 60}, {component: "kubelet", kills: 20}, {component: "apiserver", kills: 10}} {
		t.Run(test.component, func(t *testing.T) {
			// At this rate the kills, which follow the windows, meet the pods at ever new moments.
			p := newRun(t).start("--qps 1.7 --window 1s --count", strconv.Itoa((test.kills+1)*podsPerKill))
			for kill := range test.kills {
				p.awaitPods((kill + 1) * podsPerKill)
				mustRun(t, "", clusterScript(), "bounce", test.component, "1")
			}
			s := p.exits(0, 3).tripped().leftNothing().summary()
			t.Logf("%s, with %+v", s.Verdict, s.Pods)
			for rule, anomaly := range s.Anomalies {
				t.Logf("%s: %d pods", rule, anomaly.Pods)
			}
			for name, excuses := range s.Excuses {
				t.Logf("excused by %s: %d pods", name, excuses.Pods)
			}
		})
	}
}

func TestLongHealthyPodsLeakNothing(t *testing.T) {
	needLong(t)
	other := newRun(t).start("--qps 0.5 --duration 200s --node-agent")
	s := newRun(t).start("--qps 1.5 --count 300 --node-agent").exits(0).tripped().leftNothing().summary()
	t.Logf("%+v", s.NodeAgents)
	if a := s.NodeAgents[0]; s.RuledOut["node-leak"].Of != 1 || len(a.Left) > 0 || a.Pods < s.Pods.Ran {
		t.Errorf("of the %d pods that ran: %+v", s.Pods.Ran, a)
	}
	other.exits(0).tripped().leftNothing()
}

// Two runs go side by side, as users who differ only in the right to watch Events.
func TestLongCostOfEvents(t *testing.T) {
	needLong(t)
	const pods = 150
	start := func(resources string) *process {
		namespace := newNamespace(t)
		token := tokenOf(t, namespace, "create,delete,list,watch")
		kubectl(t, "create role reader --verb list,watch --resource "+resources+" -n "+namespace)
		kubectl(t, "create rolebinding reader --role reader --group system:serviceaccounts:"+namespace+" -n "+namespace)
		return newRun(t).start(fmt.Sprintf("--qps 0.8 --count %d --keep 100%% --runtime-class none -n %s --kubeconfig", pods, namespace), kubeconfigOf(t, token))
	}
	msPerPod := func(p *process) float64 {
		state := p.exits(0).cmd.ProcessState
		return model.Millis(state.UserTime()+state.SystemTime()) / pods
	}
	with, without := start("events"), start("pods")
	t.Logf("CPU a pod: %.2f ms with Events, and %.2f ms without", msPerPod(with), msPerPod(without))
	if timed, untimed := with.summary().Stages.Timed, without.summary().Stages.Timed; timed < pods*9/10 || untimed > 0 {
		t.Errorf("%d and %d pods had their stages timed", timed, untimed)
	}
}
