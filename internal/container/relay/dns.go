package relay

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"golang.org/x/net/dns/dnsmessage"
)

const (
	dnsPort = 53
	// maxQuestions bounds those over UDP that wait for an answer. More wait in the socket's queue.
	maxQuestions = 128
	// standInSeconds is short, since an update can move a name to another block.
	standInSeconds = 5
	// plainUDPBytes is the most that a reply may have if the question does not say otherwise.
	plainUDPBytes = 512
)

func (r *relay) serveDNSOverUDP(conn net.PacketConn) {
	waiting := make(slots, maxQuestions)
	buffer := make([]byte, maxUDPBytes)
	for {
		n, from, err := conn.ReadFrom(buffer)
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		query := slices.Clone(buffer[:n])
		waiting <- struct{}{}
		go func() {
			defer waiting.giveBack()
			if reply := r.answer("udp", query); reply != nil {
				_, _ = conn.WriteTo(reply, from)
			}
		}()
	}
}

func (r *relay) serveDNSOverTCP(conn net.Conn) {
	for {
		_ = conn.SetDeadline(time.Now().Add(2 * lookUpTimeout))
		query, err := readFramed(conn)
		if err != nil {
			return
		}
		reply := r.answer("tcp", query)
		if reply == nil || writeFramed(conn, reply) != nil {
			return
		}
	}
}

// answer returns nil for what is not a question. Under an allowlist, no byte of the query leaves but a listed name.
func (r *relay) answer(network string, query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookUpTimeout)
	defer cancel()
	rules := r.rules.Load()
	name := egress.CanonicalName(question.Name.String())
	reply := dnsmessage.Message{Questions: []dnsmessage.Question{question}}
	reply.Header = dnsmessage.Header{
		ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}
	switch {
	case rules.policy.Allow == nil && !rules.binds(name, 0):
		if forwarded, err := rules.servers.forward(ctx, network, query); err == nil {
			return forwarded
		}
		reply.RCode = dnsmessage.RCodeServerFailure
	case !egress.IsHostName(name) || !rules.policy.Lists(name, 0):
		r.blocked.Add(1)
		reply.RCode = dnsmessage.RCodeNameError
	default:
		reply.RCode, reply.Answers = r.lookUp(ctx, rules, name, question)
	}
	packed, err := reply.Pack()
	if err == nil && network == "udp" && len(packed) > plainUDPBytes {
		reply.Truncated = true
		reply.Answers = nil
		packed, _ = reply.Pack()
	}
	return packed
}

// lookUp answers a question about a name that is listed or bound.
func (r *relay) lookUp(
	ctx context.Context, rules *rules, name string, question dnsmessage.Question,
) (dnsmessage.RCode, []dnsmessage.Resource) {
	switch question.Type {
	case dnsmessage.TypeA:
	case dnsmessage.TypeSRV, dnsmessage.TypeTXT, dnsmessage.TypeMX:
		found, err := rules.servers.ask(ctx, name, question.Type)
		if err != nil {
			return dnsmessage.RCodeServerFailure, nil
		}
		return found.RCode, found.Answers
	default:
		return dnsmessage.RCodeSuccess, nil // it has no record of that kind
	}
	_, err := rules.guard.LookupNetIP(ctx, "ip4", name)
	if _, isBlocked := errors.AsType[*egress.BlockedError](err); isBlocked {
		r.blocked.Add(1)
		return dnsmessage.RCodeNameError, nil
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return dnsmessage.RCodeNameError, nil
	}
	if err != nil {
		return dnsmessage.RCodeServerFailure, nil
	}
	return dnsmessage.RCodeSuccess, []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: standInSeconds},
		Body:   &dnsmessage.AResource{A: r.standIns.of(name, rules.policy).As4()},
	}}
}
