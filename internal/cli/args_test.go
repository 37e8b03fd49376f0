package cli

import (
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestFlagsFirst(t *testing.T) {
	flags := []cli.Flag{
		&cli.StringFlag{Name: "memory"}, &cli.BoolFlag{Name: "i"}, &cli.BoolFlag{Name: "t"},
		&cli.StringSliceFlag{Name: "env", Aliases: []string{"e"}},
	}
	program := &cli.Command{Name: "exec", Flags: flags}
	app := &App{programCommands: []*cli.Command{program}}
	app.App = &cli.App{Flags: []cli.Flag{&cli.StringFlag{Name: "root"}}, Commands: []*cli.Command{
		program,
		{Name: "create", Flags: flags},
		{Name: "workflow", Subcommands: []*cli.Command{{Name: "run", Flags: flags}}},
	}}
	for line, want := range map[string]string{
		"create job --memory 1g":           "create --memory 1g -- job",
		"create job --root /r --memory=1g": "--root /r create --memory=1g -- job",
		"create -- --memory":               "create -- --memory",
		"create -e A --env B -e=C=-e":      "create --env A --env B --env=C=-e",
		"create job --help":                "create --help",
		"exec -it job ls --root x -t":      "exec -i -t -- job ls --root x -t",
		"workflow run f --memory -1 -":     "workflow run --memory -1 -- f -",
	} {
		got, _, err := flagsFirst(app, strings.Fields("nativesandbox "+line))
		if err != nil || strings.Join(got[1:], " ") != want {
			t.Errorf("%s: got %q, %v; want %s", line, got, err, want)
		}
	}
	if _, _, err := flagsFirst(app, strings.Fields("nativesandbox create job --memory")); err == nil {
		t.Error("a flag without its value was accepted")
	}
}
