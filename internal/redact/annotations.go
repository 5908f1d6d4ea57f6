package redact

import (
	"regexp"
	"strings"
)

const (
	kataSettings   = "io.katacontainers.config."
	runtimeHandler = "io.containerd.cri.runtime-handler"
)

// plainSetting matches a number, a switch, a name or a path.
var plainSetting = regexp.MustCompile(`^[\w./-]{1,64}$`)

// Annotation returns a value that is known to be safe, or else Mark. Kata's other settings, such as
// kernel_params and cc_init_data, can hold credentials.
func Annotation(key, value string) string {
	switch {
	case key == runtimeHandler:
		return validName(value)
	case strings.HasPrefix(key, kataSettings) && plainSetting.MatchString(value):
		return value
	}
	return markIfSet(value)
}

// AnnotationPair is an annotation as results and reports show it: KEY=VALUE.
func AnnotationPair(key, value string) string { return key + "=" + Annotation(key, value) }

func withholdsAny(annotations map[string]string) bool {
	for key, value := range annotations {
		if Annotation(key, value) != value {
			return true
		}
	}
	return false
}
