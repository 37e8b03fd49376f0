package mcpserver

import (
	"bytes"
	"fmt"
	"image"
	_ "image/gif" // for image.DecodeConfig
	_ "image/jpeg"
	_ "image/png"
	"io"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Models refuse an image past these limits, and with it the rest of the conversation.
const (
	maxImageBytes  = 5 << 20 / 4 * 3 // 5 MiB in base64
	maxImagePixels = 8000            // each way
)

const webp = "image/webp"

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", webp}

// imageContent returns what a model is shown of a file, or nil if the file's start is not that of an image.
func imageContent(file io.ReaderAt, start []byte) ([]mcp.Content, error) {
	mimeType := http.DetectContentType(start)
	if !slices.Contains(imageTypes, mimeType) {
		return nil, nil
	}
	data, err := io.ReadAll(io.NewSectionReader(file, 0, maxImageBytes+1))
	if err != nil {
		return nil, err
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil && mimeType != webp { // the standard library does not know that one
		return nil, nil
	}
	if len(data) > maxImageBytes || max(size.Width, size.Height) > maxImagePixels {
		const problem = "This image is too large to show. Scale it down to at most %d bytes and %d pixels each way."
		return []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(problem, maxImageBytes, maxImagePixels)}}, nil
	}
	return []mcp.Content{&mcp.ImageContent{Data: data, MIMEType: mimeType}}, nil
}
