package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/interpreter"
)

// maxImages is how many one run shows.
const maxImages = 8

type codeInput struct {
	Code     string `json:"code"`
	Language string `json:"language,omitempty" jsonschema:"python, the default, javascript, typescript or bash"`

	Env     map[string]string `json:"env,omitempty" jsonschema:"variables for this run only"`
	Restart bool              `json:"restart,omitempty" jsonschema:"first forget this language's state"`

	TimeoutMs int64 `json:"timeoutMs,omitempty" jsonschema:"a time limit in milliseconds, shorter than the default"`
}

type codeOutput struct {
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Results   string `json:"results" jsonschema:"what the code displayed, and the value of its last expression"`
	Error     string `json:"error,omitempty" jsonschema:"what the code threw, with its traceback"`
	TimedOut  bool   `json:"timedOut,omitempty" jsonschema:"it was interrupted at its time limit"`
	Truncated bool   `json:"truncated,omitempty" jsonschema:"the middle of a text, or an image, was left out"`

	images []mcp.Content
}

func (o codeOutput) content() []mcp.Content {
	if len(o.images) == 0 {
		return nil
	}
	text, _ := json.Marshal(o) // it is only strings and booleans
	return append([]mcp.Content{&mcp.TextContent{Text: string(text)}}, o.images...)
}

func (s *session) addCodeTool(online bool) {
	const help = "Run code as in a notebook, for at most %v: variables and imports last from call to call. " +
		"You get the value of the last expression, and matplotlib's figures as images. " +
		"It uses the sandbox's own Python or Node.js, with its packages and files, and has top-level await."
	addTool(s, &mcp.Tool{
		Name:        "run_code",
		Description: fmt.Sprintf(help, s.Timeout),
		Annotations: &mcp.ToolAnnotations{OpenWorldHint: &online},
	}, s.runCode)
}

func (s *session) runCode(ctx context.Context, in codeInput) (codeOutput, error) {
	contexts := interpreter.Interpreter{Service: s.service, Who: s.agent, Target: s.target}
	id, err := interpreter.DefaultContext(in.Language)
	if err == nil && in.Restart {
		err = contexts.Remove(ctx, id)
	}
	if err != nil {
		return codeOutput{}, forAgent(err)
	}
	empty := excerpt{limit: s.MaxOutput}
	run := &transcript{stdout: empty, stderr: empty, results: empty, failure: empty}
	timeout := api.Milliseconds(in.TimeoutMs).Duration()
	err = contexts.Run(ctx, interpreter.Request{ContextID: id, Code: in.Code, Env: in.Env, Timeout: timeout}, run.add)
	output := run.output()
	if errors.Is(err, interpreter.ErrTimeout) {
		output.TimedOut = true
		return output, nil
	}
	return output, forAgent(err)
}

// transcript keeps as much of a run as an agent is shown.
type transcript struct {
	stdout, stderr, results, failure excerpt
	images                           []mcp.Content
	lostImages                       bool
}

func (t *transcript) add(event interpreter.Event) (err error) {
	switch event.Type {
	case interpreter.Stdout:
		_, err = io.WriteString(&t.stdout, *event.Text)
	case interpreter.Stderr:
		_, err = io.WriteString(&t.stderr, *event.Text)
	case interpreter.Failure:
		_, err = fmt.Fprintf(&t.failure, "%s: %s\n\n%s\n", event.Name, event.Value, event.Traceback)
	case interpreter.Result:
		t.addImage(cmp.Or(event.PNG, event.JPEG))
		text := cmp.Or(event.Markdown, *cmp.Or(event.Text, &event.HTML))
		_, err = fmt.Fprintln(&t.results, text)
	}
	return err
}

func (t *transcript) addImage(encoded string) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 {
		return
	}
	if len(t.images) >= maxImages {
		t.lostImages = true
		return
	}
	shown, _ := imageContent(bytes.NewReader(data), data) // reading memory cannot fail
	t.images = append(t.images, shown...)
}

func (t *transcript) output() codeOutput {
	output := codeOutput{images: t.images, Truncated: t.lostImages}
	text := func(of *excerpt) string {
		text, truncated := of.text()
		output.Truncated = output.Truncated || truncated
		return text
	}
	output.Stdout = text(&t.stdout)
	output.Stderr = text(&t.stderr)
	output.Results = text(&t.results)
	output.Error = text(&t.failure)
	return output
}
