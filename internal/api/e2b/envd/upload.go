package envd

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
)

const (
	metadataHeaderPrefix = "x-metadata-"
	maxMetadataBytes     = 4 << 10
	maxUploadedFiles     = 10_000
	// maxEpilogue is how much is read past the last part, so that the connection can be used again.
	maxEpilogue = 4 << 10
)

// uploaded describes a file that was written.
type uploaded struct {
	Name     string            `json:"name"`
	Path     string            `json:"path"`
	Type     string            `json:"type"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// uploader writes the files of one request.
type uploader struct {
	as       user
	asRoot   api.Files // for what makes no file, which is quicker so
	path     string    // of the query; if it is empty, each part names its own
	metadata map[string]string
	written  []uploaded
}

// upload streams a body, or each of its parts, into a file. A file whose upload is cut off stays as it was.
func (h *Handler) upload(w http.ResponseWriter, r *http.Request, as user) error {
	ctx := r.Context()
	metadata, err := metadataOf(r.Header)
	if err != nil {
		return err
	}
	sb := visitOf(ctx)
	if err := h.budgets.uploads.await(ctx, holderOf(sb.Sandbox)); err != nil {
		return err
	}
	defer h.budgets.uploads.giveBack(holderOf(sb.Sandbox), 1)
	defer interruptReadsAtEnd(ctx, w)()
	body, err := decodedBody(r)
	if err != nil {
		return err
	}
	u := &uploader{
		as:       as,
		asRoot:   h.service.Files(sb.Who, sb.Target, "0:0"),
		path:     r.URL.Query().Get("path"),
		metadata: metadata,
		written:  []uploaded{},
	}
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch mediaType {
	case "application/octet-stream":
		err = u.write(ctx, u.path, body)
	case "multipart/form-data":
		err = u.writeParts(ctx, multipart.NewReader(body, parameters["boundary"]))
	default:
		err = invalidf("cannot take %.80q; send application/octet-stream or multipart/form-data", mediaType)
	}
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, body, maxEpilogue)
	answerJSON(w, http.StatusOK, u.written)
	return nil
}

// interruptReadsAtEnd keeps a client that has stalled from holding the files of a sandbox that was killed.
func interruptReadsAtEnd(ctx context.Context, w http.ResponseWriter) (stop func()) {
	interrupted := make(chan struct{})
	stopWaiting := context.AfterFunc(ctx, func() {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
		close(interrupted)
	})
	return func() {
		if !stopWaiting() {
			<-interrupted
		}
	}
}

func metadataOf(header http.Header) (map[string]string, error) {
	metadata := map[string]string{}
	size := 0
	for name, values := range header {
		key, isMetadata := strings.CutPrefix(strings.ToLower(name), metadataHeaderPrefix)
		if isMetadata && key != "" {
			metadata[key] = values[0]
			size += len(metadataPrefix) + len(key) + len(values[0])
		}
	}
	if size > maxMetadataBytes {
		return nil, invalidf("the metadata is over the limit of %d bytes", maxMetadataBytes)
	}
	return metadata, nil
}

func decodedBody(r *http.Request) (io.Reader, error) {
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return r.Body, nil
	case "gzip":
		body, err := gzip.NewReader(r.Body)
		if err != nil {
			return nil, invalidf("the body is not gzip: %v", err)
		}
		return body, nil
	default:
		return nil, invalidf("cannot decode %.80q; send the body as it is, or as gzip", encoding)
	}
}

func (u *uploader) writeParts(ctx context.Context, parts *multipart.Reader) error {
	for range maxUploadedFiles + 1 {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one means that the body was cut off
			return nil
		}
		if err != nil {
			return invalidf("cannot read the body's parts: %v", err)
		}
		if part.FormName() != "file" {
			continue
		}
		name := u.path
		if name == "" {
			// Part.FileName would keep only the last element.
			_, parameters, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
			name = parameters["filename"]
		} else if len(u.written) > 0 {
			return invalidf("a request with a path takes one file; leave it out, and name each file in its part")
		}
		if err := u.write(ctx, name, part); err != nil {
			return err
		}
	}
	return invalidf("a request takes at most %d files; send the rest in another", maxUploadedFiles)
}

func (u *uploader) write(ctx context.Context, name string, content io.Reader) error {
	if name == "" {
		return invalidf("the file has no name; give one as the query's path")
	}
	name = u.as.resolve(name)
	if err := visitOf(ctx).memory.add(2*len(name) + sizeOf(u.metadata)); err != nil { // for the answer
		return err
	}
	if err := u.as.files.Write(ctx, name, clientReader{content}); err != nil {
		return err
	}
	if err := u.asRoot.SetXattrs(ctx, name, metadataPrefix, u.metadata); err != nil {
		return err
	}
	u.written = append(u.written, uploaded{Name: path.Base(name), Path: name, Type: "file", Metadata: u.metadata})
	return nil
}

func sizeOf(metadata map[string]string) (size int) {
	for key, value := range metadata {
		size += len(key) + len(value)
	}
	return size
}

// clientReader marks a failure to read as the client's, and not the file's.
type clientReader struct{ from io.Reader }

func (r clientReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = invalidf("cannot read the body: %v", err)
	}
	return n, err
}
