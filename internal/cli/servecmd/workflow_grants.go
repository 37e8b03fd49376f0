package servecmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/box"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

const grantCategory = "Grants:"

func grantFlags() []cli.Flag {
	list := func(name, usage string) cli.Flag {
		return &cli.StringSliceFlag{Name: name, Category: grantCategory, Usage: usage}
	}
	ceiling := func(name, usage, usual string) cli.Flag {
		return &cli.StringFlag{Name: name, Category: grantCategory, Usage: usage, DefaultText: usual}
	}
	return []cli.Flag{
		list("allow-host", "let steps reach `[WORKFLOW=]HOST[:PORT],…`: names, *.domain, addresses, ranges, or *"),
		list("allow-private-net", "let steps reach the private ranges `[WORKFLOW=]CIDR,…`"),
		list("env", "give workflows `[WORKFLOW:]NAME[=VALUE]`; with no value, this process's variable"),
		list("bind-secret", "with `NAME=HOST,…`, give workflows a placeholder for the variable NAME, "+
			"and put its value into headers sent over TLS to those hosts"),
		&cli.BoolFlag{
			Name:               "allow-sandbox",
			Category:           grantCategory,
			DisableDefaultText: true,
			Usage:              "let each invocation have a sandbox",
		},
		list("allow-sandbox-for", "let the invocations of only `WORKFLOW,…` have one"),
		ceiling("sandbox-memory", "let a sandbox ask for up to `SIZE` of memory", "2GiB"),
		ceiling("sandbox-cpus", "let a sandbox ask for up to `N` cores", "2"),
		ceiling("sandbox-pids", "let a sandbox ask for up to `N` processes and threads", "1024"),
		ceiling("sandbox-disk", "cap the files of each sandbox at `SIZE`", "no cap"),
		list("sandbox-image", "let a sandbox ask for `IMAGE`, besides host; the first is the default"),
	}
}

// granted is what the flags give to every workflow, or to one besides that.
type granted struct {
	hosts   []string
	private []netip.Prefix
	env     map[string]string
	secrets []string // by name
	sandbox bool
}

// workflowGrants are the grants of a command line.
type workflowGrants struct {
	// byWorkflow has those for every workflow under "".
	byWorkflow map[string]*granted
	secrets    map[string]boundSecret
	ceilings   box.Grant
	// guard is the one that each workflow's narrows.
	guard *egress.Guard
	made  sync.Map // of workflow.Grant, so that a workflow's runs share their connections
}

type boundSecret struct {
	egress.Secret
	value string
	hosts []string
}

func readWorkflowGrants(c *cli.Context) (*workflowGrants, error) {
	g := &workflowGrants{
		byWorkflow: map[string]*granted{},
		secrets:    map[string]boundSecret{},
		guard:      egress.New(egress.Config{}),
	}
	for _, read := range []func(*cli.Context) error{g.readNetwork, g.readVariables, g.readSandboxes} {
		if err := read(c); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *workflowGrants) to(name string) *granted {
	if g.byWorkflow[name] == nil {
		g.byWorkflow[name] = &granted{env: map[string]string{}}
	}
	return g.byWorkflow[name]
}

// scopedList splits "[WORKFLOW=]A,B".
func scopedList(text string) (name string, items []string) {
	name, list, isScoped := strings.Cut(text, "=")
	if !isScoped {
		name, list = "", text
	}
	return name, slices.DeleteFunc(flagset.CommaList(list), func(item string) bool { return item == "none" })
}

func (g *workflowGrants) readNetwork(c *cli.Context) error {
	for _, text := range c.StringSlice("allow-host") {
		name, hosts := scopedList(text)
		if _, err := egress.ParseAllowlist(hosts); err != nil {
			return exit.Usagef("--allow-host: %w", err)
		}
		g.to(name).hosts = append(append([]string{}, g.to(name).hosts...), hosts...)
	}
	for _, text := range c.StringSlice("allow-private-net") {
		name, ranges := scopedList(text)
		for _, item := range ranges {
			prefix, err := egress.ParsePrefix(item)
			if err != nil {
				return exit.Usagef("--allow-private-net: %w", err)
			}
			g.to(name).private = append(g.to(name).private, prefix)
		}
	}
	return nil
}

// readVariables gives a bound secret to every workflow, unless an --env says whom it is for.
func (g *workflowGrants) readVariables(c *cli.Context) error {
	secrets, err := flagset.ReadSecrets(c)
	if err != nil {
		return err
	}
	for i, secret := range secrets {
		_, hosts := scopedList(c.StringSlice("bind-secret")[i])
		g.secrets[secret.Name] = boundSecret{secret, strings.TrimSpace(os.Getenv(secret.Name)), hosts}
	}
	unclaimed := maps.Clone(g.secrets)
	for _, text := range c.StringSlice("env") {
		// A workflow's name is that of a folder, and so is freer than a function's.
		variable, _, _ := strings.Cut(text, "=")
		cut := strings.LastIndex(variable, ":")
		grant, err := readGrant(text[cut+1:], secrets)
		if err != nil {
			return err
		}
		to := g.to(text[:max(cut, 0)])
		if grant.Secret == nil {
			to.env[grant.Name] = grant.Value
			continue
		}
		to.secrets = append(to.secrets, grant.Name)
		delete(unclaimed, grant.Name)
	}
	for name := range unclaimed {
		g.to("").secrets = append(g.to("").secrets, name)
	}
	return nil
}

func (g *workflowGrants) readSandboxes(c *cli.Context) (err error) {
	if c.Bool("allow-sandbox") {
		g.to("").sandbox = true
	}
	for _, name := range flagset.CommaList(c.StringSlice("allow-sandbox-for")...) {
		g.to(name).sandbox = true
	}
	g.ceilings = box.Grant{
		Memory: units.GiB(2),
		CPUs:   min(2, float64(runtime.NumCPU())),
		Pids:   1024,
		Images: c.StringSlice("sandbox-image"),
	}
	return cmp.Or(
		readCeiling(c, "sandbox-memory", &g.ceilings.Memory, units.Parse),
		readCeiling(c, "sandbox-disk", &g.ceilings.Disk, units.Parse),
		readCeiling(c, "sandbox-cpus", &g.ceilings.CPUs, parsePositive[float64]),
		readCeiling(c, "sandbox-pids", &g.ceilings.Pids, parsePositive[int]),
	)
}

func readCeiling[T any](c *cli.Context, flag string, into *T, parse func(string) (T, error)) (err error) {
	if !c.IsSet(flag) {
		return nil
	}
	*into, err = parse(c.String(flag))
	if err != nil {
		return exit.Usagef("--%s: %w", flag, err)
	}
	return nil
}

func parsePositive[N int | float64](text string) (number N, err error) {
	if json.Unmarshal([]byte(text), &number) != nil || number <= 0 {
		return 0, fmt.Errorf("%q is not a number above 0", text)
	}
	return number, nil
}

// hasOwn reports whether a workflow has grants that others lack.
func (g *workflowGrants) hasOwn(name string) bool { return name != "" && g.byWorkflow[name] != nil }

// of is a workflow.Runner's GrantOf.
func (g *workflowGrants) of(name string) workflow.Grant {
	made, ok := g.made.Load(name)
	if !ok {
		made, _ = g.made.LoadOrStore(name, g.make(name))
	}
	return made.(workflow.Grant)
}

func (g *workflowGrants) make(name string) workflow.Grant {
	if g.byWorkflow[""] == nil && !g.hasOwn(name) {
		return workflow.Grant{}
	}
	all := g.merged(name)
	grant := workflow.Grant{Env: all.env}
	policy := egress.Policy{AllowPrivate: all.private}
	inSandbox := g.ceilings
	for _, secretName := range all.secrets {
		secret := g.secrets[secretName]
		grant.Env[secretName] = secret.Placeholder
		grant.Secrets = append(grant.Secrets, secret.value)
		policy.Secrets = append(policy.Secrets, secret.Secret)
		bound := sandbox.Secret{Name: secretName, Value: secret.value, Hosts: secret.hosts}
		inSandbox.Secrets = append(inSandbox.Secrets, bound)
	}
	hosts := all.hosts
	if hosts == nil {
		hosts = g.impliedHosts(all)
	}
	policy.Allow, _ = egress.ParseAllowlist(hosts) // each has been checked, and a list that is too long allows none
	if policy.Allow == nil && !slices.Contains(hosts, egress.AnyHost) {
		policy.Allow = egress.Allowlist{}
	}
	grant.Guard = g.guard.For(policy)
	if all.sandbox {
		inSandbox.AllowHosts = hosts
		inSandbox.AllowPrivateNet = all.private
		grant.Sandbox = &inSandbox
	}
	return grant
}

// merged lays a workflow's own grants over those of every workflow.
func (g *workflowGrants) merged(name string) granted {
	all := granted{env: map[string]string{}}
	for _, scope := range slices.Compact([]string{"", name}) {
		part := cmp.Or(g.byWorkflow[scope], &granted{})
		if part.hosts != nil {
			all.hosts = append(append([]string{}, all.hosts...), part.hosts...)
		}
		all.private = append(all.private, part.private...)
		all.secrets = append(all.secrets, part.secrets...)
		all.sandbox = all.sandbox || part.sandbox
		maps.Copy(all.env, part.env)
	}
	slices.Sort(all.secrets)
	all.secrets = slices.Compact(all.secrets)
	return all
}

// impliedHosts are for a workflow with no --allow-host. It reaches what the other flags name, and nothing else.
func (g *workflowGrants) impliedHosts(all granted) []string {
	hosts := []string{}
	for _, prefix := range all.private {
		hosts = append(hosts, prefix.String())
		if prefix.Contains(netip.AddrFrom4([4]byte{127, 0, 0, 1})) {
			hosts = append(hosts, "localhost")
		}
	}
	for _, name := range all.secrets {
		hosts = append(hosts, g.secrets[name].hosts...)
	}
	return hosts
}

// grantWords repeats the flags of the grants for a shell. A variable's value is left to the environment.
func grantWords(c *cli.Context) (words string) {
	for _, flag := range grantFlags() {
		name := flag.Names()[0]
		if !c.IsSet(name) {
			continue
		}
		values := []string{c.String(name)}
		switch flag.(type) {
		case *cli.BoolFlag:
			words += " --" + name
			continue
		case *cli.StringSliceFlag:
			values = c.StringSlice(name)
		}
		for _, value := range values {
			if name == "env" {
				value, _, _ = strings.Cut(value, "=")
			}
			words += " --" + name + " " + quoteWord(value)
		}
	}
	return words
}
