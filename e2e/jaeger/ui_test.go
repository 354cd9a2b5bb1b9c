package jaeger

import (
	"bytes"
	"flag"
	"image"
	"image/draw"
	"image/png"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/reconciletrace/reconciletrace/e2e/internal/browser"
	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/model"
)

var screenshot = flag.Bool("screenshot", false, "rewrite docs/images/jaeger.png")

// row is a line of Jaeger's trace view.
type row struct {
	Name string
	Red  bool
}

const rowsScript = `[...document.querySelectorAll('.span-row')].map(row => ({
	name: row.querySelector('.endpoint-name').textContent,
	red: row.querySelector('.SpanBarRow--errorIcon') !== null,
}))`

// open shows a trace, and counts its rows. The viewport must hold them: Jaeger draws no others.
func open(tab *browser.Tab, link string) map[row]int {
	tab.Do(chromedp.Navigate(link), chromedp.WaitVisible(".span-row"))
	counts := map[row]int{}
	for _, r := range browser.Eval[[]row](tab, rowsScript) {
		counts[r]++
	}
	return counts
}

func TestJaegersUIShowsRedUpdatesBeforeAndAPatchForEachPodAfter(t *testing.T) {
	cluster, folder, params := startCluster(t), t.TempDir(), oneRollout()
	params.Timeout = 3 * time.Second
	cluster.race(t, "before", params, "--tracing-file", filepath.Join(folder, "before.jsonl"))
	params.Timeout = time.Minute
	cluster.race(t, "after", params, "--tracing-file", filepath.Join(folder, "after.jsonl"))
	jaeger, links := startUI(t, folder)
	if len(links) != 2 {
		t.Fatalf("want a link before and one after, got %q", links)
	}
	for _, service := range []string{"before", "after"} {
		awaitSame(t, load(t, filepath.Join(folder, service+".jsonl")), jaeger.url(service))
	}

	tab := browser.Open(t, 1000, 4000)
	before, after := open(tab, links[0]), open(tab, links[1])
	if before[row{"update Pod", true}] < 2 {
		t.Errorf("before: %v", before)
	}
	patch := &model.Call{Verb: model.Update, Patch: "guarded", Object: &model.Object{Kind: "Pod"}}
	for _, call := range load(t, links[1]).Calls {
		if call.Object.Kind == "Pod" && call.IsWrite() && call.Patch != patch.Patch {
			t.Errorf("after: %s was not sent as a patch", call.SpanName())
		}
	}
	pods := int(params.Replicas)
	if after[row{patch.SpanName(), false}] != pods || after[row{"action reconfigure", false}] != pods || after[row{"converge InstanceSet", false}] != 1 {
		t.Errorf("after: %v", after)
	}
	if *screenshot {
		sideBySide(t, tab, links, filepath.Join(programs.Root(), "docs", "images", "jaeger.png"))
	}
}

// tidyScript drags the names' column wider, and hides the buttons whose icons come from the Internet.
const tidyScript = `{
	const handle = document.querySelector('[class*="Resizer--dragger"]');
	const mouse = (type, clientX) => handle.dispatchEvent(new MouseEvent(type, {bubbles: true, clientX}));
	mouse('mousedown', innerWidth * 0.25);
	mouse('mousemove', innerWidth * 0.42);
	mouse('mouseup', innerWidth * 0.42);
	document.querySelectorAll('.TimelineCollapser').forEach(e => e.style.visibility = 'hidden');
	true;
}`

func sideBySide(t *testing.T, tab *browser.Tab, links []string, path string) {
	const width, height, gutter = 920, 980, 12
	tab.Do(chromedp.EmulateViewport(width, height))
	both := image.NewRGBA(image.Rect(0, 0, 2*width+gutter, height))
	for i, link := range links {
		open(tab, link+"?uiEmbed=v0&uiTimelineHideMinimap=1")
		browser.Eval[bool](tab, tidyScript)
		shot, err := png.Decode(bytes.NewReader(browser.Get(tab, chromedp.CaptureScreenshot())))
		must(t, err)
		draw.Draw(both, shot.Bounds().Add(image.Pt(i*(width+gutter), 0)), shot, image.Point{}, draw.Src)
	}
	var out bytes.Buffer
	must(t, (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&out, both))
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, out.Bytes(), 0o644))
}
