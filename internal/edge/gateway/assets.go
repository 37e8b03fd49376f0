package gateway

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"mime"
	"net/http"
	"path"

	"github.com/valyala/fasthttp"
)

// serveAsset answers with one of the function's files. No isolate is woken.
func (v *version) serveAsset(ctx *fasthttp.RequestCtx, name string, content []byte) {
	known, ok := v.entityTags.Load(name)
	if !ok {
		digest := sha256.Sum256(content)
		known, _ = v.entityTags.LoadOrStore(name, fmt.Appendf(nil, `"%x"`, digest[:12]))
	}
	tag, request, header := known.([]byte), &ctx.Request.Header, &ctx.Response.Header
	header.SetBytesV("etag", tag)
	if bytes.Contains(request.Peek("if-none-match"), tag) {
		ctx.SetStatusCode(http.StatusNotModified)
		return
	}
	kind := mime.TypeByExtension(path.Ext(name))
	if kind == "" {
		kind = http.DetectContentType(content)
	}
	header.SetContentType(kind)
	header.Set("x-content-type-options", "nosniff")
	header.Set("accept-ranges", "bytes")
	if unchanged := request.Peek("if-range"); unchanged == nil || bytes.Equal(unchanged, tag) {
		// A range that makes no sense, or several, get the whole file, as RFC 9110 allows.
		if first, last, err := fasthttp.ParseByteRange(request.Peek("range"), len(content)); err == nil && first <= last {
			ctx.SetStatusCode(http.StatusPartialContent)
			header.SetContentRange(first, last, len(content))
			content = content[first : last+1]
		}
	}
	ctx.Response.SetBodyRaw(content)
}
