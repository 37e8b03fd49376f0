package envd

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/lookup"
)

// maxSignedBytes bounds what is hashed with every sandbox's token for a client that has yet to prove anything.
const maxSignedBytes = 8 << 10

var errSignature = failf(connect.CodeUnauthenticated, "invalid signature")

// routeFiles serves /files to a request that has the access token or a signature.
func (h *Handler) routeFiles(w http.ResponseWriter, r *http.Request, to address) error {
	// A signed URL is for handing to a browser. No cookie opens anything here, so any page may use one.
	w.Header().Set("Access-Control-Allow-Origin", "*")
	operation, serve := "read", h.download
	switch r.Method {
	case http.MethodGet, http.MethodHead:
	case http.MethodPost:
		operation, serve = "write", h.upload
	case http.MethodOptions:
		w.Header().Set("Access-Control-Allow-Headers", "*")
		w.WriteHeader(http.StatusNoContent)
		return nil
	default:
		w.Header().Set("Allow", "GET, HEAD, POST, OPTIONS")
		return failf(connect.CodeUnimplemented, "/files takes GET and POST")
	}
	sb, err := h.admitToFiles(r, to.id, operation)
	if err != nil {
		return err
	}
	return h.enter(r, sb, h.budgets.calls, func(r *http.Request) error {
		as, err := h.lookUpUser(r.Context(), r.URL.Query().Get("username"))
		if err != nil {
			return err
		}
		return serve(w, r, as)
	})
}

// admitToFiles returns the sandbox that a request may read or write. With no id, the signature picks it.
func (h *Handler) admitToFiles(r *http.Request, id, operation string) (lookup.Sandbox, error) {
	query := r.URL.Query()
	signed := signedCall{query: query, operation: operation}
	if id == "" {
		sb, found := h.directory.FindSigned(signed.isBy)
		return sb, signed.verdict(found)
	}
	sb, found := h.directory.Find(id)
	switch {
	case !found:
		return sb, lookup.ErrNotFound
	case isAmong(r.Header.Get(accessTokenHeader), sb.AccessTokens):
		return sb, nil
	case !query.Has("signature"):
		return sb, errAccessToken
	}
	return sb, signed.verdict(slices.ContainsFunc(sb.AccessTokens, signed.isBy))
}

// signedCall is a read or a write whose query holds a signature.
type signedCall struct {
	query     url.Values
	operation string
}

func (c signedCall) isBy(accessToken string) bool {
	path, username := c.query.Get("path"), c.query.Get("username")
	expiration := c.query.Get("signature_expiration")
	isAmbiguous := strings.Contains(username, ":") // its text could be read as another path and operation
	if accessToken == "" || isAmbiguous || len(path)+len(username)+len(expiration) > maxSignedBytes {
		return false
	}
	parts := []string{path, c.operation, username, accessToken}
	if expiration != "" {
		parts = append(parts, expiration)
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, ":")))
	return sameToken(c.query.Get("signature"), "v1_"+base64.RawStdEncoding.EncodeToString(sum[:]))
}

// verdict returns why the call is refused, if it is.
func (c signedCall) verdict(isGenuine bool) error {
	if !isGenuine {
		return errSignature
	}
	expiration := c.query.Get("signature_expiration")
	if expiration == "" {
		return nil
	}
	// Without this, the hash could be extended into the signature of a longer text.
	seconds, err := strconv.ParseInt(expiration, 10, 64)
	if err != nil {
		return errSignature
	}
	if seconds < time.Now().Unix() {
		return failf(connect.CodeUnauthenticated, "signature is already expired")
	}
	return nil
}
