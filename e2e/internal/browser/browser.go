// Package browser drives headless Chromium for the end-to-end tests.
package browser

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
)

// Tab is one page in a browser of its own, which ends with the test.
type Tab struct {
	// Context serves chromedp's functions.
	Context context.Context
	t       testing.TB
}

// Open starts Chromium with a viewport of the given size. It can resolve no name but localhost.
// chromedp turns the sandbox off only for root, as whom Chromium would not start otherwise.
func Open(t testing.TB, width, height int64) *Tab {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(programs.Find(t, "chromium")),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		chromedp.WSURLReadTimeout(time.Minute),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	tab := &Tab{ctx, t}
	tab.Do(chromedp.EmulateViewport(width, height))
	return tab
}

// Do runs steps, which must succeed.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	if err := chromedp.Do(tab.Context, steps...); err != nil {
		tab.t.Fatal(err)
	}
}

// Get runs an action, which must succeed, and gives its result.
func Get[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	result, err := chromedp.Run(tab.Context, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

// Eval gives the value of a JavaScript expression.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return Get(tab, chromedp.Evaluate[T](expression))
}

// Screenshot saves the viewport as a PNG file.
func (tab *Tab) Screenshot(path string) {
	tab.t.Helper()
	if err := os.WriteFile(path, Get(tab, chromedp.CaptureScreenshot()), 0o644); err != nil {
		tab.t.Fatal(err)
	}
}
