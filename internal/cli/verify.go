package cli

import (
	"os"

	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/report"
	"podchurn/internal/run"
)

var kubeletVersionFlag = &option{name: "kubelet-version", group: judgingGroup, value: "VERSION", usage: "the kubelet that the stream came from, for the rules that depend on it (default a current one)"}

func verifyCommand() *command {
	return &command{
		name: "verify", arguments: "FILE", summary: "Judge a saved watch stream; - is standard input.",
		examples: [][2]string{
			{"podchurn verify run.jsonl.gz", "Judge what --record saved"},
			{"podchurn verify pods.json --expect-exit main=never", "Judge what kubectl get pods -w -o json --output-watch-events saved"},
		},
		options: []*option{
			expectExitFlag, expectClassFlag, kubeletVersionFlag, allowFlag,
			outFlag.reworded("", "write result files here (default none)"), configFlag, jsonFlag,
		},
		run: runVerify,
	}
}

func runVerify(c *call) (int, error) {
	if err := c.wantArguments(1, 1); err != nil {
		return 0, err
	}
	path, terminal := c.arguments[0], c.terminal()
	config := &run.Replay{
		Name: path, Exits: c.exits(), ExpectClass: c.text(expectClassFlag), Allow: c.allowances(),
		Dir: c.text(outFlag), Version: buildVersion(), Command: c.repeat(shellQuote(path)),
		KubeletVersion: parsed(c.settings, kubeletVersionFlag, "a version such as 1.29 or v1.34.3", func(text string) (string, bool) {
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
	for _, note := range r.Summary.Notes {
		terminal.Note(note)
	}
	return conclude(c, terminal, outcome{document: report.OfRun(r), dir: config.Dir}, &r.Summary)
}
