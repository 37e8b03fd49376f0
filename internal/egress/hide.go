package egress

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// hider takes secrets out of what a server echoes, as error messages, CORS and debugging routes do.
type hider struct {
	swaps   []swap
	longest int // of the texts that are searched for
}

// swap is one spelling of a secret, and what is shown in its place.
type swap struct{ secret, shown []byte }

func newHider(secrets []Secret) *hider {
	h := &hider{}
	for _, secret := range secrets {
		for _, spelling := range spellingsOf(secret.value) {
			h.add(spelling, secret.Placeholder)
		}
	}
	return h
}

// spellingsOf returns a value as it is, in either case, and as it stands in a URL, in JSON and inside base64.
func spellingsOf(value string) []string {
	quoted, _ := json.Marshal(value) // a string always has an encoding
	inJSON := string(quoted[1 : len(quoted)-1])
	spellings := []string{
		value, strings.ToLower(value), strings.ToUpper(value),
		url.QueryEscape(value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
	}
	// Base64 spells a text in one of three ways, by how many bytes come before it.
	// The letters at each end also depend on its neighbours, so they are left out.
	const shortest = 8 // less than that would be found by chance
	for before := range 3 {
		encoded := base64.StdEncoding.EncodeToString(append(make([]byte, before), value...))
		first := (before*8 + 5) / 6
		end := (before + len(value)) * 8 / 6
		if end-first >= shortest {
			spellings = append(spellings, encoded[first:end])
		}
	}
	return spellings
}

// add keeps the longest first, so that a whole is swapped before any part of it.
func (h *hider) add(secret, shown string) {
	if secret == shown || slices.ContainsFunc(h.swaps, func(s swap) bool { return string(s.secret) == secret }) {
		return
	}
	h.swaps = append(h.swaps, swap{[]byte(secret), []byte(shown)})
	slices.SortStableFunc(h.swaps, func(a, b swap) int { return len(b.secret) - len(a.secret) })
	h.longest = len(h.swaps[0].secret)
}

// addBasic has the echo of a Basic credential come back as the one that the code had sent.
func (h *hider) addBasic(sent, asked string) {
	scheme, credential, _ := strings.Cut(sent, " ")
	if strings.EqualFold(scheme, "Basic") {
		h.add(credential, asked[len(scheme)+1:])
	}
}

// hide appends text to out, with the secrets swapped that begin before limit. It returns the rest of text.
func (h *hider) hide(out, text []byte, limit int) (hidden, rest []byte) {
	// Each search is kept until it is passed, so that many finds do not make the work quadratic.
	found := make([]int, len(h.swaps))
	for i := range found {
		found[i] = -1
	}
	done := 0
	for done < limit {
		next, chosen := limit, -1
		for i, swap := range h.swaps {
			if found[i] < done {
				found[i] = indexFrom(text, done, swap.secret)
			}
			if found[i] < next {
				next, chosen = found[i], i
			}
		}
		out = append(out, text[done:next]...)
		done = next
		if chosen >= 0 {
			out = append(out, h.swaps[chosen].shown...)
			done += len(h.swaps[chosen].secret)
		}
	}
	return out, text[done:]
}

// indexFrom returns the length of text if part is not in it.
func indexFrom(text []byte, from int, part []byte) int {
	if i := bytes.Index(text[from:], part); i >= 0 {
		return from + i
	}
	return len(text)
}

func (h *hider) hideInText(text string) string {
	hidden, _ := h.hide(nil, []byte(text), len(text))
	return string(hidden)
}

// hideInError is needed because the error about a malformed response quotes it.
func (h *hider) hideInError(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // a reader's end must stay itself, even if a secret is "F"
		return err
	}
	if hidden := h.hideInText(err.Error()); hidden != err.Error() {
		return errors.New(hidden)
	}
	return err
}

// askForSearchableBody leaves only the compression that hideInResponse can undo.
func askForSearchableBody(header http.Header) {
	accepted := "identity"
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") && header.Get("Range") == "" {
		accepted = "gzip"
	}
	header.Set("Accept-Encoding", accepted)
	header.Del("Sec-WebSocket-Extensions")
}

func (h *hider) hideInResponse(response *http.Response) error {
	response.Status = h.hideInText(response.Status)
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = h.hideInText(value)
		}
	}
	if upgraded, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = maskedStream{upgraded, h}
		return nil
	}
	if response.Body == http.NoBody || response.ContentLength == 0 || response.Request.Method == http.MethodHead {
		return nil
	}
	body := &hiddenBody{Closer: response.Body, source: response.Body, hider: h, response: response}
	switch encoding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ",")); encoding {
	case "gzip", "x-gzip":
		body.source = &gunzipper{compressed: response.Body}
	case "", "identity":
	default:
		return &BlockedError{response.Request.URL.Host, "its response has an encoding that may hide a bound secret"}
	}
	response.Body = body
	response.ContentLength = -1
	response.Header.Del("Content-Length")
	response.Header.Del("Content-Encoding")
	return nil
}

// gunzipper starts at the first read, so that the headers of a slow response are not held up.
type gunzipper struct {
	compressed io.Reader
	reader     *gzip.Reader
}

func (g *gunzipper) Read(into []byte) (n int, err error) {
	if g.reader == nil {
		g.reader, err = gzip.NewReader(g.compressed)
		if err != nil {
			return 0, err
		}
	}
	return g.reader.Read(into)
}

// hiddenBody streams a body without its secrets.
type hiddenBody struct {
	io.Closer
	source   io.Reader
	hider    *hider
	response *http.Response

	held, ready []byte
	err         error
}

func (b *hiddenBody) Read(into []byte) (int, error) {
	for len(b.ready) == 0 && b.err == nil && len(into) > 0 {
		n, err := b.source.Read(into)
		b.held = append(b.held, into[:n]...)
		b.err = b.hider.hideInError(err)
		limit := len(b.held)
		if !errors.Is(err, io.EOF) {
			limit = b.settled()
		}
		var rest []byte
		b.ready, rest = b.hider.hide(nil, b.held, limit)
		b.held = append(b.held[:0], rest...)
	}
	if b.err != nil {
		clear(b.response.Trailer)
	}
	if len(b.ready) == 0 {
		return 0, b.err
	}
	n := copy(into, b.ready)
	b.ready = b.ready[n:]
	return n, nil
}

// settled returns how much of what is held cannot be the start of a secret. A secret is one line, so events and
// lines pass at once. It does not look for a partial match, since the wait would tell that a guess was right.
func (b *hiddenBody) settled() int {
	return max(len(b.held)-b.hider.longest+1, bytes.LastIndexAny(b.held, "\r\n")+1, 0)
}

// maskedStream is an upgraded connection, whose frames must keep their length and cannot wait.
type maskedStream struct {
	io.ReadWriteCloser
	hider *hider
}

func (m maskedStream) Read(into []byte) (int, error) {
	n, err := m.ReadWriteCloser.Read(into)
	for _, swap := range m.hider.swaps {
		if bytes.Contains(into[:n], swap.secret) {
			copy(into, bytes.ReplaceAll(into[:n], swap.secret, bytes.Repeat([]byte("*"), len(swap.secret))))
		}
	}
	return n, err
}
