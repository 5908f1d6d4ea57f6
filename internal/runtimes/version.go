package runtimes

import "regexp"

var shimVersion = regexp.MustCompile(`^Kata Containers containerd shim(?: \((\w+)\))?:.* version: ([\w.+-]+)`)

var shimNames = map[string]string{"Golang": ", Go shim", "Rust": ", runtime-rs"}

// KataVersion reads what a program prints for --version. It returns "" unless that is one of Kata's shims.
func KataVersion(line string) string {
	match := shimVersion.FindStringSubmatch(line)
	if match == nil {
		return ""
	}
	return "Kata " + match[2] + shimNames[match[1]]
}
