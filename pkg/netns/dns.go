package netns

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// dns is the part of a resolv.conf that holds in another namespace.
type dns struct {
	servers  []netip.Addr
	settings []string // the search, domain and options lines
}

// ResolvConf returns the /etc/resolv.conf for a guest. A name server on the
// host's loopback is out of a guest's reach, so those behind it are listed.
func ResolvConf() ([]byte, error) {
	found, err := hostDNS()
	if err != nil {
		return nil, err
	}
	return found.format(), nil
}

func hostDNS() (dns, error) {
	return findDNS(os.Getenv(DNSVariable),
		"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf",
		"/run/NetworkManager/no-stub-resolv.conf", "/run/dnsmasq/resolv.conf")
}

// findDNS takes the chosen servers, or else those of the first file that lists one within reach.
func findDNS(chosen string, files ...string) (found dns, err error) {
	for _, text := range strings.Fields(strings.ReplaceAll(chosen, ",", " ")) {
		server, err := netip.ParseAddr(text)
		if err != nil || !reachable(server) {
			return dns{}, fmt.Errorf("%s holds %q; list IPv4 addresses outside the loopback, with commas",
				DNSVariable, text)
		}
		found.servers = append(found.servers, server)
	}
	for _, file := range files {
		if len(found.servers) > 0 {
			break
		}
		text, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return dns{}, fmt.Errorf("find the host's name servers: %w; or list some in %s", err, DNSVariable)
		}
		found = parseDNS(string(text))
	}
	return found, nil
}

func parseDNS(text string) (found dns) {
	text, _ = unicode.UTF8BOM.NewDecoder().String(text) // it replaces what is invalid, and never fails
	for line := range strings.Lines(text) {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		switch fields[0] {
		case "nameserver":
			server, err := netip.ParseAddr(fields[1])
			if err == nil && reachable(server) {
				found.servers = append(found.servers, server)
			}
		case "search", "domain", "options":
			found.settings = append(found.settings, strings.Join(fields, " "))
		}
	}
	return found
}

func reachable(server netip.Addr) bool {
	return server.Is4() && !server.IsLoopback() && !server.IsUnspecified()
}

func (d dns) format() (text []byte) {
	if len(d.servers) == 0 {
		text = fmt.Appendf(text, "# The host has no name server that a sandbox can reach. Set %s there.\n", DNSVariable)
	}
	for _, server := range d.servers {
		text = fmt.Appendf(text, "nameserver %s\n", server)
	}
	for _, setting := range d.settings {
		text = fmt.Appendln(text, setting)
	}
	return text
}
