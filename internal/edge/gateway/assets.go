package gateway

import (
	"bytes"
	"mime"
	"net/http"
	"path"

	"github.com/valyala/fasthttp"
)

// serveAsset answers with one of the function's files. No isolate is woken.
func (x *exchange) serveAsset(name string) {
	content, tag := x.version.Asset(name)
	request := &x.ctx.Request.Header
	header := &x.ctx.Response.Header
	header.SetBytesV("etag", tag)
	if bytes.Contains(request.Peek("if-none-match"), tag) {
		x.ctx.SetStatusCode(http.StatusNotModified)
		return
	}
	kind := mime.TypeByExtension(path.Ext(name))
	if kind == "" {
		kind = http.DetectContentType(content)
	}
	header.SetContentType(kind)
	header.Set("x-content-type-options", "nosniff")
	header.Set("accept-ranges", "bytes")
	unchanged := request.Peek("if-range")
	if unchanged == nil || bytes.Equal(unchanged, tag) {
		// A range that makes no sense, or several, get the whole file, as RFC 9110 allows.
		first, last, err := fasthttp.ParseByteRange(request.Peek("range"), len(content))
		if err == nil && first <= last {
			x.ctx.SetStatusCode(http.StatusPartialContent)
			header.SetContentRange(first, last, len(content))
			content = content[first : last+1]
		}
	}
	x.ctx.Response.SetBodyRaw(content)
}
