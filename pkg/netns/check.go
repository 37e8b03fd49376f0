package netns

import (
	"fmt"
	"os"

	"github.com/google/nftables"
)

// Check changes nothing, and returns what would keep a guest from the outside, each with its remedy.
func Check() (problems []error) {
	if found, err := hostDNS(); err != nil {
		problems = append(problems, err)
	} else if len(found.servers) == 0 {
		problems = append(problems, fmt.Errorf("the host has no IPv4 name server outside its loopback, so sandboxes cannot look up names; list one in %s", DNSVariable))
	}
	if os.Geteuid() != 0 {
		if _, err := findSlirp(); err != nil {
			problems = append(problems, err)
		}
		return problems
	}
	chains, err := new(nftables.Conn).ListChains()
	if err != nil {
		return append(problems, explain(fmt.Errorf("read nftables: %w", err)))
	}
	for _, chain := range chains {
		if dropsForwarded(chain) {
			problems = append(problems, fmt.Errorf("chain %s of firewall table %s drops forwarded packets by default; unless it has rules for the links %s*, add them: %s",
				chain.Name, chain.Table.Name, linkPrefix, acceptCommand(chain)))
		}
	}
	return problems
}

func dropsForwarded(chain *nftables.Chain) bool {
	family := chain.Table.Family
	return (family == nftables.TableFamilyIPv4 || family == nftables.TableFamilyINet) &&
		chain.Hooknum != nil && *chain.Hooknum == *nftables.ChainHookForward &&
		chain.Policy != nil && *chain.Policy == nftables.ChainPolicyDrop
}

func acceptCommand(chain *nftables.Chain) string {
	if chain.Name == "FORWARD" { // iptables owns it, as with Docker and ufw
		return fmt.Sprintf("`iptables -I FORWARD -i %[1]s+ -j ACCEPT; iptables -I FORWARD -o %[1]s+ -j ACCEPT`", linkPrefix)
	}
	family := "ip"
	if chain.Table.Family == nftables.TableFamilyINet {
		family = "inet"
	}
	rule := fmt.Sprintf("insert rule %s %s %s", family, chain.Table.Name, chain.Name)
	return fmt.Sprintf("`nft '%[1]s iifname \"%[2]s*\" accept; %[1]s oifname \"%[2]s*\" accept'`", rule, linkPrefix)
}
