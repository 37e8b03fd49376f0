package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	hiddenMark = "[secret]"
	// A shorter value is no secret, and hiding it would only garble the log.
	minHidden = 4
	// Old values stay hidden up to this size in all, because requests in progress still have them.
	maxHiddenBytes = 512 << 10
)

// escapes are how a value's characters show inside a string that a function prints as JSON or as part of an object.
var escapes = []*strings.Replacer{
	strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`, `"`, `\"`),
	strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`, `'`, `\'`),
	strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`),
}

// asURIComponent turns what url.QueryEscape gives into what JavaScript's encodeURIComponent does.
var asURIComponent = strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")

// secrets keeps the values of a function's secrets out of what it prints and throws. That guards
// against a slip. A function that means to give a value away can encode it, or answer with it.
type secrets struct {
	mu       sync.Mutex
	values   []string // the oldest first
	replacer atomic.Pointer[strings.Replacer]
}

// Hide adds values to those that are hidden.
func (s *secrets) Hide(values ...string) {
	if len(values) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = slices.DeleteFunc(s.values, func(known string) bool { return slices.Contains(values, known) })
	s.values = append(s.values, values...)
	var forms []string
	size := 0
	for i, value := range slices.Backward(s.values) {
		size += len(value) + minHidden
		if size > maxHiddenBytes {
			s.values = s.values[i+1:]
			break
		}
		forms = append(forms, formsOf(value)...)
	}
	// Of two that match at one place, the replacer takes the first.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		if len(form) >= minHidden {
			pairs = append(pairs, form, hiddenMark)
		}
	}
	s.replacer.Store(strings.NewReplacer(pairs...))
}

// formsOf returns the ways in which a value is likely to be printed. One of several lines may be split.
func formsOf(value string) []string {
	const minLine = 16
	inQuery := url.QueryEscape(value)
	forms := []string{value, strings.TrimSpace(value), inQuery, asURIComponent.Replace(inQuery)}
	for _, escape := range escapes {
		forms = append(forms, escape.Replace(value))
	}
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= minLine {
			forms = append(forms, line)
		}
	}
	return forms
}

func (s *secrets) hide(text string) string {
	if replacer := s.replacer.Load(); replacer != nil {
		return replacer.Replace(text)
	}
	return text
}

// HideIn returns an error whose text has no secret. It wraps err, which may be nil.
func (s *secrets) HideIn(err error) error {
	if err == nil {
		return nil
	}
	return hiddenError{text: s.hide(err.Error()), cause: err}
}

type hiddenError struct {
	text  string
	cause error
}

func (e hiddenError) Error() string { return e.text }

func (e hiddenError) Unwrap() error { return e.cause }

// hidingHandler hides secrets in the fields of each entry. A message is always the gateway's own text.
type hidingHandler struct {
	slog.Handler
	secrets *secrets
}

func (h hidingHandler) Handle(ctx context.Context, entry slog.Record) error {
	if h.secrets.replacer.Load() == nil {
		return h.Handler.Handle(ctx, entry)
	}
	hidden := slog.NewRecord(entry.Time, entry.Level, entry.Message, entry.PC)
	for field := range entry.Attrs {
		switch value := field.Value.Any().(type) {
		case string:
			field.Value = slog.StringValue(h.secrets.hide(value))
		case error:
			field.Value = slog.StringValue(h.secrets.hide(value.Error()))
		}
		hidden.AddAttrs(field)
	}
	return h.Handler.Handle(ctx, hidden)
}

func (h hidingHandler) WithAttrs(fields []slog.Attr) slog.Handler {
	return hidingHandler{h.Handler.WithAttrs(fields), h.secrets}
}

func (h hidingHandler) WithGroup(name string) slog.Handler {
	return hidingHandler{h.Handler.WithGroup(name), h.secrets}
}
