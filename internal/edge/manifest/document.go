package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// MaxBytes bounds a manifest and a routing table.
const MaxBytes = 1 << 20

const maxDepth = 16

// Error says what is wrong with a manifest, and where.
type Error struct {
	File  string
	Place string // "line:column", if it is known
	Err   error
}

func (e *Error) Error() string {
	return strings.TrimSuffix(e.File+":"+e.Place, ":") + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// document is JSON whose values remember their place, which encoding/json's structs do not.
// It keeps the first error, so that reading goes on without a check after each step.
type document struct {
	file string
	text []byte
	err  error
	// converted means that the file is of another format, so that a place in text says nothing of it.
	converted bool
}

// value is a JSON value. Its methods take nil, for one that is absent or null, and return zero.
type value struct {
	document *document
	path     string // such as "routes[0].path"
	offset   int
	end      int
	token    json.Token // a json.Delim for an object or a list
	key      string
	keyAt    int
	children []*value
}

func parseDocument(file string, data []byte) (*value, error) {
	if len(data) > MaxBytes {
		return nil, &Error{file, "", fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)}
	}
	return (&document{file: file, text: bundle.DecodeText(data)}).parse()
}

func (d *document) parse() (*value, error) {
	if !utf8.Valid(d.text) {
		offset := bytes.IndexRune(d.text, utf8.RuneError)
		return nil, d.errorAt(offset, errors.New("this is not UTF-8; save the file as UTF-8"))
	}
	err := json.Unmarshal(d.text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, d.errorAt(int(syntax.Offset)-1, fmt.Errorf("not valid JSON: %w", syntax))
	}
	decoder := json.NewDecoder(bytes.NewReader(d.text))
	decoder.UseNumber()
	root := d.read(decoder, "", 0)
	return root, d.err
}

func (d *document) next(decoder *json.Decoder) (json.Token, int) {
	rest := bytes.TrimLeft(d.text[decoder.InputOffset():], " \t\r\n,:")
	token, _ := decoder.Token() // the syntax has been checked
	return token, len(d.text) - len(rest)
}

func (d *document) read(decoder *json.Decoder, path string, depth int) *value {
	v := &value{document: d, path: path}
	v.token, v.offset = d.next(decoder)
	defer func() { v.end = int(decoder.InputOffset()) }()
	if _, nested := v.token.(json.Delim); !nested {
		return v
	}
	if depth >= maxDepth {
		v.failf("it nests deeper than the limit of %d levels", maxDepth)
	}
	seen := map[string]bool{}
	for d.err == nil && decoder.More() {
		if v.token == json.Delim('[') {
			v.children = append(v.children, d.read(decoder, fmt.Sprintf("%s[%d]", path, len(v.children)), depth+1))
			continue
		}
		token, at := d.next(decoder)
		key, _ := token.(string)
		child := d.read(decoder, strings.TrimPrefix(fmt.Sprintf("%s.%.64s", path, key), "."), depth+1)
		child.key, child.keyAt = key, at
		if seen[key] {
			child.failKeyf("it is given twice")
		}
		seen[key] = true
		v.children = append(v.children, child)
	}
	d.next(decoder)
	return v
}

func (d *document) errorAt(offset int, err error) error {
	if d.converted {
		return &Error{d.file, "", err}
	}
	return &Error{d.file, bundle.Place(d.text, offset), err}
}

func (v *value) errorAt(offset int, err error) error {
	if v.path != "" {
		err = fmt.Errorf("%s: %w", v.path, err)
	}
	return v.document.errorAt(offset, err)
}

func (v *value) failf(format string, args ...any) {
	if v != nil && v.document.err == nil {
		v.document.err = v.errorAt(v.offset, fmt.Errorf(format, args...))
	}
}

func (v *value) failKeyf(format string, args ...any) {
	if v.document.err == nil {
		v.document.err = v.errorAt(v.keyAt, fmt.Errorf(format, args...))
	}
}

// source returns the value as it is written.
func (v *value) source() json.RawMessage { return v.document.text[v.offset:v.end] }

// members returns what an object holds.
func (v *value) members() []*value { return v.nested('{', "an object") }

func (v *value) items() []*value { return v.nested('[', "a list") }

func (v *value) nested(opening json.Delim, kind string) []*value {
	if v == nil || v.token != opening {
		v.failf("expected %s", kind)
		return nil
	}
	return v.children
}

// only refuses all other keys than these.
func (v *value) only(keys ...string) {
	for _, member := range v.members() {
		if !slices.Contains(keys, member.key) {
			member.failKeyf("unknown key; the keys here are %s", strings.Join(keys, ", "))
		}
	}
}

func (v *value) optional(key string) *value {
	for _, member := range v.members() {
		if member.key == key && member.token != nil {
			return member
		}
	}
	return nil
}

func (v *value) required(key string) *value {
	member := v.optional(key)
	if member == nil {
		v.failf("%q is missing", key)
	}
	return member
}

func scalar[T any](v *value, kind string) *T {
	if v == nil {
		return nil
	}
	typed, ok := v.token.(T)
	if !ok {
		v.failf("expected %s", kind)
		return nil
	}
	return &typed
}

// text returns a string that is not empty.
func (v *value) text() string {
	text := scalar[string](v, "a string")
	if text != nil && *text != "" {
		return *text
	}
	v.failf("it is empty")
	return ""
}

func (v *value) oneOf(choices ...string) string {
	text := v.text()
	if !slices.Contains(choices, text) {
		v.failf("expected %s, not %q", strings.Join(choices, " or "), text)
	}
	return text
}

func (v *value) number(most float64) *float64 {
	text := scalar[json.Number](v, "a number, without quotes")
	if text == nil {
		return nil
	}
	number, err := text.Float64()
	if err != nil || number < 0 || number > most {
		v.failf("expected a number from 0 to %.0f", most)
	}
	return &number
}

func (v *value) integer(most int64) *int64 {
	number := v.number(float64(most))
	if number == nil {
		return nil
	}
	if *number != math.Trunc(*number) {
		v.failf("expected a whole number")
	}
	return new(int64(*number))
}

// distinct returns a list of strings that each pass check. It is nil only if the list is absent.
func (v *value) distinct(check func(string) error) []string {
	if v == nil {
		return nil
	}
	list := []string{}
	seen := map[string]bool{}
	for _, item := range v.items() {
		text := item.text()
		if err := check(text); err != nil {
			item.failf("%w", err)
		} else if seen[text] {
			item.failf("%q is listed twice", text)
		}
		list = append(list, text)
		seen[text] = true
	}
	return list
}

func (v *value) version(supported int64) {
	version := v.required("manifestVersion")
	number := version.integer(math.MaxInt32)
	if number != nil && *number != supported {
		version.failf("this nativesandbox reads version %d, not %d", supported, *number)
	}
}
