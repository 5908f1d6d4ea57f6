package runtimes

import "regexp"

// Limitation is a built-in scenario that a runtime's own project says that it cannot pass.
type Limitation struct {
	// Reason is in plain words, and Link is where the project says so.
	Reason, Link string

	scenario string
	// symptom matches the signature of the one way in which the scenario fails for that reason.
	symptom *regexp.Regexp
}

var (
	noPortForward = Limitation{
		Reason:   "Kata does not support port-forward: the port is dialled on the host, where the VM does not listen",
		Link:     "https://github.com/kata-containers/runtime/issues/1834",
		scenario: "port-forward",
		symptom:  regexp.MustCompile(`^portForward: .*failed to connect to localhost:\S+ inside namespace.*connection refused`),
	}
	noSubPath = Limitation{
		Reason:   "Kata lists subPath among its limitations",
		Link:     "https://github.com/kata-containers/runtime/issues/2812",
		scenario: "subpath",
		symptom:  regexp.MustCompile(`expected inside blue, saw`),
	}
	noResize = Limitation{
		Reason:   "runtime-rs sizes a VM once, at its boot, unless static_sandbox_resource_mgmt is turned off",
		Link:     "https://github.com/kata-containers/kata-containers/issues/12866",
		scenario: "resize",
		// The guest kills the process that uses the added memory, or refuses it a buffer larger than the VM.
		symptom: regexp.MustCompile(`^exec: expected exit code 0, saw (137\b|1 and the output "dd: out of memory)`),
	}
)

// LimitationOf returns what explains a scenario's failed check, or nil. names are those of the pod's RuntimeClass
// and of its handler, which are all that tells one of Kata's shims from the other.
func LimitationOf(names, scenario, message string) *Limitation {
	for _, p := range profiles {
		for i := range p.limitations {
			l := &p.limitations[i]
			if l.scenario == scenario && p.classNames.MatchString(names) && l.symptom.MatchString(message) {
				return l
			}
		}
	}
	return nil
}
