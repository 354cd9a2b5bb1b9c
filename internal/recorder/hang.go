package recorder

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A dump of all goroutines stops the world for as long as it takes, so it is small and rare.
const (
	maxGoroutines = 4000
	dumpBytes     = 4 << 20
	dumpEvery     = time.Second
)

// stacks finds the line at which a reconcile hangs. No goroutine can be asked for another's stack alone.
type stacks struct {
	mu sync.Mutex
	// sites is by the address of each Reconcile that was running.
	sites map[string]string
	taken time.Time
}

// invoke marks a stack with the reconcile's address, which a dump shows as the first argument.
//
//go:noinline
func (r *Reconcile) invoke(do func()) {
	do()
	runtime.KeepAlive(r)
}

const invokeFrame = "recorder.(*Reconcile).invoke("

// siteOf gives the operator's own line at which a reconcile is, or nothing.
func (s *stacks) siteOf(r *Reconcile, now time.Time) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.taken) > dumpEvery && runtime.NumGoroutine() <= maxGoroutines {
		dump := make([]byte, dumpBytes)
		s.taken, s.sites = now, map[string]string{}
		for stack := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
			if above, arguments, found := strings.Cut(stack, invokeFrame); found {
				address, _, _ := strings.Cut(arguments, ",")
				s.sites[strings.Clone(strings.TrimSuffix(address, "?"))] = topSite(above)
			}
		}
	}
	if s.taken.Before(r.start) {
		return ""
	}
	return s.sites[fmt.Sprintf("%p", r)]
}

// topSite reads a goroutine's frames, which follow its header as a line for the function and one for the place.
func topSite(stack string) string {
	var frames []runtime.Frame
	lines := strings.Split(stack, "\n")
	for i := 1; i+1 < len(lines); i += 2 {
		place, _, _ := strings.Cut(strings.TrimSpace(lines[i+1]), " +0x")
		arguments, colon := strings.LastIndexByte(lines[i], '('), strings.LastIndexByte(place, ':')
		if arguments < 0 || colon < 0 {
			break
		}
		line, _ := strconv.Atoi(place[colon+1:])
		frames = append(frames, runtime.Frame{Function: lines[i][:arguments], File: place[:colon], Line: line})
	}
	return operatorsSite(frames)
}

// operatorsSite gives the innermost frame in the operator's own module, or else in any library but the standard one.
func operatorsSite(frames []runtime.Frame) (site string) {
	for _, frame := range frames {
		place, host := describeFrame(frame), strings.Split(frame.Function, "/")[0]
		if place != "" && (strings.HasPrefix(frame.Function, "main.") || strings.HasPrefix(frame.Function, strings.TrimSuffix(mainModule(), "/"))) {
			return place
		}
		if site == "" && host != frame.Function && strings.Contains(host, ".") {
			site = place
		}
	}
	return site
}

// panicSite is called while the panic's stack is still there.
func panicSite() string {
	var pcs [64]uintptr
	var all []runtime.Frame
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		all = append(all, frame)
	}
	return operatorsSite(all)
}
