package netns

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

// Check changes nothing, and returns what would keep a guest from the outside, each with its remedy.
func Check() (problems []error) {
	if found, err := hostDNS(); err != nil {
		problems = append(problems, err)
	} else if len(found.servers) == 0 {
		problems = append(problems, fmt.Errorf(
			"the host has no IPv4 name server outside its loopback, so sandboxes cannot look up names; list one in %s",
			DNSVariable))
	}
	if os.Geteuid() != 0 {
		if _, err := findSlirp(); err != nil {
			problems = append(problems, err)
		}
		return problems
	}
	if err := checkForwarding(); err != nil {
		problems = append(problems, err)
	}
	return append(problems, checkFirewalls()...)
}

// checkForwarding looks at the switches that running sandboxes need. With no bridge, the next start sets them all.
func checkForwarding() error {
	names, err := linkNames()
	if err != nil {
		return err
	}
	bridges := slices.DeleteFunc(names, func(name string) bool { return !isBridge(name) })
	if len(bridges) == 0 {
		return nil
	}
	routes, err := readRoutes()
	if err != nil {
		return err
	}
	var closed []string
	for _, link := range slices.Concat(bridges, routes.uplinks) {
		on, err := forwards(link)
		if err == nil && !on {
			closed = append(closed, link)
		}
	}
	if len(closed) == 0 {
		return nil
	}
	return fmt.Errorf("forwarding is off on %s, which cuts off running sandboxes; "+
		"any start turns it on, so run `nativesandbox run true` with each --root in use", strings.Join(closed, ", "))
}

// checkFirewalls finds the chains of other firewalls that stop forwarded packets. No table can overrule another.
func checkFirewalls() (problems []error) {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return []error{explain(fmt.Errorf("read nftables: %w", err))}
	}
	defer closeLater(conn)
	chains, err := conn.ListChains()
	if err != nil {
		return []error{explain(fmt.Errorf("read nftables: %w", err))}
	}
	for _, chain := range chains {
		if !filtersForwarded(chain) || strings.HasPrefix(chain.Table.Name, "nativesandbox-") {
			continue
		}
		firewall := otherFirewall{conn: conn, table: chain.Table}
		dropsByDefault := chain.Policy != nil && *chain.Policy == nftables.ChainPolicyDrop
		if !dropsByDefault && !firewall.refusesTheRest(chain.Name, 0) {
			continue
		}
		if !firewall.namesOurLinks(chain.Name) {
			problems = append(problems, fmt.Errorf(
				"chain %s of firewall table %s stops the forwarded packets that it has no rule for; "+
					"unless it has rules for the links %s*, add them: %s",
				chain.Name, chain.Table.Name, linkPrefix, acceptCommand(chain)))
		}
	}
	return problems
}

func filtersForwarded(chain *nftables.Chain) bool {
	family := chain.Table.Family
	return (family == nftables.TableFamilyIPv4 || family == nftables.TableFamilyINet) &&
		chain.Hooknum != nil && *chain.Hooknum == *nftables.ChainHookForward
}

// otherFirewall is a table that is not ours.
type otherFirewall struct {
	conn  *nftables.Conn
	table *nftables.Table
}

// rules returns none for a chain that has gone, or that the library cannot decode.
func (f otherFirewall) rules(chain string) []*nftables.Rule {
	rules, _ := f.conn.GetRules(f.table, &nftables.Chain{Name: chain})
	return rules
}

// refusesTheRest reports whether a chain ends by rejecting or dropping every packet, as firewalld's does.
func (f otherFirewall) refusesTheRest(chain string, depth int) bool {
	const deepestJump = 16 // the kernel's limit
	rules := f.rules(chain)
	if len(rules) == 0 || depth > deepestJump {
		return false
	}
	for _, step := range rules[len(rules)-1].Exprs {
		switch step := step.(type) {
		case *expr.Counter, *expr.Log:
		case *expr.Reject:
			return true
		case *expr.Target: // from iptables
			return step.Name == "REJECT"
		case *expr.Verdict:
			if step.Chain != "" {
				return f.refusesTheRest(step.Chain, depth+1)
			}
			return step.Kind == expr.VerdictDrop
		default: // a condition
			return false
		}
	}
	return false
}

// namesOurLinks reports whether a chain, or one that it leads to, has a rule for all of our links
// that does not refuse them. Whoever wrote that has thought of sandboxes.
func (f otherFirewall) namesOurLinks(chain string) bool {
	chains := []string{chain}
	for i := 0; i < len(chains); i++ {
		for _, rule := range f.rules(chains[i]) {
			ours := false
			for _, step := range rule.Exprs {
				switch step := step.(type) {
				case *expr.Cmp:
					ours = ours || step.Op == expr.CmpOpEq && bytes.Equal(step.Data, []byte(linkPrefix))
				case *expr.Verdict:
					if ours && step.Kind != expr.VerdictDrop {
						return true
					}
					if step.Chain != "" && !slices.Contains(chains, step.Chain) {
						chains = append(chains, step.Chain)
					}
				}
			}
		}
	}
	return false
}

func acceptCommand(chain *nftables.Chain) string {
	if chain.Table.Name == "firewalld" { // it would undo a rule that was added behind its back
		return fmt.Sprintf("`firewall-cmd --permanent --zone=trusted --add-interface=%s+ && firewall-cmd --reload`",
			linkPrefix)
	}
	if chain.Name == "FORWARD" { // iptables owns it, as with Docker and ufw
		return fmt.Sprintf("`iptables -I FORWARD -i %[1]s+ -j ACCEPT; iptables -I FORWARD -o %[1]s+ -j ACCEPT`",
			linkPrefix)
	}
	family := "ip"
	if chain.Table.Family == nftables.TableFamilyINet {
		family = "inet"
	}
	rule := fmt.Sprintf("insert rule %s %s %s", family, chain.Table.Name, chain.Name)
	return fmt.Sprintf("`nft '%[1]s iifname \"%[2]s*\" accept; %[1]s oifname \"%[2]s*\" accept'`", rule, linkPrefix)
}
