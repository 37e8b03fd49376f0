package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/host/cronline"
	"golang.org/x/net/http/httpguts"
)

// Which address a page of a site has.
const (
	HTMLAutoSlash  = "auto-trailing-slash"  // a.html is /a, and a/index.html is /a/
	HTMLForceSlash = "force-trailing-slash" // both are /a/
	HTMLDropSlash  = "drop-trailing-slash"  // both are /a
	HTMLNone       = "none"                 // each has its file's name
)

// What a site answers where it has no file.
const (
	NotFoundNone       = "none"
	NotFoundPage       = "404-page"
	NotFoundSinglePage = "single-page-application"
)

const (
	maxCrons         = 100
	maxFunctionFirst = 200
	maxPathBytes     = 2000
)

// Assets is a folder of files that are served where there is one for a request, and else the function is.
type Assets struct {
	Directory string `json:"directory"`
	// Binding is the name by which the function's env has them.
	Binding  string `json:"binding"`
	HTML     string `json:"htmlHandling"`
	NotFound string `json:"notFoundHandling"`
	// FunctionFirst lists the paths that go to the function even so. "*" is any text, and "!" starts an exception.
	FunctionFirst []string `json:"functionFirst,omitempty"`

	directoryAt *value
}

// DirectoryError places an error at the folder's name.
func (a *Assets) DirectoryError(err error) error {
	return a.directoryAt.errorAt(a.directoryAt.offset, err)
}

func readAssets(from *value) *Assets {
	if from == nil {
		return nil
	}
	from.only("directory", "binding", "htmlHandling", "notFoundHandling", "functionFirst")
	assets := newAssets(from.required("directory"), from.optional("binding"))
	assets.readHandling(from.optional("htmlHandling"), from.optional("notFoundHandling"))
	assets.FunctionFirst = readFunctionFirst(from.optional("functionFirst"))
	return assets
}

func newAssets(directory, binding *value) *Assets {
	return &Assets{
		Directory:   directory.fileName(),
		Binding:     cmp.Or(binding.text(), "ASSETS"),
		HTML:        HTMLAutoSlash,
		NotFound:    NotFoundNone,
		directoryAt: directory,
	}
}

func (a *Assets) readHandling(html, notFound *value) {
	if html != nil {
		a.HTML = html.oneOf(HTMLAutoSlash, HTMLForceSlash, HTMLDropSlash, HTMLNone)
	}
	if notFound != nil {
		a.NotFound = notFound.oneOf(NotFoundNone, NotFoundPage, NotFoundSinglePage)
	}
}

// readFunctionFirst reads a list of paths, or true for all.
func readFunctionFirst(from *value) []string {
	switch {
	case from == nil || from.token == false:
		return nil
	case from.token == true:
		return []string{"/*"}
	case len(from.items()) > maxFunctionFirst:
		from.failf("it lists more than the limit of %d paths", maxFunctionFirst)
	}
	return from.distinct(func(path string) error {
		if !strings.HasPrefix(strings.TrimPrefix(path, "!"), "/") || len(path) > maxPathBytes {
			return fmt.Errorf("a path starts with / or !/, and has at most %d bytes", maxPathBytes)
		}
		return nil
	})
}

// readVars reads constants for the function's env. Each is any JSON value.
func readVars(from *value) map[string]json.RawMessage {
	if len(from.members()) == 0 {
		return nil
	}
	vars := map[string]json.RawMessage{}
	for _, member := range from.members() {
		if member.key == "" || strings.ContainsAny(member.key, "=\x00") {
			member.failKeyf("a variable's name is not empty, and has no = in it")
		}
		vars[member.key] = member.source()
	}
	return vars
}

// readTable reads an object of strings.
func readTable(from *value) map[string]string {
	if len(from.members()) == 0 {
		return nil
	}
	table := map[string]string{}
	for _, member := range from.members() {
		table[member.key] = member.text()
	}
	return table
}

func readHeaderName(from *value) string {
	name := from.text()
	if !httpguts.ValidHeaderFieldName(name) {
		from.failf("%q is not a header's name", name)
	}
	return name
}

func readCrons(from *value) []string {
	if len(from.items()) > maxCrons {
		from.failf("it lists more than the limit of %d lines", maxCrons)
	}
	return from.distinct(checkCron)
}

func checkCron(line string) error {
	if len(strings.Fields(line)) != 5 {
		return errors.New("a cron line has five fields: minute, hour, day, month and weekday")
	}
	_, err := cronline.Parse(line, cronline.Standard)
	return err
}

// A weekday's number starts an item or ends a range. One after "/" is a step.
var weekdayNumber = regexp.MustCompile(`(^|[,-])[1-7]\b`)

// namedWeekdays spells out the weekdays of a line from Cloudflare, where 1 is Sunday and not Monday.
func namedWeekdays(line string) string {
	fields := strings.Fields(line)
	if len(fields) != 5 {
		return line
	}
	names := []string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}
	weekdays := weekdayNumber.ReplaceAllStringFunc(fields[4], func(match string) string {
		last := len(match) - 1
		return match[:last] + names[match[last]-'1']
	})
	if weekdays == fields[4] {
		return line
	}
	return strings.Join(append(fields[:4], weekdays), " ")
}
