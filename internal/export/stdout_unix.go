//go:build unix

package export

import (
	"cmp"
	"os"
	"syscall"
)

// writeStdout returns EPIPE where os.Stdout.Write would end the process with SIGPIPE. It holds the
// same lock, so no other line of the process lands inside this one.
func writeStdout(out *os.File, line []byte) (written int, err error) {
	raw, err := out.SyscallConn()
	if err != nil {
		return 0, err
	}
	var writeErr error
	err = raw.Write(func(fd uintptr) (done bool) {
		for written < len(line) && writeErr == nil {
			switch n, err := syscall.Write(int(fd), line[written:]); err {
			case nil:
				written += n
			case syscall.EAGAIN:
				return false
			case syscall.EINTR:
			default:
				writeErr = err
			}
		}
		return true
	})
	return written, cmp.Or(writeErr, err)
}
