package redact

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// vocabularyFile has the words of the errors of Kubernetes, containerd, CRI-O, runc, Kata and Linux.
// A word in lower case also stands for its capitalised form. Leave out any that people use as a password.
//
//go:embed vocabulary.txt
var vocabularyFile string

var vocabulary = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(vocabularyFile) {
		words[word] = true
		words[strings.ToUpper(word[:1])+word[1:]] = true
	}
	return words
})

// punctuation may stand around a word.
const punctuation = "\"'`\\()[]{}<>,.:;!?"

var (
	field = regexp.MustCompile(`\S+`)
	// hump is one word of a name such as CreateContainerError or hostIP.
	hump = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// humpAfterAcronym finds the end of an acronym, as in OOMKilled.
	humpAfterAcronym = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
	onlyWords        = regexp.MustCompile(`^[A-Za-z]+([-_.][A-Za-z]+)*$`)

	// measure matches a duration, an amount of memory and a version.
	measure   = regexp.MustCompile(`^((\d{1,3}(\.\d+)?(ms|s|m|h)){1,3}|\d+[KMG]i|v\d|ipv[46]|cgroup2|x509|sha256)$`)
	timestamp = regexp.MustCompile(`^(time=")?\d{4}-\d\d-\d\dT[\d:.]+(Z|[-+]\d\d:?\d\d)$`)
	// noise is what says nothing by itself: an index, a plural and the end of a contraction.
	noise = regexp.MustCompile(`\[\d{1,3}\]|\(s(\)|$)|'[st]\b|\bi/o\b`)
	// assignment matches those whose value is no user's.
	assignment = regexp.MustCompile(`^(level|msg|error|err|code|desc|source|subsystem|container|pod)=[^=]*$|^[^=]+=(true|false)$`)

	// number matches a number between its neighbours, where they show it to be a code or a count.
	number = regexp.MustCompile(`^(code|status|statuscode|signal|errno|error|with|try|of|attempt) \d{1,3} ` +
		`|^(saw|expected|line) \d+ ` +
		`| \d{1,5}(/\d{1,5})? (node\(s|nodes|Insufficient|Too|No|Preemption|of)$` +
		`| [45]\d\d (Bad|Unauthorized|Forbidden|Not|Internal|Service|Gateway)$`)
)

func isSeparator(r rune) bool { return strings.ContainsRune("/:,;=@()[]{}\"'\\", r) }

// Text keeps of a message only the names and the words that are known to be safe.
func (r *Redactor) Text(text string) string {
	if r == nil || text == "" {
		return text
	}
	text = cutQuotedFields(text)
	spans := field.FindAllStringIndex(text, -1)
	// words has an empty one at each end, so that each has two neighbours.
	words := make([]string, len(spans)+2)
	for i, span := range spans {
		words[i+1] = strings.Trim(text[span[0]:span[1]], punctuation)
	}
	var out strings.Builder
	end := 0
	followsMark := false
	for i, span := range spans {
		shown := text[span[0]:span[1]]
		word := words[i+1]
		isCount := !strings.ContainsAny(shown, "\"'`") && number.MatchString(strings.Join(words[i:i+3], " "))
		if !isCount && !r.isSafe(word) {
			shown = r.safeStartOfPath(word) + Mark + endOfClause(shown)
		}
		if followsMark && strings.HasPrefix(shown, Mark) {
			shown = strings.TrimPrefix(shown, Mark)
		} else {
			out.WriteString(text[end:span[0]])
		}
		out.WriteString(shown)
		end = span[1]
		followsMark = strings.HasSuffix(out.String(), Mark)
	}
	return out.String()
}

func (r *Redactor) isSafe(word string) bool {
	if word == "" || word == "=" || word == "-" || word == "->" || r.isName(word) || timestamp.MatchString(word) {
		return true
	}
	if strings.Contains(word, "=") && !assignment.MatchString(word) {
		return false
	}
	parts := strings.FieldsFunc(noise.ReplaceAllString(word, ""), isSeparator)
	return !slices.ContainsFunc(parts, func(part string) bool { return !r.isSafePart(part) })
}

func (r *Redactor) isSafePart(part string) bool {
	return r.isName(part) || measure.MatchString(part) || isInVocabulary(part)
}

func isInVocabulary(text string) bool {
	if !onlyWords.MatchString(text) {
		return false
	}
	humps := hump.FindAllString(humpAfterAcronym.ReplaceAllString(text, "$1 $2"), -1)
	return !slices.ContainsFunc(humps, func(word string) bool { return !vocabulary()[word] })
}

var systemFolder = regexp.MustCompile(`^/(run|var|proc|sys|dev)/`)

// safeStartOfPath keeps the folder of a path that goes on with an id.
func (r *Redactor) safeStartOfPath(word string) string {
	if !systemFolder.MatchString(word) {
		return ""
	}
	start := "/"
	for part := range strings.SplitSeq(word[1:], "/") {
		if !r.isSafePart(part) {
			break
		}
		start += part + "/"
	}
	return start
}

func endOfClause(field string) string {
	if last := field[len(field)-1:]; last == ":" || last == "," {
		return last
	}
	return ""
}
