package redact

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"

	"podchurn/internal/runtimes"
)

// vocabularyFile has the words of the errors of Kubernetes, containerd, CRI-O, runc, Kata and Linux.
// A word in lower case also allows its capitalised form.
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

// punctuation may surround a word.
const punctuation = "\"'`\\()[]{}<>,.:;!?"

var (
	field = regexp.MustCompile(`\S+`)
	// camelCaseWord is one word of a name such as CreateContainerError or hostIP.
	camelCaseWord = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// acronymEnd finds the end of an acronym, as in OOMKilled.
	acronymEnd = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
	onlyWords  = regexp.MustCompile(`^[A-Za-z]+([-_.][A-Za-z]+)*$`)

	// quantity matches a duration, an amount of memory and a version.
	quantity  = regexp.MustCompile(`^((\d{1,3}(\.\d+)?(ms|s|m|h)){1,3}|\d+[KMG]i|v\d|ipv[46]|cgroup2|x509|sha256)$`)
	timestamp = regexp.MustCompile(`^(time=")?\d{4}-\d\d-\d\dT[\d:.]+(Z|[-+]\d\d:?\d\d)$`)
	// ignorableSuffix matches what carries no information: an index, a plural and the end of a contraction.
	ignorableSuffix = regexp.MustCompile(`\[\d{1,3}\]|\(s(\)|$)|'[st]\b|\bi/o\b`)
	// assignment matches those whose value is not a user's: a log's fields, a switch, and amounts of resources.
	assignment = regexp.MustCompile(`^(level|msg|error|err|code|desc|source|subsystem|container|pod|type)=[^=]*$|^[^=]+=(true|false)$`)
	amountList = regexp.MustCompile(`^((requests\.|limits\.|count/)?` +
		`(cpu|memory|pods|(ephemeral-)?storage|configmaps|secrets)=[\d.]+[a-zA-Z]{0,2},?)+$`)
	// program matches the runtimes' own programs.
	program = regexp.MustCompile(`^(qemu-system-(x86_64|aarch64|s390x|ppc64)|(containerd-shim-|io\.containerd\.)[a-z.-]+v\d)$`)
	// quotedTerm matches the single words that the kubelet and the API server put in quotes themselves.
	quotedTerm = regexp.MustCompile(`^(default|(restricted|baseline):(latest|v1\.\d+)|(Start|Kill|Create|Config)(Container|PodSandbox))$`)
	inQuotes   = regexp.MustCompile("^\\\\*[\"'`].*[\"'`][.,:;)]*$")
	// escape is a line break or a tab inside a quoted message, as runtime-rs has between its causes.
	escape = regexp.MustCompile(`\\+[nrt]`)

	// safeInMessage matches a word between its neighbours, where they show it to be a code, a count or a quota's name.
	safeInMessage = regexp.MustCompile(`^(code|status|statuscode|signal|errno|error|with|attempt|is) \d{1,3} ` +
		`| \d{1,5}(/\d{1,5})? (node\(s|nodes|Insufficient|Too|No|Preemption)$` +
		`| [45]\d\d (Bad|Unauthorized|Forbidden|Not|Internal|Service|Gateway)$` +
		`|^quota [a-z0-9.-]+ requested$`)
	// safeInActionResult adds the counts that podchurn itself gives of an action.
	safeInActionResult = regexp.MustCompile(safeInMessage.String() + `|^(saw|expected|line|try|of) \d+ | \d+ of$`)
)

func isSeparator(r rune) bool { return strings.ContainsRune("/:,;=@()[]{}\"'\\", r) }

// Text keeps of a message only the names and the words that are known to be safe.
func (r *Redactor) Text(text string) string {
	if r == nil || text == "" {
		return text
	}
	return r.filter(cutQuotedFields(runtimes.WithoutBacktrace(text)), safeInMessage)
}

// filter withholds unsafe words. If one of them held the keyword that identifies a start error, it appends that keyword.
func (r *Redactor) filter(text string, safeInContext *regexp.Regexp) string {
	filtered := r.filterWords(escape.ReplaceAllString(text, " "), safeInContext)
	keyword := runtimes.BrokenLinkKeyword(text)
	causeWasLost := runtimes.Any.CauseOfStartError(filtered) != runtimes.Any.CauseOfStartError(text)
	if causeWasLost && keyword != "" {
		filtered += " (" + keyword + ")"
	}
	return filtered
}

func (r *Redactor) filterWords(text string, safeInContext *regexp.Regexp) string {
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
		if !r.isSafeField(shown, words[i:i+3], safeInContext) {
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

// isSafeField judges the text between two spaces. context has its word, between those of its neighbours.
func (r *Redactor) isSafeField(field string, context []string, safeInContext *regexp.Regexp) bool {
	word := context[1]
	switch {
	case word == "":
		return len(field) <= 2
	case inQuotes.MatchString(field):
		// That is how a message gives a value.
		return word == "redacted" || r.isName(word) || quotedTerm.MatchString(word) || program.MatchString(word) ||
			strings.Contains(word, "/") && r.isSafe(word)
	default:
		return r.isSafe(word) || safeInContext.MatchString(strings.Join(context, " "))
	}
}

func (r *Redactor) isSafe(word string) bool {
	if word == "=" || word == "-" || word == "->" || r.isName(word) || timestamp.MatchString(word) || amountList.MatchString(word) {
		return true
	}
	if strings.Contains(word, "=") && !assignment.MatchString(word) {
		return false
	}
	parts := strings.FieldsFunc(ignorableSuffix.ReplaceAllString(word, ""), isSeparator)
	return !slices.ContainsFunc(parts, func(part string) bool { return !r.isSafePart(part) })
}

func (r *Redactor) isSafePart(part string) bool {
	return r.isName(part) || quantity.MatchString(part) || program.MatchString(part) || isInVocabulary(part)
}

func isInVocabulary(text string) bool {
	if !onlyWords.MatchString(text) {
		return false
	}
	words := camelCaseWord.FindAllString(acronymEnd.ReplaceAllString(text, "$1 $2"), -1)
	return !slices.ContainsFunc(words, func(word string) bool { return !vocabulary()[word] })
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
