package recorder

import (
	"path"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// plumbing are the packages between an operator's line and the request that it makes.
var plumbing = []string{
	schema.ScopeName + "/internal/recorder.",
	schema.ScopeName + "/internal/wire.",
	schema.ScopeName + "/middleware.",
	schema.ScopeName + "/trace.",
	"sigs.k8s.io/controller-runtime/",
	"k8s.io/client-go/",
	"k8s.io/apimachinery/",
	"net/http.",
	"runtime.",
}

var mainModule = sync.OnceValue(func() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "/"
	}
	// Built from a list of files, as kubebuilder's Makefile does, the module is among the dependencies.
	for _, module := range info.Deps {
		if info.Main.Path == "" && module.Version == "(devel)" && module.Replace == nil {
			return module.Path + "/"
		}
	}
	return info.Main.Path + "/"
})

// sites caches, for each program counter, its place in the operator's code or "" for plumbing.
var sites sync.Map

// CallSite returns the file and line of the nearest caller that is not plumbing.
func CallSite() string {
	// Unwinding costs by the frame, and the caller is nearly always among the first few.
	var pcs [32]uintptr
	for skip, batch := 2, pcs[:6]; skip < 64; skip, batch = skip+len(batch), pcs[:] {
		for _, pc := range batch[:runtime.Callers(skip, batch)] {
			if site := siteOf(pc); site != "" {
				return site
			}
		}
	}
	return ""
}

func siteOf(pc uintptr) string {
	if cached, ok := sites.Load(pc); ok {
		site, _ := cached.(string)
		return site
	}
	frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	site := describeFrame(frame)
	sites.Store(pc, site)
	return site
}

// describeFrame gives a path within the module, which says nothing of the machine that built it.
func describeFrame(frame runtime.Frame) string {
	for _, prefix := range plumbing {
		if strings.HasPrefix(frame.Function, prefix) {
			return ""
		}
	}
	function, _, _ := strings.Cut(frame.Function, "[") // Type arguments hold import paths too.
	parent, last := path.Split(function)
	name, _, _ := strings.Cut(last, ".")
	dir := strings.TrimPrefix(parent+strings.TrimSuffix(name, "_test")+"/", mainModule())
	if dir == "main/" {
		dir = ""
	}
	return dir + path.Base(frame.File) + ":" + strconv.Itoa(frame.Line)
}
