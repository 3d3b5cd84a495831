// Command unsigned is the broker for franz-go's test of OAUTHBEARER, which sends the
// unsigned tokens that Kafka accepts by default. `millrace serve` never does, so this
// embeds a server and adds an Authenticator that takes them. It is only for that test.
//
// It prints its Kafka address, which is on loopback, and serves until its input ends.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/golang-jwt/jwt/v5"

	"github.com/millrace-io/millrace"
)

type unsignedTokens struct{}

func (unsignedTokens) Authenticate(_ context.Context, c millrace.Credentials) (millrace.Identity, error) {
	var claims jwt.RegisteredClaims
	noKey := func(*jwt.Token) (any, error) { return jwt.UnsafeAllowNoneSignatureType, nil }
	// Expiry is left to the server, since that is under test.
	_, err := jwt.ParseWithClaims(c.Token.Reveal(), &claims, noKey, jwt.WithoutClaimsValidation())
	if err != nil || claims.ExpiresAt == nil {
		return millrace.Identity{}, millrace.ErrUnrecognized
	}
	return millrace.Identity{Name: claims.Subject, Expires: claims.ExpiresAt.Time}, nil
}

func main() {
	server, err := millrace.Start(context.Background(), millrace.Config{Auth: true, Authenticators: []millrace.Authenticator{unsignedTokens{}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.KafkaAddr())
	_, _ = io.Copy(io.Discard, os.Stdin) // A failure ends the input too.
	if err := server.Close(); err != nil {
		log.Fatal(err)
	}
}
