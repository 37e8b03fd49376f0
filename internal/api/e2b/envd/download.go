package envd

import (
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
)

// download sends a file, or a range of it. It is as long as the file was when it was opened.
func (h *Handler) download(w http.ResponseWriter, r *http.Request, as user) error {
	sb := visitOf(r.Context())
	name := as.resolve(r.URL.Query().Get("path"))
	file, err := h.service.OpenFile(r.Context(), sb.Who, sb.Target, name)
	if err != nil {
		return err
	}
	defer file.Close()
	// An open file would keep the disk of a sandbox that was killed.
	defer context.AfterFunc(r.Context(), func() { file.Close() })()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	content := io.NewSectionReader(file, 0, info.Size())

	header := w.Header()
	header.Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(name)), "application/octet-stream"))
	header.Set("Content-Disposition", mime.FormatMediaType("inline", map[string]string{"filename": path.Base(name)}))
	// The sandbox wrote it, so a browser must not run it as a page of this server.
	header.Set("Content-Security-Policy", "sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-cache")
	header.Set("Vary", "Accept-Encoding")
	compresses := info.Size() > 0 && isForWholeFile(r) && acceptsGzip(r)
	if !compresses || h.budgets.compressors.take(holderOf(sb.Sandbox), 1) != nil {
		http.ServeContent(w, r, "", info.ModTime(), content)
		return nil
	}
	defer h.budgets.compressors.giveBack(holderOf(sb.Sandbox), 1)
	header.Set("Content-Encoding", "gzip")
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // it fails only for a wrong level
	if _, err := io.CopyN(compressor, content, info.Size()); err != nil {
		panic(http.ErrAbortHandler) // the client must not take a part for the whole
	}
	_ = compressor.Close() // it fails only if the client has left
	return nil
}

func isForWholeFile(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Range") == "" && r.Header.Get("If-Modified-Since") == ""
}

func acceptsGzip(r *http.Request) bool {
	for offer := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		coding, parameters, _ := mime.ParseMediaType(offer)
		if coding == "gzip" {
			weight, _ := strconv.ParseFloat(cmp.Or(parameters["q"], "1"), 64)
			return weight > 0
		}
	}
	return false
}
