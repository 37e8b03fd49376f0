package relay

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	serverTimeout = 3 * time.Second
	maxUDPBytes   = 4096
	headerBytes   = 12
)

// nameServers are the sandbox's own. Go's resolver will not do: it reads files, and cannot pass a query on.
type nameServers []netip.Addr

// LookupNetIP makes them an egress.Resolver. It finds only IPv4 addresses, as a sandbox reaches no others.
func (servers nameServers) LookupNetIP(ctx context.Context, _, host string) (addresses []netip.Addr, err error) {
	reply, err := servers.ask(ctx, host, dnsmessage.TypeA)
	if err != nil {
		return nil, &net.DNSError{Err: err.Error(), Name: host}
	}
	for _, answer := range reply.Answers {
		if record, ok := answer.Body.(*dnsmessage.AResource); ok {
			addresses = append(addresses, netip.AddrFrom4(record.A))
		}
	}
	return addresses, nil
}

// ask makes a query of its own about a name.
func (servers nameServers) ask(ctx context.Context, host string, kind dnsmessage.Type) (*dnsmessage.Message, error) {
	name, err := dnsmessage.NewName(host + ".")
	if err != nil {
		return nil, err
	}
	message := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: uint16(rand.Uint32()), RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: name, Type: kind, Class: dnsmessage.ClassINET}},
	}
	query, err := message.Pack()
	if err != nil {
		return nil, err
	}
	reply, err := servers.forward(ctx, "udp", query)
	if err == nil && headerOf(reply).Truncated {
		reply, err = servers.forward(ctx, "tcp", query)
	}
	if err != nil {
		return nil, err
	}
	return message, message.Unpack(reply)
}

// forward returns the first reply that says whether the name exists. It tries each server twice.
func (servers nameServers) forward(ctx context.Context, network string, query []byte) ([]byte, error) {
	for _, server := range slices.Concat(servers, servers) {
		reply, err := exchange(ctx, network, server, query)
		code := headerOf(reply).RCode
		if err == nil && (code == dnsmessage.RCodeSuccess || code == dnsmessage.RCodeNameError) {
			return reply, nil
		}
	}
	return nil, errors.New("no name server gave an answer")
}

func headerOf(message []byte) dnsmessage.Header {
	header, _ := new(dnsmessage.Parser).Start(message) // exchange has refused one that is too short
	return header
}

func exchange(ctx context.Context, network string, server netip.Addr, query []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, network, netip.AddrPortFrom(server, dnsPort).String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if network == "tcp" {
		if err := writeFramed(conn, query); err != nil {
			return nil, err
		}
		return readFramed(conn)
	}
	if _, err := conn.Write(query); err != nil {
		return nil, err
	}
	reply := make([]byte, maxUDPBytes)
	for {
		n, err := conn.Read(reply)
		if err != nil {
			return nil, err
		}
		if hasItsID := bytes.Equal(reply[:2], query[:2]); n >= headerBytes && hasItsID {
			return reply[:n], nil
		}
	}
}

// readFramed reads a message over TCP, where its length comes first.
func readFramed(conn io.Reader) ([]byte, error) {
	var size uint16
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size < headerBytes {
		return nil, io.ErrUnexpectedEOF
	}
	message := make([]byte, size)
	_, err := io.ReadFull(conn, message)
	return message, err
}

func writeFramed(conn io.Writer, message []byte) error {
	_, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...))
	return err
}
