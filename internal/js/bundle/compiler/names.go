package compiler

import (
	"bytes"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// Linking renames: the second Foo becomes Foo2. Programs would see that in error names and logs, so esbuild
// wraps every function and class in __name(it, "Foo"). That call runs each time a closure is made, which makes
// Hono's routing five times slower. So it is blanked out again wherever the name would be right without it.
const namingHelper = "__name"

type token struct {
	kind js.TokenType
	text []byte
	at   int
}

// namingCall is an open parenthesis, and what was around it if it is the namingHelper's.
type namingCall struct {
	isNaming bool
	callee   token
	before   token  // what the callee follows
	target   []byte // the variable or the property that the result goes to
	argument []token
}

type namingScanner struct {
	code      []byte
	recent    [4]token // the latest first
	open      []namingCall
	className []byte // what the latest class would be called
}

// dropNeedlessNaming changes code in place. It moves no character, so the source map still holds.
func dropNeedlessNaming(code []byte) {
	s := &namingScanner{code: code}
	input := parse.NewInputBytes(bytes.Clone(code))
	lexer := js.NewLexer(input)
	for {
		kind, text := lexer.Next()
		if (kind == js.DivToken || kind == js.DivEqToken) && !s.isDivision(input.Offset()) {
			kind, text = lexer.RegExp()
		}
		switch kind {
		case js.ErrorToken: // at the end too. A call that is left does no harm.
			return
		case js.WhitespaceToken, js.LineTerminatorToken, js.CommentToken, js.CommentLineTerminatorToken:
		default:
			s.take(token{kind, text, input.Offset() - len(text)})
		}
	}
}

// isDivision tells the operator from a regular expression. esbuild puts a space after the operator.
func (s *namingScanner) isDivision(next int) bool {
	if next >= len(s.code) || s.code[next] != ' ' {
		return false
	}
	switch last := s.recent[0].kind; last {
	case js.CloseParenToken, js.CloseBracketToken, js.CloseBraceToken, js.IncrToken, js.DecrToken:
		return true
	case js.ReturnToken, js.TemplateStartToken, js.TemplateMiddleToken:
		return s.recent[1].kind == js.DotToken
	default:
		return !js.IsPunctuator(last) && !js.IsOperator(last)
	}
}

func (s *namingScanner) take(next token) {
	const enoughToSeeAName = 4 // async function * name
	if len(s.open) > 0 {
		if call := &s.open[len(s.open)-1]; call.isNaming && len(call.argument) < enoughToSeeAName {
			call.argument = append(call.argument, next)
		}
	}
	switch {
	case next.kind == js.OpenParenToken:
		call := namingCall{callee: s.recent[0], before: s.recent[1], target: targetOf(s.recent[1:])}
		call.isNaming = string(call.callee.text) == namingHelper && call.before.kind != js.DotToken
		s.open = append(s.open, call)
	case next.kind == js.CloseParenToken && len(s.open) > 0:
		s.close(s.open[len(s.open)-1], next)
		s.open = s.open[:len(s.open)-1]
	case next.kind == js.ClassToken:
		s.className = targetOf(s.recent[:])
	case s.recent[0].kind == js.ClassToken && js.IsIdentifier(next.kind):
		s.className = next.text
	}
	copy(s.recent[1:], s.recent[:])
	s.recent[0] = next
}

// targetOf returns the name that JavaScript gives a nameless function after these tokens, the latest first.
func targetOf(tokens []token) []byte {
	assigns := tokens[0].kind == js.EqToken || tokens[0].kind == js.ColonToken
	if assigns && tokens[2].kind != js.DotToken {
		return tokens[1].text
	}
	return nil
}

func (s *namingScanner) close(call namingCall, parenthesis token) {
	name, comma := s.recent[0], s.recent[1]
	if !call.isNaming || name.kind != js.StringToken || comma.kind != js.CommaToken {
		return
	}
	natural, isOwn := s.naturalName(call)
	if len(natural) == 0 || !bytes.Equal(natural, name.text[1:len(name.text)-1]) {
		return
	}
	s.blank(call.callee.at, call.callee.at+len(namingHelper))
	s.blank(comma.at, parenthesis.at)
	// V8 compiles a function in parentheses at once. They are needed where it could begin a statement.
	before := call.before.kind
	if !isOwn || before == js.EqToken || before == js.OpenParenToken || before == js.CommaToken {
		opening := call.callee.at + len(namingHelper)
		s.blank(opening, opening+1)
		s.blank(parenthesis.at, parenthesis.at+1)
	}
}

// naturalName returns what the call's first argument would be called, and whether a function gives itself that name.
func (s *namingScanner) naturalName(call namingCall) (name []byte, isOwn bool) {
	tokens := call.argument
	switch {
	case tokens[0].kind == js.ThisToken:
		return s.className, false
	case tokens[1].kind == js.CommaToken:
		return tokens[0].text, false // of a function that was declared just before
	}
	for i, first := range tokens[:len(tokens)-1] {
		declares := first.kind == js.FunctionToken || first.kind == js.MulToken
		if declares && js.IsIdentifier(tokens[i+1].kind) {
			return tokens[i+1].text, true
		}
		if !declares && first.kind != js.AsyncToken {
			break
		}
	}
	return call.target, false
}

func (s *namingScanner) blank(from, to int) {
	for i := from; i < to; i++ {
		if s.code[i] != '\n' {
			s.code[i] = ' '
		}
	}
}
