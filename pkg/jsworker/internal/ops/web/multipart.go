package web

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"mime/multipart"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const (
	maxFormParts = 10_000
	maxBoundary  = 256
)

type formPart struct {
	Disposition string `json:"disposition"`
	Type        string `json:"type"`
	Size        int64  `json:"size"`
}

func init() { register("form.split", splitMultipart) }

// splitMultipart returns each part's content, then the parts as JSON, then that JSON's size.
func splitMultipart(c *op.Call) (any, error) {
	body := c.Bytes(0)
	boundary := c.String(1)
	if boundary == "" || len(boundary) > maxBoundary {
		return nil, op.Errorf(
			"TypeError",
			"The Content-Type of a multipart body needs a boundary of 1 to %d characters",
			maxBoundary,
		)
	}
	// The reader takes a body that stops within a part's headers for a whole one.
	if !bytes.Contains(body, []byte("--"+boundary+"--")) {
		return nil, op.Errorf(
			"TypeError",
			"The multipart body is cut short, or its boundary is not the one in its Content-Type",
		)
	}
	// Parts hold any bytes, and x/text's decoders would replace those that are not UTF-8.
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	reader := multipart.NewReader(bytes.NewReader(body), boundary)
	out := bytes.NewBuffer(make([]byte, 0, len(body)+bytes.MinRead))
	parts := []formPart{}
	for {
		part, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a body that was cut short
			break
		}
		var size int64
		if err == nil {
			size, err = out.ReadFrom(part)
		}
		if err != nil {
			return nil, op.Errorf(
				"TypeError",
				"Part %d of the multipart body is malformed or cut short: %.200s",
				len(parts)+1,
				err,
			)
		}
		if len(parts) == maxFormParts {
			return nil, op.Errorf("TypeError", "The multipart body is over the limit of %d parts", maxFormParts)
		}
		parts = append(parts, formPart{part.Header.Get("Content-Disposition"), part.Header.Get("Content-Type"), size})
	}
	list, err := json.Marshal(parts)
	if err != nil {
		return nil, err
	}
	return binary.BigEndian.AppendUint32(append(out.Bytes(), list...), uint32(len(list))), nil
}
