// Package planted makes API objects with a secret in every string, for tests of what must keep secrets out.
package planted

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Secrets makes secrets of many lengths and forms, and finds them again.
type Secrets struct {
	// Spared are the JSON keys that get a name in place of a secret.
	Spared []string
	made   []string
}

// Next returns a new secret. The shortest have letters that no output of podchurn has, so that they can be found.
func (s *Secrets) Next() string {
	n := len(s.made)
	forms := []string{
		string(rune('Ѐ' + n%96)),
		fmt.Sprintf("Ж%d", n%10),
		fmt.Sprintf("zq%d", n%10),
		fmt.Sprint(7391000 + n),
		"hunterhunter",
		fmt.Sprintf("Zq9-LEAK-%d", n),
		fmt.Sprintf("p@ss/w0rd&%d xyzzy", n),
		fmt.Sprintf("postgres://bob:xyzzy%d@db/x", n),
		fmt.Sprintf("line xyzzy\n\"quoted%d\"", n),
		strings.Repeat("0a1b2c3d", 8),
		strings.Repeat("xyzzy", 400),
	}
	s.made = append(s.made, forms[n%len(forms)])
	return s.made[n]
}

// In returns a secret, or a telling part of one, that text holds, or "".
func (s *Secrets) In(text string) string {
	for _, secret := range append([]string{"xyzzy", "w0rd", "LEAK", "0a1b2c3d0a1b"}, s.made...) {
		if strings.Contains(text, secret) {
			return secret
		}
	}
	return ""
}

// Fill gives every pointer, list and map under the object an element, and every string a secret.
func Fill[T any](s *Secrets, object *T) *T {
	s.fill(reflect.ValueOf(object).Elem(), "")
	return object
}

func (s *Secrets) fill(v reflect.Value, key string) {
	switch v.Type() {
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[metav1.Time](), reflect.TypeFor[*metav1.FieldsV1]():
		return
	case reflect.TypeFor[intstr.IntOrString]():
		v.Set(reflect.ValueOf(intstr.FromString(s.Next())))
		return
	}
	switch v.Kind() {
	case reflect.String:
		if slices.Contains(s.Spared, key) {
			v.SetString("some-name")
		} else {
			v.SetString(s.Next())
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		s.fill(v.Elem(), key)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		s.fill(v.Index(0), key)
	case reflect.Map:
		entry := reflect.New(v.Type().Elem()).Elem()
		s.fill(entry, "")
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("some-key").Convert(v.Type().Key()), entry)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				s.fill(value, name)
			}
		}
	default:
	}
}
