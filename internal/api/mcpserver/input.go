package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const (
	maxMessageBytes = 64 << 20
	byteOrderMark   = "\ufeff"
)

var errLineTooLong = fmt.Errorf("the message is over the limit of %v; send it in parts", units.Bytes(maxMessageBytes))

// stdioTransport connects the MCP library to standard input and output, with a lineFilter before it.
func stdioTransport() mcp.Transport {
	filtered, accepted := io.Pipe()
	// The filter and the library each write a whole line at once, and a file keeps such writes apart.
	filter := &lineFilter{accepted: accepted, replies: os.Stdout, batched: map[jsonrpc.ID]bool{}}
	go func() { accepted.CloseWithError(filter.run(os.Stdin)) }()
	return &mcp.IOTransport{Reader: filtered, Writer: keptOpen{os.Stdout}, MaxLineLength: -1}
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// lineFilter answers the lines that are not JSON-RPC, and passes on the rest.
// The library would end the session at the first of them, and a throwaway sandbox with it.
type lineFilter struct {
	accepted, replies io.Writer
	protocols         []string            // those that the client has asked for
	batched           map[jsonrpc.ID]bool // the ids of the calls that came in batches
}

// run returns io.EOF at the end of the input.
func (f *lineFilter) run(input io.Reader) error {
	lines := bufio.NewReaderSize(input, 64<<10)
	for {
		line, err := readLine(lines)
		if errors.Is(err, errLineTooLong) {
			err = f.refuse(nil, jsonrpc.CodeInvalidRequest, err)
		} else if err == nil {
			err = f.handle(line)
		}
		if err != nil {
			return err
		}
	}
}

// readLine reads a line to its end, and keeps none of one that is too long.
func readLine(lines *bufio.Reader) ([]byte, error) {
	var line []byte
	size := 0
	for {
		part, err := lines.ReadSlice('\n')
		size += len(part)
		if size <= maxMessageBytes {
			line = append(line, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case size > maxMessageBytes:
			return nil, errLineTooLong
		case size > 0:
			return line, nil // the last one needs no newline
		default:
			return nil, err
		}
	}
}

func (f *lineFilter) handle(line []byte) error {
	// Any line may start with the mark. A decoder of x/text drops only a stream's first, or copies each line.
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark)))
	if len(line) == 0 {
		return nil
	}
	if !json.Valid(line) {
		return f.refuse(nil, jsonrpc.CodeParseError, errors.New("the line is not JSON; send one message a line"))
	}
	check := f.checkMessage
	if line[0] == '[' {
		check = f.checkBatch
	}
	if err := check(line); err != nil {
		return f.refuse(idIn(line), jsonrpc.CodeInvalidRequest, err)
	}
	_, err := f.accepted.Write(append(line, '\n'))
	return err
}

func (f *lineFilter) checkMessage(line []byte) error {
	message, err := jsonrpc.DecodeMessage(line)
	request, isRequest := message.(*jsonrpc.Request)
	if isRequest && request.Method == "initialize" {
		var params struct{ ProtocolVersion string }
		_ = json.Unmarshal(request.Params, &params) // the library answers wrong parameters
		f.protocols = append(f.protocols, params.ProtocolVersion)
	}
	return err
}

// takesBatches reports whether the session is of a protocol from before batches were withdrawn.
func (f *lineFilter) takesBatches() bool {
	return len(f.protocols) == 1 && (f.protocols[0] == "2024-11-05" || f.protocols[0] == "2025-03-26")
}

func (f *lineFilter) checkBatch(line []byte) error {
	var members []json.RawMessage
	if err := json.Unmarshal(line, &members); err != nil {
		return err
	}
	if len(members) == 0 || !f.takesBatches() {
		return errors.New("the batch is empty, or this protocol has no batches; send one message a line")
	}
	for _, member := range members {
		message, err := jsonrpc.DecodeMessage(member)
		if err != nil {
			return err
		}
		request, isRequest := message.(*jsonrpc.Request)
		if !isRequest || !request.IsCall() {
			continue
		}
		if f.batched[request.ID] {
			return fmt.Errorf("the id %v is used twice; give each call its own", request.ID.Raw())
		}
		f.batched[request.ID] = true
	}
	return nil
}

// idIn returns the id of a malformed request, so that its caller need not wait. It is nil if there is none.
func idIn(line []byte) any {
	var message struct{ ID any }
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	_ = decoder.Decode(&message)
	switch message.ID.(type) {
	case string, json.Number:
		return message.ID
	}
	return nil
}

// refuse writes the reply itself, because the library leaves out an id that JSON-RPC wants as null.
func (f *lineFilter) refuse(id any, code int64, cause error) error {
	failure := jsonrpc.Error{Code: code, Message: fmt.Sprintf("%.300s", cause)}
	return json.NewEncoder(f.replies).Encode(map[string]any{"jsonrpc": "2.0", "id": id, "error": failure})
}
