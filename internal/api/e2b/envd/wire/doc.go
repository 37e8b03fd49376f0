// Package wire holds the messages and services of E2B's data plane. The Go code is generated from the .proto files.
package wire

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.76.0 generate
