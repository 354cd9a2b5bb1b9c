//go:build !unix

package localcluster

import (
	"context"
	"errors"
)

var errUnsupported = errors.New("the local cluster needs Linux or macOS; on Windows, use WSL")

type guard struct {
	dir     string
	release func() error
}

func newGuard() (*guard, error)                    { return nil, errUnsupported }
func (*guard) wrap(string) (string, error)         { return "", errUnsupported }
func (*guard) kill(string)                         {}
func lock(context.Context, string) (func(), error) { return nil, errUnsupported }
