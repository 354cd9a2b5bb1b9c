package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
)

// commands gives the words of each command in a script, those in pipes and lists too.
func commands(t *testing.T, script string) (all [][]string) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	programs.Must(t, err)
	for node := range syntax.Preorder(file) {
		if call, isCall := node.(*syntax.CallExpr); isCall && len(call.Args) > 0 {
			// What cannot be expanded here, such as $(...), is no command of ours to check.
			if words, err := expand.Fields(nil, call.Args...); err == nil && len(words) > 0 {
				all = append(all, words)
			}
		}
	}
	return all
}

func prompted(session string) (script string) {
	for line := range strings.Lines(session) {
		if command, found := strings.CutPrefix(strings.TrimLeft(line, " "), "$ "); found || strings.HasSuffix(script, "\\\n") {
			script += command
		}
	}
	return script
}

// user is someone who has just run the demo.
type user struct{ home, rtrace, operator string }

func newUser(t *testing.T) user {
	u := user{t.TempDir(), programs.Build(t, "rtrace"), programs.Build(t, "operator")}
	programs.Output(t, programs.In(u.home, u.rtrace, "demo"))
	programs.Must(t, os.CopyFS(u.home, os.DirFS(filepath.Join(u.home, "rtrace-demo"))))
	return u
}

func (u user) try(t *testing.T, words []string) {
	t.Helper()
	program, args := filepath.Base(words[0]), words[1:]
	if end := slices.Index(args, "--"); end >= 0 && program == "rtrace" {
		u.try(t, args[end+1:])
		args = args[:end:end]
	}
	var got programs.Result
	switch {
	case program == "rtrace" && u.canRun(args):
		got = programs.Run(t, programs.In(u.home, u.rtrace, args...))
	case program == "rtrace":
		got = programs.Run(t, programs.In(u.home, u.rtrace, append(args, "--help")...))
	case program == "operator":
		got = programs.Run(t, programs.In(u.home, u.operator, append(args, "--help")...))
	case program == "make" && len(args) > 0 && !slices.Contains([]string{"run", "install"}, args[0]): // Those are kubebuilder's.
		got = programs.Run(t, programs.In(programs.Root(), "make", append(args, "--question")...))
	}
	if got.Status != 0 && got.Status != 1 {
		t.Errorf("%s: exit status %d\n%.1000s", strings.Join(words, " "), got.Status, got.Stderr)
	}
}

// canRun reports whether the demo's files are all that a command needs. The flags of any other
// are still checked.
func (u user) canRun(args []string) bool {
	if len(args) == 0 || slices.Contains([]string{"record", "push"}, args[0]) || args[0] == "demo" && !slices.Contains(args, "--list") {
		return false
	}
	if slices.ContainsFunc(args, func(arg string) bool { return arg == "-" || strings.Contains(arg, "://") }) {
		return false
	}
	for _, arg := range args[1:] {
		if strings.HasPrefix(arg, "-") || args[0] == "completion" {
			break
		}
		if _, err := os.Stat(filepath.Join(u.home, arg)); err != nil {
			return false
		}
	}
	return true
}

func TestCommands(t *testing.T) {
	u := newUser(t)
	run := func(name, script string) {
		t.Run(name, func(t *testing.T) {
			for _, words := range commands(t, script) {
				u.try(t, words)
			}
		})
	}
	for _, b := range blocks(t, "sh", "bash", "console") {
		if b.language == "console" {
			b.code = prompted(b.code)
		}
		run(fmt.Sprintf("%s:%d", b.page, b.line), b.code)
	}
	for _, command := range []string{"", "compare", "demo", "diagnose", "explain", "push", "record", "report", "save"} {
		help := programs.Output(t, programs.In(u.home, u.rtrace, strings.Fields(command+" --help")...))
		_, examples, found := strings.Cut(help, "\nExamples:\n")
		if !found {
			t.Errorf("rtrace %s --help has no examples", command)
		}
		examples, _, _ = strings.Cut(examples, "\nFlags:\n")
		examples, _, _ = strings.Cut(examples, "\nAvailable Commands:\n")
		run("help "+command, examples)
	}
}
