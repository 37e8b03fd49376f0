package templates

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// DefaultTag is that of a name which has none.
const DefaultTag = "default"

// ErrNoTemplate means that a tenant sees no template, snapshot or build of that name.
var ErrNoTemplate = errors.New("no such template")

var (
	namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,127}$`)
	userPattern = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,31}$`)
)

// SplitName reads NAME or NAME:TAG, in any letter case. The tag is empty if there is none.
func SplitName(text string) (name, tag string, err error) {
	name, tag, hasTag := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	err = checkWord("name", name)
	if hasTag {
		err = cmp.Or(err, checkWord("tag", tag))
	}
	return name, tag, err
}

// CleanTags checks tags, and gives each one spelling.
func CleanTags(tags []string) ([]string, error) {
	if len(tags) > maxTags {
		return nil, errTooManyTags
	}
	cleaned := make([]string, len(tags))
	for i, tag := range tags {
		cleaned[i] = strings.ToLower(strings.TrimSpace(tag))
		if err := checkWord("tag", cleaned[i]); err != nil {
			return nil, err
		}
	}
	return cleaned, nil
}

var errTooManyTags = api.Errorf(sandbox.ErrInvalid, "a template has at most %d tags", maxTags)

func checkWord(what, word string) error {
	if !namePattern.MatchString(word) {
		const problem = "%.80q is no %s for a template; use 1 to 128 letters, digits, '.', '_' and '-'"
		return api.Errorf(sandbox.ErrInvalid, problem, word, what)
	}
	return nil
}

// CheckUser refuses what cannot be the name of an account.
func CheckUser(user string) error {
	if !userPattern.MatchString(user) {
		return api.Errorf(sandbox.ErrInvalid, "%.80q is no name for a user; give a name, not a number or a group", user)
	}
	return nil
}

func notFound(name string) error {
	if name == Interpreter {
		const problem = "template %q was not found; the server's operator makes it with " +
			"`nativesandbox api templates add-interpreter --image python:3.13-slim`"
		return api.Errorf(ErrNoTemplate, problem, name)
	}
	return api.Errorf(ErrNoTemplate, "template %.80q was not found", name)
}
