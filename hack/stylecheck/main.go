// Command stylecheck holds the source to one step a line. It reads the Go files under its arguments, but no tests.
package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	failed := false
	for _, root := range os.Args[1:] {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path) //nolint:gosec // It reads the project's own files.
			if err != nil {
				return err
			}
			findings, err := check(path, string(source))
			for _, finding := range findings {
				fmt.Println(finding)
				failed = true
			}
			return err
		})
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			failed = true
		}
	}
	if failed {
		os.Exit(1)
	}
}
