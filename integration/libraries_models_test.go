//go:build integration

package integration

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

// modelStreams has the events that each API sends at first, and those that it sends later.
var modelStreams = map[string][2]string{
	"/chat/completions": {
		`data: {"id":"1","choices":[{"index":0,"delta":{"role":"assistant","content":"tea\n"}}]}` + "\n\n",
		`data: {"id":"1","choices":[{"index":0,"delta":{"content":"for two"},"finish_reason":"stop"}]}` +
			"\n\ndata: [DONE]\n\n",
	},
	"/v1/messages": {
		messageEvent("message_start", `,"message":{"id":"1","role":"assistant","content":[],"usage":{}}`) +
			messageEvent("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`) +
			messageEvent("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"tea\n"}`),
		messageEvent("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"for two"}`) +
			messageEvent("content_block_stop", `,"index":0`) + messageEvent("message_stop", ""),
	},
}

func messageEvent(name, fields string) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%q%s}\n\n", name, name, fields)
}

func TestTheOpenAIAndAnthropicClientsStream(t *testing.T) {
	h := newLibraryHost(t)
	goOn := make(chan struct{}, 1)
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, modelStreams[r.URL.Path][0])
		w.(http.Flusher).Flush()
		select {
		case <-goOn:
			fmt.Fprint(w, modelStreams[r.URL.Path][1])
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(model.Close)
	g := h.serve(libraries+"servers/models.js", "--allow-private-net", "127.0.0.1/32", "--env", "MODEL_URL="+model.URL)
	for _, client := range []string{"openai", "openai-helper", "anthropic"} {
		body := bufio.NewReader(g.roundTrip("GET", "/models/"+client, nil).Body)
		first, _ := body.ReadString('\n')
		expect(t, "what "+client+" gives before the model has finished", first, "tea\n")
		goOn <- struct{}{}
		rest, err := io.ReadAll(body)
		if err != nil || string(rest) != "for two" {
			t.Fatalf("%s went on with %q, %v", client, rest, err)
		}
	}
}
