package flagset

import (
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

// AllowHost is read by ReadAllowHosts.
func AllowHost() cli.Flag {
	return &cli.StringSliceFlag{
		Name:  "allow-host",
		Usage: "reach only `HOST[:PORT],…`: names, *.domain, addresses or ranges; none closes all, and * opens all",
	}
}

// ReadAllowHosts returns nil if the flag is omitted, and an empty list for "none".
func ReadAllowHosts(c *cli.Context) ([]string, error) {
	hosts, err := readList(c, "allow-host")
	if err != nil {
		return nil, err
	}
	if _, err := egress.ParseAllowlist(hosts); err != nil {
		return nil, exit.Usagef("--allow-host: %w", err)
	}
	return hosts, nil
}

// readList returns nil if a flag is omitted, and an empty list for "none".
func readList(c *cli.Context, flag string) ([]string, error) {
	if !c.IsSet(flag) {
		return nil, nil
	}
	list := CommaList(c.StringSlice(flag)...)
	if len(list) == 0 {
		return nil, exit.Usagef("--%s is empty; give it a value, or none", flag)
	}
	if isNone(list) {
		return []string{}, nil
	}
	return list, nil
}

// reachFlags are those of a sandbox's ports and egress.
func reachFlags() []cli.Flag {
	return []cli.Flag{
		AllowHost(),
		&cli.StringSliceFlag{
			Name: "bind-secret",
			Usage: "with `NAME=HOST,…`, give commands a placeholder for your variable NAME, " +
				"and put its value into their HTTPS headers to those hosts; may be repeated, or none",
		},
		&cli.StringSliceFlag{
			Name:    "publish",
			Aliases: []string{"p"},
			Usage: "publish `[ADDRESS:]HOSTPORT:PORT`, on 127.0.0.1 by default; " +
				"a HOSTPORT of 0 picks one; may be repeated, or none",
		},
	}
}

func readReachFlags(c *cli.Context, spec *sandbox.Spec) (err error) {
	spec.AllowHosts, err = ReadAllowHosts(c)
	if err != nil {
		return err
	}
	spec.Publish, err = readPorts(c)
	if err != nil {
		return err
	}
	spec.Secrets, err = readSandboxSecrets(c)
	return err
}

func readPorts(c *cli.Context) ([]sandbox.Port, error) {
	texts, err := readList(c, "publish")
	if texts == nil {
		return nil, err
	}
	ports := make([]sandbox.Port, len(texts))
	for i, text := range texts {
		ports[i], err = sandbox.ParsePort(text)
		if err != nil {
			return nil, exit.Usagef("%w", err)
		}
	}
	return ports, nil
}

func readSandboxSecrets(c *cli.Context) ([]sandbox.Secret, error) {
	if !c.IsSet("bind-secret") {
		return nil, nil
	}
	secrets := []sandbox.Secret{}
	if isNone(c.StringSlice("bind-secret")) {
		return secrets, nil
	}
	bound, err := ReadSecrets(c)
	for _, secret := range bound {
		hosts := secret.Hosts().Strings()
		secrets = append(secrets, sandbox.Secret{Name: secret.Name, Value: secret.Value(), Hosts: hosts})
	}
	return secrets, err
}
