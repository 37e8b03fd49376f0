// Package flagset holds the flags that several commands share, each beside the function that reads it.
package flagset

import (
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/urfave/cli/v2"
)

// Find returns the flag with that name or alias, or nil.
func Find(flags []cli.Flag, name string) cli.Flag {
	for _, flag := range flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

// TakesValue is false for a switch, and for nil.
func TakesValue(flag cli.Flag) bool {
	described, ok := flag.(cli.DocGenerationFlag)
	return ok && described.TakesValue()
}

// JSON asks for the result as JSON.
func JSON() cli.Flag { return Switch("json", "print the result as JSON") }

// Switch is a flag with no value, which is off unless it is given.
func Switch(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, DisableDefaultText: true}
}

// LooksLikeFlag is true for a word that starts with a dash, but for "-", which names standard input.
func LooksLikeFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

// CommaList splits values at commas and spaces.
func CommaList(values ...string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(values, " "), ",", " "))
}

// ReadDuration returns 0 if the flag is omitted.
func ReadDuration(c *cli.Context, flag string) (time.Duration, error) {
	if !c.IsSet(flag) {
		return 0, nil
	}
	duration, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(c.String(flag))))
	if err != nil || duration < 0 {
		const problem = "--%s must be a duration with its unit, like 500ms, 30s, 5m or 2h, not %q"
		return 0, exit.Usagef(problem, flag, c.String(flag))
	}
	return duration, nil
}
