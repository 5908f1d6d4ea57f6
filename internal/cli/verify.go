package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/run"
	"podchurn/internal/shell"
)

var podFlag = &cli.StringFlag{
	Name:     "pod",
	Category: otherGroup,
	Usage:    "`NAME` print this pod's timeline and latencies, in place of the verdict",
}

var kubeletVersionFlag = &cli.StringFlag{
	Name:     "kubelet-version",
	Category: judgingGroup,
	Usage:    "`VERSION` the kubelet that the stream came from, for the rules that depend on it (default a current one)",
}

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", ArgsUsage: "FILE", Usage: "Judge a saved watch stream; - is standard input.",
		Description: `# Judge what --record saved
podchurn verify run.jsonl.gz
# See what happened to one pod
podchurn verify run.jsonl.gz --pod kill-k3x9q-412
# Judge what kubectl get pods -w -o json --output-watch-events saved
podchurn verify pods.json --expect-exit main=never`,
		Flags: []cli.Flag{
			expectExitFlag, expectExitOnTermFlag, expectClassFlag, kubeletVersionFlag, allowFlag, knownFlag, allowHostKernelFlag, podFlag,
			withUsage(outFlag, "", "write result files here (default none)"), configFlag, jsonFlag, fullFlag, verboseFlag,
		},
		Action: action(1, 1, runVerify),
	}
}

func runVerify(c *call) (int, error) {
	path := c.Args().Get(0)
	terminal := c.terminal()
	config := &run.Replay{
		Name: path, Exits: c.exits(), ExpectClass: c.text(expectClassFlag), Allow: c.allowances(),
		Pod: c.text(podFlag), Dir: c.text(outFlag), Version: buildVersion(), Command: c.repeatCommand(shell.Quote(path)),
		Known:           c.knownIssues(),
		AllowHostKernel: c.isOn(allowHostKernelFlag),
		KubeletVersion: parsed(c, kubeletVersionFlag, "a version such as 1.29 or v1.34.3", func(text string) (string, bool) {
			_, err := version.ParseGeneric(text)
			return text, err == nil
		}),
	}
	if c.err != nil {
		return 0, c.err
	}
	in := c.Stdin
	if path == "-" {
		config.Name = "standard input"
	} else if info, err := os.Stat(path); err == nil && info.IsDir() {
		return 0, fmt.Errorf("%s is a folder; verify takes a recording or a saved stream, and podchurn report a result folder", path)
	} else {
		file, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		in = file
	}
	r, err := run.Verify(in, config)
	if err != nil {
		return 0, err
	}
	if config.Pod != "" {
		terminal.PrintTraces(r.Traces, r.Summary.Simulated)
		if c.isOn(jsonFlag) {
			err = result.Encode(c.Stdout, &r.Traces)
		}
		return exitPass, err
	}
	for _, note := range r.Summary.Notes {
		terminal.Note(note)
	}
	return conclude(c, terminal, report.OfRun(r), config.Dir, false, &r.Summary)
}
