package watch

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"podchurn/internal/model"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func podJSON(name string) string {
	return `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"` + name + `","annotations":{"note":"a } and a \" é"}},"spec":{"containers":[{"name":"main"}]},"status":{"phase":"Running"}}`
}

func eventJSON(name string) string { return `{"type":"MODIFIED","object":` + podJSON(name) + `}` }

func each(form func(string) string, separator string) string {
	return form("a") + separator + form("b") + "\n"
}

func indented(text string) string {
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(text), "", "    ")
	return out.String()
}

func asYAML(text string) string { return string(must(yaml.JSONToYAML([]byte(text)))) }

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	_ = w.Close()
	return out.String()
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
	return func(text string) string { return must(unicode.UTF16(order, bom).NewEncoder().String(text)) }
}

func read(text string) (names, warnings []string, err error) {
	warnings, err = Read(iotest.HalfReader(strings.NewReader(text)), func(o model.Observation) {
		if o.Pod != nil {
			names = append(names, o.Pod.Name)
		}
	})
	return names, warnings, err
}

func TestReadsWhatPeopleSave(t *testing.T) {
	list := `{"apiVersion":"v1","kind":"List","items":[` + each(podJSON, ",") + `]}`
	for form, text := range map[string]string{
		"event lines":          each(eventJSON, "\n"),
		"indented events":      each(func(name string) string { return indented(eventJSON(name)) }, "\n"),
		"indented pods":        each(func(name string) string { return indented(podJSON(name)) }, ""),
		"a List":               indented(list),
		"a List in an event":   `{"type":"ADDED","object":` + list + `}`,
		"an array":             "[" + each(eventJSON, ",") + "]",
		"a bookmark":           each(eventJSON, "\n"+`{"type":"BOOKMARK","object":{"kind":"Pod","metadata":{}}}`),
		"two files in one":     each(eventJSON, "\n\ufeff"),
		"YAML pods":            each(func(name string) string { return asYAML(podJSON(name)) }, "---\n"),
		"YAML events":          "# saved on Monday\n---\n" + each(func(name string) string { return asYAML(eventJSON(name)) }, "---\n") + "---\n",
		"a YAML List":          asYAML(list),
		"YAML, no final break": strings.TrimSpace(each(func(name string) string { return asYAML(podJSON(name)) }, "---\n")),
	} {
		for saved, save := range map[string]func(string) string{
			"plain":        func(text string) string { return text },
			"BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
			"PowerShell":   utf16(unicode.LittleEndian, unicode.UseBOM),
			"UTF-16BE":     utf16(unicode.BigEndian, unicode.IgnoreBOM),
			"gzip":         zipped,
		} {
			if names, warnings, err := read(save(text)); err != nil || len(warnings) > 0 || !slices.Equal(names, []string{"a", "b"}) {
				t.Errorf("%s, %s: %v, %v, %v", form, saved, names, warnings, err)
			}
		}
	}
}

func TestEveryCutOfTheLastRecordIsAWarning(t *testing.T) {
	for _, form := range []struct{ first, last, after string }{
		{first: eventJSON("a") + "\n", last: eventJSON("b")},
		{first: eventJSON("a") + "\n", last: eventJSON("b"), after: "\n"},
		{first: podJSON("a"), last: indented(podJSON("b"))},
		{first: asYAML(eventJSON("a")) + "---\n", last: strings.TrimSpace(asYAML(eventJSON("b")))},
		{first: asYAML(podJSON("a")) + "---\n", last: strings.TrimSpace(asYAML(podJSON("b")))},
	} {
		for cut := 1; cut < len(form.last); cut++ {
			names, warnings, err := read(form.first + form.last[:cut] + form.after)
			if err != nil || len(names) != 1 || !strings.Contains(fmt.Sprint(warnings), "cut off") {
				t.Fatalf("%q: %v, %v, %v", form.last[:cut], names, warnings, err)
			}
		}
	}
	whole := zipped(strings.Repeat(eventJSON("a"), 5000))
	if names, warnings, err := read(whole[:len(whole)/2]); err != nil || len(names) == 0 || len(warnings) != 1 {
		t.Errorf("half a gzip file: %d pods, %v, %v", len(names), warnings, err)
	}
}

func TestBadStreamsNameThePlaceAndTheCause(t *testing.T) {
	good := eventJSON("a") + "\n"
	for _, test := range []struct{ text, want string }{
		{text: "", want: "holds no pod"},
		{text: `{"kind":"List","items":[]}`, want: "holds no pod"},
		{text: `{"kind":"Service","metadata":{"name":"a"}}`, want: "holds no pod"},
		{text: "NAME   READY   STATUS\nweb    1/1     Running\n", want: "kubectl's table"},
		{text: good + "Error from server: EOF\n" + good, want: `line 2 (record 2): expected a JSON record, found "Error from server: EOF"`},
		{text: good + eventJSON("b")[:40] + "\n" + good, want: "line 2 (record 2)"},
		{text: good + `{"type":"MODIFIED","object":{"spec":{"containers":3}}}`, want: "line 2 (record 2): json: cannot unmarshal number"},
		{text: good + `{"type":"PATCHED"}`, want: `unknown record type "PATCHED"`},
		{text: good + `{"type":"DELETED"}`, want: "lacks its content"},
		{text: `{"hello":"world"}`, want: "not a pod"},
		{text: `{"type":"RUN","terms":{"version":4}}`, want: "upgrade podchurn"},
		{text: good + `{"note":"` + strings.Repeat("x", MaxRecordSize), want: "over the limit of 64 MiB"},
	} {
		if _, _, err := read(test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.80q: %v, want %s", test.text, err, test.want)
		}
	}
}

func TestAWholeLastRecordThatIsWrongIsNoCut(t *testing.T) {
	const pod = `{"metadata":{"name":"a"},"spec":{"containers":[{"name":"main"}]}`
	for _, end := range []string{",}", ",}\n", "]\n"} {
		if warnings, err := Read(strings.NewReader(pod+"}\n"+pod+end), func(model.Observation) {}); err == nil || !strings.Contains(err.Error(), "not valid JSON at line 2") {
			t.Errorf("%q: %v, with the warnings %q", end, err, warnings)
		}
	}
}
