package verify

import (
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// checks is what a rule does. Each is optional. None may change the facts.
type checks struct {
	// exposed says that a pod has come far enough to trip the rule. Such pods are the denominator
	// of its rate, so that pods that never reached a node cannot dilute it. Only they are checked.
	exposed func(*facts.Pod) bool
	// check is called for each new status, and for a timed rule also for every other change and tick.
	check func(*facts.Pod) []candidate
	timed bool

	// isOpen says that a timed rule was still waiting for its timeout when the pod went, or the run ended.
	isOpen func(*facts.Pod) bool
	// forget frees the state that a timed rule has of a pod.
	forget func(*facts.Pod)

	// A rule with no exposed judges nodes or the whole run. observe returns the findings that cannot wait for its end.
	observe  func(*model.Observation) []model.Finding
	measured func(model.Latency, *facts.Pod, time.Duration)
	// conclude is called at the run's end. It returns a result for each unit, which has no detail if the unit is clean.
	conclude func(*Tables) []model.Finding
	// unobserved returns the nodes that the rule lacked an input for.
	unobserved func() []string
}

// candidate is what a rule's check finds wrong. It becomes a finding unless something explains it.
type candidate struct {
	detail string
	// remark is advice, or a scenario's known issue. It is shown after the detail, and is no part of the signature.
	remark string
	// container and end are set where the symptom is of one container, and of one of its exits.
	container *facts.Container
	end       *facts.Termination
	// limit is set where the symptom is that something took too long, and since is when that wait began.
	limit time.Duration
	since time.Time
	// timeout asks the judge to GET the pod first, since a watch that is still connected can lag by minutes.
	timeout *expiredTimeout
	// extendable says that the pod is still being waited for, and so can be given more time.
	extendable bool
	// followsExit says that any wrong exit in the pod would also cause this symptom.
	followsExit bool
	// duringShutdown says that it is about the preStop hook or the SIGTERM of a container that is being stopped.
	duringShutdown bool
	// diedWithSandbox says that all that is wrong with the exit is that the container died with its sandbox.
	diedWithSandbox bool
	// mustSurvive says that the symptom is the very loss of the container.
	mustSurvive bool
}

// expiredTimeout has expired as far as the watch shows.
type expiredTimeout struct {
	from        time.Time
	limit       time.Duration
	onConfirmed func()
}

// podCheck makes a check of a function that returns what is wrong with a pod, or "".
func podCheck(wrong func(*facts.Pod) string) func(*facts.Pod) []candidate {
	return func(p *facts.Pod) []candidate {
		if detail := wrong(p); detail != "" {
			return []candidate{{detail: detail}}
		}
		return nil
	}
}

// containerCheck does the same for each container.
func containerCheck(wrong func(*facts.Container) string) func(*facts.Pod) []candidate {
	return eachContainer(func(c *facts.Container) candidate { return candidate{detail: wrong(c)} })
}

func eachContainer(check func(*facts.Container) candidate) func(*facts.Pod) []candidate {
	return func(p *facts.Pod) (found []candidate) {
		for _, container := range p.Containers {
			if c := check(container); c.detail != "" {
				c.container = container
				found = append(found, c)
			}
		}
		return found
	}
}

// anyContainer makes a test of a pod from a test of a container.
func anyContainer(test func(*facts.Container) bool) func(*facts.Pod) bool {
	return func(p *facts.Pod) bool { return p.Any(test) }
}

func endedOnNode(p *facts.Pod) bool { return p.Host != nil && p.IsTerminal() }
