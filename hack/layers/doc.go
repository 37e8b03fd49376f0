// Package layers holds the test of who may import whom. docs/architecture.md has the same order.
package layers
