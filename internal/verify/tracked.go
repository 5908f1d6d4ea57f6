package verify

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// tracked is the judge's memory of one pod. Rules read it after last has been replaced, and
// before the rest of the memory has taken the new status in.
type tracked struct {
	model.PodState
	judge  *Judge
	expect model.Expect
	node   *node

	before, last *corev1.Pod
	containers   []container
	evidence
	deadlines

	milestones     uint16
	exposed, fired ruleSet

	firstSeen, existedAt        time.Time
	creation, deletion          write
	firstDeleteAt, deleteSentAt time.Time
	deleteError                 string
	// firstGrace is the first grace period seen: the last event of a pod always says 0.
	firstGrace *int64

	address string
	// rival is another live pod that has had this pod's address since rivalSince.
	rival          *tracked
	rivalSince     time.Time
	rivalOutlasted bool

	disruption     string
	actionMismatch string

	bornBound       bool
	dropped         bool // its create failed
	unconfirmed     bool // not seen since a gap
	delayed         bool // in flight during an outage
	removed         bool // the status at hand came with DELETED
	lingers         bool
	deletedEarly    bool
	timeTermination bool
	newSandbox      bool
	actionsDone     bool
	violated        bool
	// void says that something befell the pod after which its expectations do not hold.
	void bool
}

func (t *tracked) has(m model.Milestone) bool { return t.milestones&(1<<m) != 0 }

func (t *tracked) isTerminal() bool { return t.last != nil && model.IsTerminal(t.last.Status.Phase) }

func (t *tracked) isDeleted() bool { return t.firstGrace != nil }

func (t *tracked) isLeftAlone() bool { return !t.isDeleted() && !t.has(model.DeleteBegun) }

func (t *tracked) anyContainer(test func(*container) bool) bool {
	for i := range t.containers {
		if test(&t.containers[i]) {
			return true
		}
	}
	return false
}

func condition(p *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range p.Status.Conditions {
		if p.Status.Conditions[i].Type == kind {
			return &p.Status.Conditions[i]
		}
	}
	return nil
}

func isTrue(c *corev1.PodCondition) bool { return c != nil && c.Status == corev1.ConditionTrue }
