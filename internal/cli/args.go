package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/urfave/cli/v2"
)

// flagsFirst reorders a command line so that each command's flags precede its
// arguments, because urfave/cli stops reading flags at the first argument and
// would silently drop the limit in `create job --memory 1g`. It also moves the
// app's own flags to the front, splits "-it", and returns the command named.
func flagsFirst(app *App, line []string) ([]string, *cli.Command, error) {
	var global, ordered, arguments []string
	command := &cli.Command{Subcommands: app.Commands}
	for rest := line[1:]; len(rest) > 0; {
		word := rest[0]
		rest = rest[1:]
		switch {
		case word == "--":
			arguments = append(arguments, rest...)
			rest = nil
		case flagset.LooksLikeFlag(word):
			name, _, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
			own := flagset.Find(command.Flags, name)
			flag := cmp.Or(own, flagset.Find(app.Flags, name))
			if flag == nil {
				if switches := splitSwitches(command.Flags, word); switches != nil {
					rest = append(switches, rest...)
					continue
				}
			}
			words := []string{byFirstName(flag, word)}
			if flagset.TakesValue(flag) && !hasValue {
				if len(rest) == 0 {
					return nil, command, exit.Usagef("flag %s needs a value", word)
				}
				words = append(words, rest[0])
				rest = rest[1:]
			}
			if own == nil && flag != nil {
				global = append(global, words...)
			} else {
				ordered = append(ordered, words...)
			}
		case len(arguments) == 0 && command.Command(word) != nil:
			command = command.Command(word)
			ordered = append(ordered, word)
		case app.RunsProgram(command):
			arguments = append([]string{word}, rest...)
			rest = nil
		default:
			arguments = append(arguments, word)
		}
	}
	if slices.Contains(ordered, "--help") || slices.Contains(ordered, "-h") {
		arguments = nil // they would be taken for a help topic
	}
	if len(arguments) > 0 {
		ordered = append(ordered, "--")
	}
	return slices.Concat(line[:1], global, ordered, arguments), command, nil
}

// byFirstName respells an alias, since urfave/cli refuses a line that has both -e and --env.
func byFirstName(flag cli.Flag, word string) string {
	name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
	switch {
	case flag == nil || name == flag.Names()[0]:
		return word
	case hasValue:
		return "--" + flag.Names()[0] + "=" + value
	}
	return "--" + flag.Names()[0]
}

// splitSwitches turns "-it" into "-i", "-t", if each letter is a switch.
func splitSwitches(flags []cli.Flag, word string) (split []string) {
	for _, letter := range word[1:] {
		flag := flagset.Find(flags, string(letter))
		if flag == nil || flagset.TakesValue(flag) {
			return nil
		}
		split = append(split, "-"+string(letter))
	}
	return split
}
