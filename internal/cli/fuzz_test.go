package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

// Each label that can be set can be found, and no filter passes a sandbox that has nothing.
func FuzzFilter(f *testing.F) {
	f.Add("a.b/c", "x=y,z", "state=running")
	f.Add("a", "", "label==")
	f.Fuzz(func(t *testing.T, key, value, text string) {
		if passes, err := parseFilter(text); err == nil && passes(sandbox.Info{}) {
			t.Errorf("%q passes all", text)
		}
		labels := map[string]string{key: value}
		if records.CheckLabels(labels) != nil {
			return
		}
		for text, want := range map[string]bool{
			key: true, key + "=" + value: true, key + "x": false, key + "=" + value + "x": false,
		} {
			passes, err := parseFilter("label=" + text)
			if err != nil || passes(sandbox.Info{Labels: labels}) != want {
				t.Errorf("%q on %q is not %t, %v", text, labels, want, err)
			}
		}
	})
}

// The words of a program are never taken for ours, and a line that has been put in order stays as it is.
func FuzzFlagsFirst(f *testing.F) {
	f.Add("create job --root /r -e=A --memory 1g -it -- -h")
	f.Add("exec -it job ls --root x")
	flags := []cli.Flag{
		&cli.StringFlag{Name: "memory"}, &cli.BoolFlag{Name: "i"}, &cli.BoolFlag{Name: "t"},
		&cli.StringSliceFlag{Name: "env", Aliases: []string{"e"}},
	}
	program := &cli.Command{Name: "exec", Flags: flags}
	app := &App{programCommands: []*cli.Command{program}}
	app.App = &cli.App{
		Flags:    []cli.Flag{&cli.StringFlag{Name: "root"}},
		Commands: []*cli.Command{program, {Name: "create", Flags: flags}},
	}
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		got, _, err := flagsFirst(app, slices.Concat([]string{"nativesandbox", "exec", "job"}, words))
		if err != nil || !slices.Equal(got, slices.Concat([]string{"nativesandbox", "exec", "--", "job"}, words)) {
			t.Errorf("the program %q became %q, %v", words, got, err)
		}
		once, _, err := flagsFirst(app, slices.Concat([]string{"nativesandbox", "create"}, words))
		if err != nil {
			return
		}
		if twice, _, err := flagsFirst(app, once); err != nil || !slices.Equal(once, twice) {
			t.Errorf("%q became %q, and then %q, %v", words, once, twice, err)
		}
	})
}
