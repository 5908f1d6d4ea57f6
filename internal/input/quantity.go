package input

import (
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// longExponent matches an amount such as 1e999999999, whose digits apimachinery would work out one by one.
var longExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d\d`)

// ParseQuantity reads a Kubernetes quantity, and refuses one that is expensive to compute with. Its errors quote nothing.
func ParseQuantity(text string) (resource.Quantity, error) {
	const maxLength = 64
	if len(text) > maxLength || longExponent.MatchString(text) {
		return resource.Quantity{}, errors.New("the amount is out of range; give one such as 250m or 64Mi")
	}
	return resource.ParseQuantity(text)
}
