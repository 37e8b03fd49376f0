package cli

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

// describePort is as Docker shows one.
func describePort(port sandbox.Port) string {
	return fmt.Sprintf("%s->%d", netip.AddrPortFrom(port.Address, uint16(port.HostPort)), port.Port)
}

func describePorts(ports []sandbox.Port) string {
	texts := make([]string, len(ports))
	for i, port := range ports {
		texts[i] = describePort(port)
	}
	return strings.Join(texts, ",")
}

// reachRows are inspect's rows for ports and egress.
func reachRows(info sandbox.Info) (rows [][]string) {
	add := func(label string, value any) { rows = append(rows, []string{label, fmt.Sprint(value)}) }
	for _, port := range info.Ports {
		add("port", describePort(port))
	}
	if info.AllowHosts != nil && len(info.AllowHosts) == 0 {
		add("allowed host", "none")
	}
	for _, host := range info.AllowHosts {
		add("allowed host", host)
	}
	for _, prefix := range info.DenyNet {
		add("denied range", prefix)
	}
	for _, secret := range info.Secrets {
		add("secret", secret)
	}
	return rows
}

// noteReach names the ports that were picked, and says if something that was asked for can have no effect.
func noteReach(c *cli.Context, info sandbox.Info) {
	if c.IsSet("publish") && len(info.Ports) > 0 && info.State == sandbox.StateRunning && !c.Bool("json") {
		printer.Notef("published %s", describePorts(info.Ports))
	}
	hasEgress := len(info.AllowHosts) > 0 || len(info.Secrets) > 0
	if !hasEgress || !c.IsSet("allow-host") && !c.IsSet("bind-secret") {
		return
	}
	if info.Limits.Network == sandbox.NetworkNone {
		printer.Notef("%s stays offline; `nativesandbox update %[1]s --network bridge` connects it", info.Name)
		return
	}
	list, _ := egress.ParseAllowlist(info.AllowHosts) // the sandbox has accepted it
	for _, target := range list {
		isOpened := slices.ContainsFunc(info.AllowPrivateNet, target.Prefix().Overlaps)
		if target.Prefix().IsSingleIP() && target.Internal() && !isOpened {
			printer.Notef("%s is not public, so it also needs --allow-private-net", target)
		}
	}
	for _, secret := range info.Secrets {
		hosts, _ := egress.ParseAllowlist(secret.Hosts)
		for _, host := range hosts {
			if list != nil && egress.IsHostName(host.Name()) && !list.Has(host.Name(), host.Port()) {
				printer.Notef("%s is bound to %s, which --allow-host does not list", secret.Name, host)
			}
		}
	}
}
