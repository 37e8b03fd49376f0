package assets

import (
	"regexp"
	"strings"
)

// placeholder is a "*", or a name such as ":id".
var placeholder = regexp.MustCompile(`\*|:[A-Za-z]\w*`)

// pattern is a path or a host in a rule. A "*" is any text, by the name ":splat", and ":name" is one segment.
type pattern struct {
	literal string
	matcher *regexp.Regexp // nil if it has no placeholder
	names   []string
}

func newPattern(text, separator string) pattern {
	p := pattern{literal: text, names: placeholder.FindAllString(text, -1)}
	if p.names == nil {
		return p
	}
	expression := "(?s)^"
	for i, literal := range placeholder.Split(strings.ToValidUTF8(text, "\uFFFD"), -1) {
		expression += regexp.QuoteMeta(literal)
		switch {
		case i == len(p.names):
		case p.names[i] == "*":
			p.names[i] = ":splat"
			expression += "(.*)"
		default:
			expression += "([^" + separator + "]+)"
		}
	}
	p.matcher = regexp.MustCompile(expression + "$")
	return p
}

// match adds to values what each placeholder stands for, escaped as in a path.
func (p pattern) match(text string, values map[string]string) bool {
	if p.matcher == nil {
		return text == p.literal
	}
	groups := p.matcher.FindStringSubmatch(text)
	if groups == nil {
		return false
	}
	for i, name := range p.names {
		values[name] = escapePath(groups[i+1])
	}
	return true
}

// fill puts values in place of the placeholders that have one.
func fill(text string, values map[string]string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if value, known := values[name]; known {
			return value
		}
		return name
	})
}

// pathFilter is a list of paths with "*" in them. One that starts with "!" is an exception, and wins.
type pathFilter struct{ included, excluded []*regexp.Regexp }

func newPathFilter(paths []string) (filter pathFilter) {
	for _, text := range paths {
		text, isException := strings.CutPrefix(text, "!")
		expression := strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*")
		matcher := regexp.MustCompile("(?s)^" + expression + "$")
		if isException {
			filter.excluded = append(filter.excluded, matcher)
		} else {
			filter.included = append(filter.included, matcher)
		}
	}
	return filter
}

func (f pathFilter) includes(path string) bool {
	return matchesAny(f.included, path) && !matchesAny(f.excluded, path)
}

func matchesAny(matchers []*regexp.Regexp, path string) bool {
	for _, matcher := range matchers {
		if matcher.MatchString(path) {
			return true
		}
	}
	return false
}
