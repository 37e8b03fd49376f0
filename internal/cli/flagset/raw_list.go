package flagset

import (
	"flag"
	"strings"

	"github.com/urfave/cli/v2"
)

// rawListFlag is a repeatable flag whose values keep their bytes. urfave/cli copies its own
// lists from a flag to its alias by way of JSON, which changes the bytes that are not UTF-8.
type rawListFlag struct{ *cli.StringSliceFlag }

// Apply gives all the flag's names one list.
func (f rawListFlag) Apply(set *flag.FlagSet) error {
	list := &rawList{}
	for _, name := range f.Names() {
		set.Var(list, name, f.Usage)
	}
	return nil
}

type rawList []string

// nothingToCopy is what the library passes from one name to another. No argument can hold a NUL.
const nothingToCopy = "\x00"

func (l *rawList) Serialize() string { return nothingToCopy }
func (l *rawList) String() string    { return strings.Join(*l, " ") }
func (l *rawList) Get() any          { return []string(*l) }

func (l *rawList) Set(value string) error {
	if value != nothingToCopy {
		*l = append(*l, value)
	}
	return nil
}
