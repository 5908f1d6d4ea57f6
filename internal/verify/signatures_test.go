package verify

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"podchurn/internal/model"
)

func (h *history) failsToBoot(cause string) {
	h.bound().eventSaying("FailedCreatePodSandBox", cause).delete().then(unknown, failed).remove().wait(timeout)
}

func messagesOf(findings []model.Finding) (messages []string) {
	for _, f := range findings {
		messages = append(messages, f.Signatures[0].Message)
	}
	return messages
}

func TestCommonFindingCannotCrowdOutARareOne(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, neverExits)
	for i := range 3 * EvidencePerRule {
		h.failsToBoot(fmt.Sprintf("timed out after %ds", i))
	}
	for range 2 * EvidencePerSignature {
		h.failsToBoot("no such device")
	}
	want := slices.Concat(
		slices.Repeat([]string{"FailedCreatePodSandBox: timed out after <duration>"}, EvidencePerRule),
		slices.Repeat([]string{"FailedCreatePodSandBox: no such device"}, EvidencePerSignature))
	if got := messagesOf(h.end().findings); !slices.Equal(got, want) {
		t.Fatalf("%q", got)
	}
	if rare := h.findings[EvidencePerRule]; len(rare.Timeline) == 0 || rare.Signatures[0].Stage != model.FoundStarting {
		t.Errorf("%+v", rare)
	}
}

func TestSignaturesAreBounded(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, neverExits)
	for i := range 2 * maxSignatures {
		h.failsToBoot(strings.Repeat("x", i+1))
	}
	messages := slices.Compact(messagesOf(h.end().findings))
	if len(messages) != maxSignatures+1 || messages[maxSignatures] != model.OverflowMessage {
		t.Errorf("%d signatures, the last being %s", len(messages), messages[len(messages)-1])
	}
}

func TestTimeoutIsSignedWithItsCause(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, neverExits)
	h.started().delete().eventSaying("FailedKillPod", "ttrpc: closed").wait(3 * timeout).end()
	i := slices.IndexFunc(h.findings, func(f model.Finding) bool { return f.Rule == "stuck-terminating" })
	if i < 0 || !strings.HasSuffix(h.findings[i].Signatures[0].Message, "; FailedKillPod: ttrpc: closed") {
		t.Errorf("%q", messagesOf(h.findings))
	}
}

func TestLongErrorIsSignedWithItsCause(t *testing.T) {
	h := newHistory(model.JudgeConfig{}, neverExits)
	h.bound().then(startError("ttrpc: " + strings.Repeat("wrapped: ", 200) + "no space left")).wait(timeout).end()
	if got := messagesOf(h.findings); len(got) == 0 || !strings.HasSuffix(got[0], "no space left") {
		t.Errorf("%q", got)
	}
}
