package relay

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"golang.org/x/net/dns/dnsmessage"
)

// What reaches a server is the start of what the client sent, and Go's server finds no unlisted host in it.
func FuzzForwardRequests(f *testing.F) {
	for _, seed := range []string{
		listedGet + unlistedGet, chunkedPost + "X-Sum: 1\r\n\r\n" + unlistedGet, upgrade + "\x81\x00\n" + unlistedGet,
		"PUT http://one.test/ HTTP/1.0\r\nContent-Length: 2\r\n\r\nab" + unlistedGet,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		eachSplit(text, func(sent string, err error) {
			if !strings.HasPrefix(text, sent) || err == nil && sent != text {
				t.Fatalf("%q was sent as %q, %v", text, sent, err)
			}
			server := bufio.NewReader(strings.NewReader(sent))
			for {
				request, err := http.ReadRequest(server)
				if err != nil || request.ProtoMajor != 1 || request.Method == http.MethodConnect {
					return
				}
				if !allowsOne(hostOf(request)) {
					t.Fatalf("%q reached the host %q", text, request.Host)
				}
				if _, err := io.Copy(io.Discard, request.Body); err != nil {
					return
				}
			}
		})
	})
}

// scripted is a connection to a peer that has said all that it will.
type scripted struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func (s *scripted) Read(into []byte) (int, error) { return s.says.Read(into) }

func (s *scripted) Write(data []byte) (int, error) { return s.heard.Write(data) }

func (*scripted) SetReadDeadline(time.Time) error { return nil }

// An opening keeps each byte that it read, answers nothing, and names the same host wherever it is cut.
func FuzzOpening(f *testing.F) {
	server := &scripted{says: strings.NewReader("")}
	config := &tls.Config{ServerName: "One.test", CurvePreferences: []tls.CurveID{tls.X25519}}
	_ = tls.Client(server, config).Handshake() // it ends for want of an answer
	f.Add(server.heard.Bytes(), uint16(1))
	f.Add([]byte(listedGet), uint16(9))
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		read := func(at int) (opening, error) {
			client := &scripted{says: io.MultiReader(bytes.NewReader(data[:at]), bytes.NewReader(data[at:]))}
			found, err := readOpening(client, httpsPort)
			rest, _ := io.ReadAll(client)
			if !bytes.Equal(append(found.bytes, rest...), data) || client.heard.Len() > 0 {
				t.Fatalf("%q was kept as %q, and answered with %q", data, found.bytes, &client.heard)
			}
			return found, err
		}
		whole, wholeErr := read(0)
		parts, partsErr := read(min(int(cut), len(data)))
		isAlike := whole.host == parts.host && whole.isTLS == parts.isTLS && (wholeErr == nil) == (partsErr == nil)
		if !isAlike && len(data) < maxOpeningBytes {
			t.Errorf("%q names %q, %v, and in parts %q, %v", data, whole.host, wholeErr, parts.host, partsErr)
		}
	})
}

// askedNames is a resolver that notes each name, and finds it at a public address.
type askedNames []string

func (a *askedNames) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	*a = append(*a, host)
	return []netip.Addr{netip.MustParseAddr("8.8.4.4")}, nil
}

// Under an allowlist, only a listed name is looked up, and a reply fits its question and holds only a stand-in.
func FuzzAnswer(f *testing.F) {
	for _, name := range []string{"One.test.", "a.b.many.test.", "two.test."} {
		question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA}
		query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
		f.Add(query)
	}
	list, _ := egress.ParseAllowlist([]string{"one.test", "*.many.test"})
	policy := egress.Policy{Allow: list}
	var asked askedNames
	guard := egress.New(egress.Config{Resolver: &asked}).For(policy)
	f.Fuzz(func(t *testing.T, query []byte) {
		asked = nil
		r := &relay{}
		r.rules.Store(&rules{policy: policy, guard: guard}) // it has no name server to send to
		packed := r.answer("udp", query)
		for _, name := range asked {
			if name = egress.CanonicalName(name); name != "one.test" && !strings.HasSuffix(name, ".many.test") {
				t.Fatalf("%q had %q looked up", query, name)
			}
		}
		if packed == nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(packed); err != nil || len(packed) > plainUDPBytes || reply.ID != headerOf(query).ID {
			t.Fatalf("%q got %q, %v", query, packed, err)
		}
		for _, answer := range reply.Answers {
			address := netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A)
			name := egress.CanonicalName(reply.Questions[0].Name.String())
			if !relayproto.StandIns().Contains(address) || r.standIns.hostAt(address) != name {
				t.Errorf("%q got %s, which stands for %q", name, address, r.standIns.hostAt(address))
			}
		}
	})
}
