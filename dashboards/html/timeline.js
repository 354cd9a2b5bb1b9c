"use strict";

// Recorded text reaches the page only through textContent and attribute values.
function element(tag, className, text) {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = text ?? "";
  return made;
}

function duration(ms) {
  if (ms >= 1000) return +(ms / 1000).toPrecision(3) + "s";
  return ms >= 1 ? +ms.toPrecision(3) + "ms" : Math.round(ms * 1000) + "µs";
}

const end = (mark) => mark.at + (mark.length ?? 0);
const isBad = (mark) => /failed|broken|stall/.test(mark.look);
// A lane's name says what its marks are, and an action that worked needs no remark.
const shortTitle = (mark) => mark.title.replace(/^action (.*): done$|^(?:reconcile|converge) .*?: (.*)$/, "$1$2");
const rulerHeight = 20, laneHeight = 28;

// Viewer draws one recording's timelines, an object at a time. Times are milliseconds.
class Viewer {
  constructor(card) {
    this.part = (selector) => card.querySelector(selector);
    this.data = JSON.parse(this.part("script").textContent);
    this.tracks = this.part(".tracks");
    this.menu = this.part("select");
    this.menu.append(...this.data.objects.map((object, i) => new Option(object.name, i)));
    this.menu.onchange = () => this.open(+this.menu.value);
    for (const button of card.querySelectorAll("[data-key]")) button.onclick = () => this.press(button.dataset.key);
    this.tracks.onkeydown = (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event.key)) event.preventDefault();
    };
    this.listenToPointer();
  }

  listenToPointer() {
    const fraction = (event, box) => (event.clientX - box.getBoundingClientRect().left) / box.clientWidth;
    const drag = (box, move) => box.addEventListener("pointerdown", (down) => {
      const from = this.from, follow = (event) => move(fraction(event, box), fraction(down, box), from);
      follow(down);
      addEventListener("pointermove", follow);
      for (const last of ["pointerup", "pointercancel"]) {
        addEventListener(last, () => removeEventListener("pointermove", follow), { once: true });
      }
    });
    drag(this.tracks, (now, began, from) => now !== began && this.view(from - (now - began) * this.width, this.width));
    drag(this.part(".overview"), (now) => this.view(this.first + now * this.whole - this.width / 2, this.width));
    this.tracks.addEventListener("pointerdown", (event) => {
      const index = event.target.closest(".mark")?.dataset.index;
      if (index) this.choose(+index);
    });
    // A pinch on a trackpad arrives as a wheel with the control key.
    this.tracks.addEventListener("wheel", (event) => {
      if (event.ctrlKey) this.zoom(Math.exp(event.deltaY / 200), this.from + fraction(event, this.tracks) * this.width);
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.view(this.from + event.deltaX / this.tracks.clientWidth * this.width, this.width);
      else return;
      event.preventDefault();
    }, { passive: false });
  }

  open(index, width) {
    const { lanes, marks, focus, omitted } = (this.object = this.data.objects[index]);
    this.menu.value = index;
    this.first = marks[0].at;
    this.whole = Math.max(marks.reduce((last, mark) => Math.max(last, end(mark)), 0) - this.first, 1);
    this.chosen = undefined;
    this.part(".detail").replaceChildren();

    const left = [[omitted, "spans of this object"], [this.data.total - this.data.objects.length, "quieter objects"]]
      .filter(([count]) => count).map(([count, what]) => `${count.toLocaleString("en")} ${what}`);
    this.part(".omitted").textContent = left.length ? `Left out: ${left.join(" and ")}; see rtrace explain.` : "";
    this.part(".names").replaceChildren(...lanes.map((lane, i) => {
      const first = lane.writer !== lanes[i - 1]?.writer, row = element("div", first ? "first" : "");
      row.append(element("b", "", first ? lane.writer : ""), element("span", "", lane.sort));
      row.title = lane.writer;
      return row;
    }));
    const blocks = (some) => some.map((mark) => {
      const length = Math.max(1000 * (mark.length ?? 0) / this.whole, 1.5);
      return `M${1000 * (mark.at - this.first) / this.whole} 2h${length}v6h${-length}z`;
    }).join("");
    this.part(".all").setAttribute("d", blocks(marks.filter((mark) => !mark.look.startsWith("convergence"))));
    this.part(".bad").setAttribute("d", blocks(marks.filter(isBad)));
    this.centre(marks[focus], width);
  }

  // centre shows a mark among enough of its neighbours to see a pattern.
  centre(mark, width) {
    const around = this.object.marks.filter((other) =>
      !other.look.startsWith("convergence") && other.at <= mark.at && end(other) >= mark.at);
    const start = Math.min(mark.at, ...around.map((other) => other.at));
    const length = Math.max(end(mark), ...around.map(end)) - start;
    const distances = this.object.marks.filter((other) => other.lane === mark.lane).map((other) => Math.abs(other.at - mark.at));
    const fifthNearest = distances.sort((a, b) => a - b)[5] ?? 0;
    width ??= Math.max(Math.min(Math.max(8 * length, Math.min(2 * fifthNearest, 40 * length)), 1.2 * this.whole), 2);
    const latest = this.first + this.whole - 0.98 * width;
    this.view(Math.max(Math.min(start - width / 12, latest), this.first - width / 50), width);
  }

  zoom(factor, pivot) {
    const width = Math.min(Math.max(this.width * factor, 0.05), Math.max(1.04 * this.whole, this.width));
    this.view(pivot - (pivot - this.from) * width / this.width, width);
  }

  view(from, width) {
    this.width = width;
    this.from = Math.min(Math.max(from, this.first - width / 2), this.first + this.whole - width / 12);
    const shown = this.object.marks.flatMap((mark, i) => end(mark) >= this.from && mark.at <= this.from + width ? [i] : []);
    const pixels = this.tracks.clientWidth;
    this.tracks.classList.toggle("crowded", shown.length > 300);
    this.tracks.replaceChildren(...this.ruler(pixels), ...shown.flatMap((i) => this.draw(i, pixels)));
    const frame = this.part(".overview rect");
    frame.setAttribute("x", 1000 * (this.from - this.first) / this.whole);
    frame.setAttribute("width", Math.max(1000 * width / this.whole, 2));
  }

  x(time) { return 100 * (time - this.from) / this.width; }

  ruler(pixels) {
    const least = this.width * 100 / Math.max(pixels, 100), power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    const decimals = Math.max(0, -Math.floor(Math.log10(step / 1000) + 1e-9)), ticks = [];
    for (let n = Math.max(0, Math.ceil(this.from / step)); n * step < this.from + this.width; n++) {
      ticks.push(element("div", "tick", (n * step / 1000).toFixed(decimals) + "s"));
      ticks.at(-1).style.left = this.x(n * step) + "%";
    }
    return ticks;
  }

  draw(index, pixels) {
    const mark = this.object.marks[index], box = element("div", `mark ${mark.look}${index === this.chosen ? " chosen" : ""}`);
    const left = Math.max(this.x(mark.at), 0), width = Math.min(this.x(end(mark)), 101) - left;
    box.style.cssText = `left: ${left}%; width: ${width}%; --row: ${mark.lane}`;
    box.title = mark.title;
    box.dataset.index = index;
    if (width * pixels > 5000 && !/applied|failed/.test(mark.look)) box.append(element("span", "", shortTitle(mark)));
    if (mark.look !== "rival") return [box];

    // A line runs up from the rival's write through whatever we were doing at that moment.
    const ours = this.object.lanes.findIndex((lane) => lane.sort === "actions" || lane.sort === "API calls");
    const strike = element("div", "strike");
    strike.style.cssText = `left: ${left}%; top: ${rulerHeight + ours * laneHeight}px; height: ${(mark.lane - ours + 0.5) * laneHeight}px`;
    return [strike, box];
  }

  choose(index) {
    const mark = this.object.marks[(this.chosen = index)];
    const visible = end(mark) >= this.from && mark.at <= this.from + 0.97 * this.width;
    this.view(visible ? this.from : mark.at - this.width / 2, this.width);

    const link = element("a", "", "Open in Jaeger"), heading = element("p", ""), facts = element("dl", "");
    link.href = `${document.body.dataset.jaeger}/trace/${mark.trace}?uiFind=${mark.span}`;
    const when = `at ${(mark.at / 1000).toFixed(3)}s` + (mark.length ? ` for ${duration(mark.length)}` : "");
    heading.append(element("b", "", mark.title), element("span", "quiet", when), link);
    for (const fact of (mark.facts ?? []).map((i) => this.data.facts[i])) {
      facts.append(element("dt", "", fact.label), element("dd", "", fact.text));
    }
    this.part(".detail").replaceChildren(heading, facts);
  }

  // press reports whether the key means something here.
  press(key) {
    const { marks, focus } = this.object, at = this.chosen ?? focus, current = marks[at];
    const nearest = (lane) => marks.reduce((best, mark, i) =>
      mark.lane === lane && (best < 0 || Math.abs(mark.at - current.at) < Math.abs(marks[best].at - current.at)) ? i : best, -1);
    const target = {
      ArrowLeft: () => marks.findLastIndex((mark, i) => i < at && mark.lane === current.lane),
      ArrowRight: () => marks.findIndex((mark, i) => i > at && mark.lane === current.lane),
      ArrowUp: () => nearest(current.lane - 1),
      ArrowDown: () => nearest(current.lane + 1),
      Home: () => marks.findIndex((mark) => mark.lane === current.lane),
      End: () => marks.findLastIndex((mark) => mark.lane === current.lane),
      f: () => [marks.findIndex((mark, i) => i > at && isBad(mark)), marks.findIndex(isBad)].find((i) => i >= 0) ?? -1,
    }[key]?.();
    const inView = current.at >= this.from && current.at <= this.from + this.width;
    const pivot = inView ? current.at : this.from + this.width / 2;
    if (target !== undefined) this.choose(target < 0 || this.chosen === undefined && key.startsWith("Arrow") ? at : target);
    else if (key === "+" || key === "=") this.zoom(0.5, pivot);
    else if (key === "-") this.zoom(2, pivot);
    else if (key === "0") this.view(this.first - 0.02 * this.whole, 1.04 * this.whole);
    else return false;
    return true;
  }
}

// Before and after open on the same object and to the same scale, where they can.
const viewers = [...document.querySelectorAll(".viewer")].map((card) => card.querySelector("script") && new Viewer(card));
const [leader, follower] = viewers.filter(Boolean);
function follow(fallback) {
  const index = follower?.data.objects.findIndex((object) => object.name === leader.object.name);
  if (index >= 0) follower.open(index, leader.width);
  else if (fallback) follower?.open(0);
}
leader?.open(0);
follow(true);
leader?.menu.addEventListener("change", () => follow(false));
addEventListener("resize", () => viewers.forEach((viewer) => viewer?.view(viewer.from, viewer.width)));

for (const button of document.querySelectorAll("[data-mark]")) {
  button.onclick = () => {
    const viewer = viewers[button.dataset.run];
    viewer.open(+button.dataset.object);
    viewer.centre(viewer.object.marks[button.dataset.mark]);
    viewer.choose(+button.dataset.mark);
    viewer.tracks.focus({ preventScroll: true });
    viewer.tracks.closest(".viewer").scrollIntoView({ block: "center" });
  };
}

document.getElementById("theme").onclick = () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
};
