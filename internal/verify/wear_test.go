package verify

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

var (
	rightExec  = model.WearResult{Action: model.WearExec, Took: model.Duration(time.Second)}
	wrongExec  = model.WearResult{Action: model.WearExec, Wrong: "expected 2, saw 3"}
	wrongLogs  = model.WearResult{Action: model.WearLogs, Wrong: "the log's line 7 is followed by line 9"}
	failedExec = model.WearResult{Action: model.WearExec, Error: "too many open files"}
)

func (h *history) worn(result model.WearResult) *history {
	return h.tell(model.Observation{Kind: model.WearDone, Since: h.now, Request: &model.Request{Name: h.pod.Name, UID: h.pod.UID}, Wear: &result})
}

func TestWearThatFails(t *testing.T) {
	const step = timeout/2 + time.Second
	rightLogs := model.WearResult{Action: model.WearLogs}
	for name, test := range map[string]struct {
		story func(*history)
		want  []string
	}{
		"now and then": {want: []string{"action-flaky"}, story: func(h *history) {
			h.worn(failedExec).wait(step).worn(rightExec).wait(step).worn(failedExec)
		}},
		"for good, beside another action that works": {want: []string{"action-flaky", "wear-failed"}, story: func(h *history) {
			h.worn(failedExec).wait(step).worn(rightLogs).wait(step).worn(failedExec)
		}},
		"after the pod's delete": {story: func(h *history) { h.delete().worn(wrongExec) }},
		"during a planned restart": {story: func(h *history) {
			h.killDaemon(model.KubeletDaemon).worn(failedExec).worn(wrongExec).restartEnds(model.Recovered)
		}},
		"an exec that began after a planned restart": {want: []string{"wear-failed"}, story: func(h *history) {
			h.plannedRestart(model.KubeletDaemon).wait(time.Second).worn(wrongExec)
		}},
		"a log that was written during a planned restart": {story: func(h *history) {
			h.plannedRestart(model.RuntimeDaemon).wait(10 * time.Second).worn(wrongLogs)
		}},
		"a log that was written after a planned restart": {want: []string{"wear-failed"}, story: func(h *history) {
			h.plannedRestart(model.RuntimeDaemon).wait(20 * time.Second).worn(wrongLogs)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{}, model.Expect{}).inBackground()
			test.story(h)
			wantTripped(t, h.end(), test.want...)
		})
	}
}

// slowCensus takes 4 s, and reads the age of the kubelet's new process after 3 s.
func (h *history) slowCensus(kubeletStarted time.Time) *history {
	began := h.now
	age := began.Add(3 * time.Second).Sub(kubeletStarted)
	restart := model.Restart{Daemon: model.KubeletDaemon, Program: "kubelet", Age: model.Duration(age)}
	census := &model.Census{Node: "node", Restarts: []model.Restart{restart}}
	return h.wait(4 * time.Second).tell(model.Observation{Kind: model.CensusTaken, Since: began, Census: census})
}

func TestSlowCensusExplainsAnExecThatACrashCutOff(t *testing.T) {
	h := newHistory(withAgent, model.Expect{}).baseline().inBackground().wait(time.Minute).worn(wrongExec)
	kubeletStarted := h.wait(time.Second).now
	wantTripped(t, h.wait(time.Second).slowCensus(kubeletStarted).lastCensus(), "daemon-crashed")
}

func TestSlowCensusDoesNotLengthenAPlannedRestart(t *testing.T) {
	h := newHistory(withAgent, model.Expect{}).baseline().inBackground().wait(time.Minute)
	kubeletStarted := h.plannedRestart(model.KubeletDaemon).now
	h.wait(time.Second / 2).worn(wrongExec)
	wantTripped(t, h.wait(time.Second).slowCensus(kubeletStarted).lastCensus(), "wear-failed")
}

func TestExecThatWaitedForAPlannedRestartIsNotTimed(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{}).inBackground().worn(rightExec)
	h.killDaemon(model.RuntimeDaemon).worn(rightExec).end()
	if got := h.latencies[model.Latency(model.WearExec)]; !slices.Equal(got, []time.Duration{time.Second}) {
		t.Error(got)
	}
}

func TestBackgroundPodIsNotUpUntilItsFirstContainerIsReady(t *testing.T) {
	withLogger := func(p *corev1.Pod) { p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "logger"}) }
	loggerIsReady := func(p *corev1.Pod) {
		logger := p.Status.ContainerStatuses[0]
		logger.Name = "logger"
		logger.Ready = true
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, logger)
	}
	h := newHistory(model.JudgeConfig{}, model.Expect{}).createAs(model.Request{Plan: &model.Plan{Background: true}}, withReadinessProbe, withLogger)
	h.then(func(p *corev1.Pod) { p.Spec.NodeName = "node" }).then(running("main"), loggerIsReady, phase(corev1.PodRunning))
	wantTripped(t, h.probeFails(time.Second).then(ready).end())
}

func TestRestartsExplainNoSeriesOfFailures(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, model.Expect{}).inBackground().worn(failedExec)
	h.wait(timeout).killDaemon(model.KubeletDaemon).wait(time.Second).worn(failedExec).restartEnds(model.Recovered)
	wantTripped(t, h.end(), "action-flaky", "wear-failed")
}
