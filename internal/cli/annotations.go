package cli

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"podchurn/internal/redact"
	"podchurn/internal/scenario"
)

// annotations reads --annotation. Its errors quote no value, which may be a credential.
func (c *call) annotations() map[string]string {
	annotations := map[string]string{}
	for _, text := range c.texts(annotationFlag) {
		key, value, hasValue := strings.Cut(text, "=")
		key = strings.TrimSpace(key)
		switch {
		case !hasValue || len(validation.IsQualifiedName(strings.ToLower(key))) > 0:
			c.fail(annotationFlag, "expected KEY=VALUE, with a key such as io.katacontainers.config.hypervisor.default_memory")
		case strings.HasPrefix(key, "podchurn/"):
			c.fail(annotationFlag, "%s is podchurn's own; choose another key", key)
		case value == redact.Mark:
			c.fail(annotationFlag, "the value of %s was withheld from the result; put it back in place of %s", key, redact.Mark)
		}
		annotations[key] = strings.TrimSpace(value)
	}
	// The flag is for every pod, podchurn's own too, so its policy must admit any name.
	if err := scenario.CheckPolicies("any-name", annotations, c.isSet(namespaceFlag)); err != nil {
		c.fail(annotationFlag, "%v", err)
	}
	return annotations
}

// shownAnnotation is a KEY=VALUE as results and reports have it.
func shownAnnotation(text string) string {
	key, value, _ := strings.Cut(text, "=")
	return redact.AnnotationPair(strings.TrimSpace(key), strings.TrimSpace(value))
}
