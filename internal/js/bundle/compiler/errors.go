package compiler

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/evanw/esbuild/pkg/api"
)

const (
	maxErrorsShown = 10
	maxLineShown   = 160
)

// describe words esbuild's errors as "file:line:column: text", each with its line of source.
func describe(messages []api.Message) error {
	var errs []error
	for _, message := range messages {
		if searchedHost(message) {
			return errComputedImport // and nothing about what the search found
		}
		if len(errs) < maxErrorsShown {
			errs = append(errs, describeOne(message))
		}
	}
	if more := len(messages) - len(errs); more > 0 {
		errs = append(errs, fmt.Errorf("and %d more errors", more))
	}
	return errors.Join(errs...)
}

func searchedHost(message api.Message) bool {
	err, _ := message.Detail.(error)
	return errors.Is(err, errComputedImport) || message.ID == "empty-glob" || message.ID == "ignored-dynamic-import" ||
		message.PluginName == "" && strings.HasPrefix(message.Text, "Could not resolve ") ||
		message.Location != nil && message.Location.Namespace == "file" &&
			!strings.HasPrefix(message.Location.File, sourceSpace+":")
}

func describeOne(message api.Message) error {
	err, ok := message.Detail.(error)
	if !ok {
		err = errors.New(strings.NewReplacer(`"`+sourceSpace+":", `"`, esmSuffix, "").Replace(message.Text))
	}
	at := message.Location
	if at == nil || !strings.HasPrefix(at.File, sourceSpace+":") {
		return err
	}
	if strings.HasPrefix(at.LineText, endOfSource[1:]) {
		return fmt.Errorf("%s:%d:1: Unexpected end of file", sourceName(at.File), max(at.Line-1, 1))
	}
	line := string(unmask([]byte(at.LineText)))
	column := utf8.RuneCountInString(line[:min(at.Column, len(line))])
	excerpt := ""
	if len(line) <= maxLineShown {
		excerpt = "\n    " + strings.ReplaceAll(line, "\t", " ") + "\n    " + strings.Repeat(" ", column) + "^"
	}
	return fmt.Errorf("%s:%d:%d: %w%s", sourceName(at.File), at.Line, column+1, err, excerpt)
}
