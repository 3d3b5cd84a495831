// Package franz pins the version of franz-go whose own test suite the script
// named run aims at Millrace. It is a module apart, so that the suite's needs
// never become the product's.
package franz

import _ "github.com/twmb/franz-go/pkg/kgo" // keeps the suite in go.mod
