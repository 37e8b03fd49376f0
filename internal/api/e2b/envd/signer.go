package envd

import (
	"net/http"
	"net/url"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/lookup"
)

// Signer returns the id of the sandbox whose token signed a request for /files, even if the signature has expired.
func Signer(directory lookup.Directory, method string, query url.Values) (id string, found bool) {
	signed := signedCall{query: query, operation: "read"}
	if method == http.MethodPost {
		signed.operation = "write"
	}
	sb, found := directory.FindSigned(signed.isBy)
	return sb.ID, found
}
