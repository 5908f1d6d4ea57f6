package verify

import (
	"testing"
	"time"

	"podchurn/internal/model"
)

// Nothing else would end the wait for such a pod, so its run would never end.
func TestPodThatChangesDuringItsActionsSettles(t *testing.T) {
	expect := ofMain(model.ContainerExpect{Exit: &model.Exit{3}, Restarts: &model.Restarts{Min: 1}})
	expect.Actions = []model.Action{{Container: "main", Logs: true, Want: "text"}}
	h := newHistory(model.JudgeConfig{}, expect).started(restartsAlways).then(exits("main", 3)).then(again("main"))
	if h.reached[model.ReadyForActions] != 1 {
		t.Fatal("its actions did not begin")
	}
	h.then(exits("main", 255)).tell(model.Observation{Kind: model.ActionsDone, Request: &model.Request{Name: h.pod.Name}})
	if h.wait(time.Second); h.reached[model.Settled] != 1 {
		t.Error("it never settles")
	}
}
