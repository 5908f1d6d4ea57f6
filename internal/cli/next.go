package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/shell"
	"podchurn/internal/verdict"
)

// placeFlags say where the pods go, and what any pod needs to run there.
var placeFlags = []cli.Flag{
	kubeconfigFlag, contextFlag, namespaceFlag, runtimeClassFlag, expectClassFlag, nodeFlag, nodeSelectorFlag, tolerationFlag,
	imageFlag, pullSecretFlag, serviceAccountFlag, labelFlag, annotationFlag, requestsFlag, limitsFlag,
	allowHostKernelFlag, simulateFlag, simulateFaultFlag,
}

// nextCommand is what most users would run after this result, or "". Only the call that sent the pods has the flags for it.
func (c *call) nextCommand(r *result.Result, dir string) string {
	if r == nil || !c.accepts(imageFlag) || r.Summary.Repro != nil {
		return ""
	}
	s := &r.Summary
	var words []string
	switch {
	case s.Explore != nil && len(s.Explore.Findings) > 0:
		words = append([]string{s.Explore.Findings[0].Command}, c.formatFlags(kubeconfigFlag, contextFlag)...)
	case s.Explore != nil:
	case slices.ContainsFunc(slices.Collect(maps.Keys(s.Anomalies)), s.Fails):
		words = append([]string{c.App.Name, "repro", shell.Quote(dir)}, c.formatFlags(c.flagsToRepeatInRepro()...)...)
	case verdict.WouldGainByAutoRate(s):
		others := slices.DeleteFunc(slices.Clone(c.Command.Flags), func(flag cli.Flag) bool {
			return flag == qpsFlag || flag != kubeconfigFlag && slices.Contains(localFlags, flag)
		})
		words = append([]string{c.App.Name, "--qps", "auto"}, c.formatFlags(others...)...)
	case s.Verdict != result.Pass:
	case s.Kind == model.Churn:
		words = append([]string{c.App.Name, "check"}, c.formatFlags(placeFlags...)...)
	case s.Kind == model.Check:
		words = append([]string{c.App.Name, "explore"}, c.formatFlags(placeFlags...)...)
	}
	return strings.Join(words, " ")
}

// flagsToRepeatInRepro are those that repro does not take from a result.
func (c *call) flagsToRepeatInRepro() []cli.Flag {
	return slices.DeleteFunc(append(storedFlags(), kubeconfigFlag), func(flag cli.Flag) bool {
		return c.riskOf(flag, []string{c.String(nameOf(flag))}, false) == ""
	})
}
