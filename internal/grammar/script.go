package grammar

import (
	"fmt"
	"strings"
)

// This file writes the program of a container, for busybox's sh.

const sleepForever = "sleep 2147483647"

func (c *Case) command(slot Slot) []string {
	if c.run(slot) == missing {
		return []string{missingCommand}
	}
	var lines []string
	if !c.isBlocked(slot) && !c.isRefused(slot) {
		lines = c.setUp(slot)
	}
	ending := c.ending(slot)
	if len(lines) == 0 && ending == "exec "+sleepForever {
		return strings.Fields(sleepForever)
	}
	return shell(strings.Join(append(lines, ending), "\n"))
}

// setUp ends with what the probes look for, so a probe that passes shows that all of it has run.
func (c *Case) setUp(slot Slot) (lines []string) {
	own := &c.chosen[slot]
	if own[Term] != "" {
		lines = append(lines, c.trap(slot))
	}
	if own[Volume] != "" {
		lines = append(lines, volumeCheck(slot, own[Volume]))
	}
	if isOneOf(own[PostStart], exec, slow) {
		lines = append(lines, "until [ -e "+startedFile+" ]; do sleep 0.2; done")
	}
	if c.run(slot) == failsOnce {
		lines = append(lines, fmt.Sprintf("[ -e %[1]s ] || { touch %[1]s; sleep 2; exit %d; }", onceFile(slot), failureCode))
	}
	if own[Stdio] == noisy {
		lines = append(lines, "while :; do seq 500; sleep 1; done &")
	}
	if own[Action] == logs {
		lines = append(lines, fmt.Sprint("seq ", logLines))
	}
	if own[Action] == attach {
		// A background job's own standard input is /dev/null.
		lines = append(lines, `exec 3<&0; while read -r line <&3; do echo "got $line"; done &`)
	}
	serves := own[Action] == get || own[PreStop] == http
	for _, probe := range []Key{Readiness, Liveness, Startup} {
		serves = serves || isOneOf(own[probe], tcp, http)
	}
	if serves || own[Readiness] == exec || own[Startup] == exec {
		lines = append(lines, "mkdir -p /tmp/www && echo yes >"+upFile)
	}
	if serves {
		lines = append(lines, fmt.Sprintf("httpd -f -p %d -h /tmp/www &", portOf(slot)))
	}
	return lines
}

func (c *Case) trap(slot Slot) string {
	handler := fmt.Sprint("exit ", c.codeOnTerm(slot))
	if c.chosen[slot][Term] == handlesSlow {
		handler = "sleep 2; " + handler
	}
	if c.checksPreStop(slot) {
		handler = "[ -e " + stoppedFile + " ] || " + failWith("SIGTERM came before the preStop hook had run", failedShutdownCode) + "; " + handler
	}
	return "trap '" + handler + "' TERM"
}

func failWith(message string, code int) string {
	return fmt.Sprintf(`{ echo "%s" >/dev/termination-log; exit %d; }`, message, code)
}

func (c *Case) ending(slot Slot) string {
	switch run := c.run(slot); {
	case run == succeeds, run == failsOnce && slot.isInit():
		return "exit 0"
	case run == fails:
		return fmt.Sprint("exit ", failureCode)
	case run == succeedsIn:
		return "sleep 2; exit 0"
	case run == failsIn:
		return fmt.Sprint("sleep 2; exit ", failureCode)
	case run == oom:
		// ulimit stops it at 1 GiB where the runtime does not enforce its limit. The pause lets the runtime listen for the kill.
		return "ulimit -v 1048576; sleep 5; exec tail /dev/zero"
	case c.chosen[slot][Term] != "":
		// sh runs a trap only between commands, or in wait.
		return sleepForever + " & wait"
	}
	return "exec " + sleepForever
}
