//go:build !unix

package export

import "os"

func writeStdout(out *os.File, line []byte) (int, error) { return out.Write(line) }
