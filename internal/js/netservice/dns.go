package netservice

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

const maxHostName = 254 // with a final dot

var errLongHostName = &jshost.Failure{
	Code:    "EINVAL",
	Message: fmt.Sprintf("a host name is limited to %d bytes", maxHostName),
}

// dnsQuestion opens a call. The one message back is a JSON array, in the shapes of node:dns.
type dnsQuestion struct {
	Type string `json:"type"` // of record, or "IP" for both kinds of address
	Name string `json:"name"`
}

// recordResolver is the part of a *net.Resolver that finds other records than addresses.
type recordResolver interface {
	LookupAddr(ctx context.Context, address string) ([]string, error)
	LookupCNAME(ctx context.Context, name string) (string, error)
	LookupMX(ctx context.Context, name string) ([]*net.MX, error)
	LookupNS(ctx context.Context, name string) ([]*net.NS, error)
	LookupSRV(ctx context.Context, service, protocol, name string) (string, []*net.SRV, error)
	LookupTXT(ctx context.Context, name string) ([]string, error)
}

var addressNetworks = map[string]string{"IP": "ip", "A": "ip4", "AAAA": "ip6"}

// dnsService answers node:dns. It tells nothing of an address that the guard would refuse.
func dnsService(guard *egress.Guard) jshost.Service {
	return func(ctx context.Context, call *jshost.Call) error {
		var asked dnsQuestion
		if err := json.Unmarshal(call.Header, &asked); err != nil {
			return err
		}
		if len(asked.Name) > maxHostName {
			return errLongHostName
		}
		if err := countCall(guard, call, "dns", asked.Name); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, guard.Config().DNSTimeout)
		defer cancel()
		answers, err := asked.answer(ctx, guard)
		lookup, ok := errors.AsType[*net.DNSError](err)
		if ok && !lookup.IsNotFound {
			err = &net.DNSError{
				Err:  "the resolver gave no answer",
				Name: asked.Name,
			} // its own text has the resolver's address
		} else if ok {
			err = &net.DNSError{Err: "no such host", Name: asked.Name, IsNotFound: true}
		}
		if err != nil {
			return networkFailure("the DNS query", asked.Name, err)
		}
		if len(answers) == 0 {
			return &jshost.Failure{Code: "ENODATA", Message: fmt.Sprintf("%s has no %s record", asked.Name, asked.Type)}
		}
		encoded, err := json.Marshal(answers[:min(len(answers), guard.Config().DNSMaxAnswers)])
		if err != nil {
			return err
		}
		return call.Send(encoded)
	}
}

func (q dnsQuestion) answer(ctx context.Context, guard *egress.Guard) ([]any, error) {
	if network, ok := addressNetworks[q.Type]; ok {
		addresses, err := guard.LookupNetIP(ctx, network, q.Name)
		return each(addresses, func(address netip.Addr) any { return address }), err
	}
	if err := guard.CheckName(q.Name); err != nil {
		return nil, err
	}
	resolver, ok := guard.Resolver().(recordResolver)
	if !ok {
		return nil, errors.New("the resolver finds only addresses")
	}
	switch q.Type {
	case "PTR":
		if _, err := netip.ParseAddr(q.Name); err != nil {
			return nil, syscall.EINVAL
		}
		if _, err := guard.LookupNetIP(ctx, "ip", q.Name); err != nil {
			return nil, err
		}
		names, err := resolver.LookupAddr(ctx, q.Name)
		return each(names, func(name string) any { return undotted(name) }), err
	case "CNAME":
		name, err := resolver.LookupCNAME(ctx, q.Name)
		if strings.EqualFold(undotted(name), undotted(q.Name)) {
			return nil, err
		}
		return []any{undotted(name)}, err
	case "MX":
		records, err := resolver.LookupMX(ctx, q.Name)
		return each(
			records,
			func(mx *net.MX) any { return map[string]any{"exchange": undotted(mx.Host), "priority": mx.Pref} },
		), err
	case "NS":
		records, err := resolver.LookupNS(ctx, q.Name)
		return each(records, func(ns *net.NS) any { return undotted(ns.Host) }), err
	case "SRV":
		_, records, err := resolver.LookupSRV(ctx, "", "", q.Name)
		return each(records, func(srv *net.SRV) any {
			return map[string]any{
				"name":     undotted(srv.Target),
				"port":     srv.Port,
				"priority": srv.Priority,
				"weight":   srv.Weight,
			}
		}), err
	case "TXT":
		records, err := resolver.LookupTXT(ctx, q.Name)
		return each(records, func(text string) any { return []string{text} }), err
	}
	return nil, fmt.Errorf("%.20q is not a type of record", q.Type)
}

func undotted(name string) string { return strings.TrimSuffix(name, ".") }

func each[Record any](records []Record, convert func(Record) any) []any {
	answers := make([]any, len(records))
	for i, record := range records {
		answers[i] = convert(record)
	}
	return answers
}
