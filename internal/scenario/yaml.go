package scenario

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"podchurn/internal/model"
)

// YAML writes objects as the documents of a manifest. It sets their kinds.
func YAML(objects ...Object) (string, error) {
	var text strings.Builder
	for _, object := range objects {
		object.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(string(KeyOf(object).Kind)))
		object.SetManagedFields(nil)
		document, err := yaml.Marshal(object)
		if err != nil {
			return "", err
		}
		text.WriteString("---\n" + strings.TrimSuffix(string(document), "status: {}\n"))
	}
	return text.String(), nil
}

// ExpectYAML writes expectations as a scenario file has them, or "" for none.
func ExpectYAML(expect *model.Expect) (string, error) {
	text, err := yaml.Marshal(expect)
	return strings.TrimPrefix(string(text), "{}\n"), err
}
