package servecmd

import (
	"fmt"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/nativesandbox/nativesandbox/internal/edge/jwtauth"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/urfave/cli/v2"
)

func jwtFlags() []cli.Flag {
	const tokens flagGroup = "Tokens, for auth.verifyJwt:"
	return []cli.Flag{
		tokens.text("jwt-key-path", "", "check tokens against the public keys in `FILE`: PEM, a JWK or a JWKS"),
		tokens.text("jwt-jwks-url", "", "check tokens against the JWKS at `URL`"),
		tokens.text("jwt-secret", "", "check tokens against this HMAC `SECRET`; its variable keeps it out of ps"),
		tokens.text("jwt-issuer", "", "require that a token's iss is `ISSUER`"),
		tokens.text("jwt-audience", "", "require that a token's aud has one of `NAMES`, which commas part"),
	}
}

func readJWT(c *cli.Context, options *gateway.Options) error {
	keys, err := jwtKeys(c)
	if err != nil {
		return err
	}
	issuer := strings.TrimSpace(c.String("jwt-issuer"))
	audiences := flagset.CommaList(c.String("jwt-audience"))
	if keys != nil {
		options.JWT = &jwtauth.Verifier{Keys: keys, Issuer: issuer, Audiences: audiences}
	} else if issuer != "" || len(audiences) > 0 {
		return exit.Usagef("--jwt-issuer and --jwt-audience need --jwt-key-path, --jwt-jwks-url or --jwt-secret")
	}
	return nil
}

// jwtKeys returns nil if no flag gives a key.
func jwtKeys(c *cli.Context) (keys jwtauth.Keys, err error) {
	var given string
	for _, flag := range []string{"jwt-key-path", "jwt-jwks-url", "jwt-secret"} {
		if c.String(flag) == "" {
			continue
		}
		if given != "" {
			return nil, exit.Usagef("give --%s or --%s, not both", given, flag)
		}
		given = flag
	}
	switch given {
	case "jwt-key-path":
		keys, err = jwtauth.FromFile(c.String(given))
	case "jwt-jwks-url":
		keys, err = jwtauth.FromURL(c.String(given), egress.OperatorTransport())
	case "jwt-secret":
		keys, err = jwtauth.FromSecret(c.String(given))
	}
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", given, err)
	}
	return keys, nil
}
