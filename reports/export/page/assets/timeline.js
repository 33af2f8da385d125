// The timeline's behaviour: zoom, pan, search and tips.

class Timeline {
  constructor(root, data) {
    const part = (name) => root.querySelector(`[data-part=${name}]`);
    [this.axis, this.canvas, this.tip, this.window] = ["axis", "tracks", "tip", "window"].map(part);
    this.tracks = [...unpackTracks(data), ...data.samples.map(unpackCounter)];
    this.rows = layOut(this.tracks);
    const lists = this.tracks.flatMap((track) => track.levels ?? [track.points]);
    this.first = Math.min(...lists.map((items) => items[0].start));
    this.last = Math.max(this.first + 1, ...lists.map((items) => items.at(-1).reach));
    this.view = { from: this.first, to: this.last, wanted: "" };
    part("in").addEventListener("click", () => this.zoom(0.5));
    part("out").addEventListener("click", () => this.zoom(2));
    part("all").addEventListener("click", () => this.show(this.first, this.last));
    part("find").addEventListener("input", ({ target }) => {
      this.view.wanted = target.value.toLowerCase();
      this.redraw();
    });
    this.listenToPointer();
    this.listenToKeys();
    new ResizeObserver(() => this.redraw()).observe(this.canvas.parentElement);
    this.restyle();
  }

  restyle() {
    this.colours = palette();
    this.draw();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const width = this.canvas.clientWidth, { from, to } = this.view;
    const height = this.rows.at(-1).top + this.rows.at(-1).height;
    Object.assign(this.view, { width, gutter: width < 600 ? 84 : 140 });
    this.axis.style.width = `${width}px`;
    new Painter(this.axis, AXIS_HEIGHT, this.view, this.colours).axis();
    new Painter(this.canvas, height, this.view, this.colours).rows(this.rows, height);
    this.window.textContent = `${duration(to - from)} from ${duration(from)}`;
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, 10), this.last - this.first);
    this.view.from = Math.max(this.first, Math.min(from, this.last - length));
    this.view.to = this.view.from + length;
    this.tip.hidden = true;
    this.redraw();
  }

  zoom(factor, at = (this.view.from + this.view.to) / 2) {
    this.show(at - (at - this.view.from) * factor, at + (this.view.to - at) * factor);
  }

  pan(pixels) {
    const ns = pixels * this.nsPerPixel();
    this.show(this.view.from + ns, this.view.to + ns);
  }

  nsPerPixel() {
    return (this.view.to - this.view.from) / (this.view.width - this.view.gutter);
  }

  // The row, and the bar or point, under the pointer.
  find({ offsetX, offsetY }) {
    const row = this.rows.find(({ top, height }) => offsetY < top + height);
    const time = this.view.from + (offsetX - this.view.gutter) * this.nsPerPixel();
    if (!row?.track || offsetX < this.view.gutter) return { row, time, isLabel: Boolean(row?.track) };
    const items = row.track.points ?? row.levels[Math.floor((offsetY - row.top) / LEVEL_HEIGHT)] ?? [];
    const slack = 2 * this.nsPerPixel();
    const [item] = [...within(items, time, time), ...within(items, time - slack, time + slack)];
    return { row, time, item };
  }

  listenToPointer() {
    const on = (type, act) => this.canvas.addEventListener(type, act, { passive: false });
    let draggedFrom = null;
    on("pointerdown", (event) => {
      draggedFrom = event.clientX;
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("lostpointercapture", () => { draggedFrom = null; });
    on("pointerleave", () => { this.tip.hidden = true; });
    on("pointermove", (event) => {
      if (draggedFrom === null) return this.describe(event);
      this.pan(draggedFrom - event.clientX);
      draggedFrom = event.clientX;
    });
    on("click", (event) => {
      const { row, isLabel } = this.find(event);
      if (!isLabel) return this.describe(event);
      row.track.isFolded = !row.track.isFolded;
      this.rows = layOut(this.tracks);
      this.redraw();
    });
    on("dblclick", (event) => {
      const { item } = this.find(event), margin = (item?.end - item?.start) / 20;
      if (item) this.show(item.start - margin, item.end + margin);
    });
    on("wheel", (event) => {
      const isZoom = event.ctrlKey || event.metaKey;
      if (!isZoom && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return; // the page scrolls
      event.preventDefault();
      if (!isZoom) return this.pan(event.deltaX);
      this.zoom(Math.exp(Math.max(-40, Math.min(40, event.deltaY)) / 100), this.find(event).time);
    });
  }

  listenToKeys() {
    const actions = {
      w: () => this.zoom(0.7), s: () => this.zoom(1 / 0.7), a: () => this.pan(-80), d: () => this.pan(80),
    };
    Object.assign(actions, { "+": actions.w, "-": actions.s, ArrowLeft: actions.a, ArrowRight: actions.d });
    this.canvas.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in actions)) return;
      event.preventDefault();
      actions[event.key]();
    });
  }

  describe(event) {
    const { row, item, isLabel } = this.find(event);
    this.tip.hidden = !item && !isLabel;
    if (this.tip.hidden) return;
    const [title, ...lines] = isLabel ? labelTip(row) : itemTip(row.track, item);
    this.tip.replaceChildren(element("strong", title), ...lines.map((line) => element("div", line)));
    const left = Math.min(event.clientX + 12, innerWidth - this.tip.offsetWidth - 20);
    const top = Math.min(event.clientY + 16, innerHeight - this.tip.offsetHeight - 8);
    Object.assign(this.tip.style, { left: `${Math.max(4, left)}px`, top: `${top}px` });
  }
}

function labelTip({ track, canFold }) {
  const action = track.isFolded ? `Click to show all ${track.levels?.length} levels` : "Click to fold";
  return canFold ? [track.label, action] : [track.label];
}

function itemTip(track, { start, end, value, events, sum, look }) {
  const when = `${duration(end - start)} at ${instant(start, 1)}`;
  if (!look) return [track.label, `${quantity(value)} ${track.unit ?? ""}`, when];
  if (events === 1) return [look.name, look.kind === "open" ? `Never ended; open for ${when}` : when];
  return [`${events.toLocaleString("en")} merged`, when, `Sum: ${duration(sum)}`, `Longest: ${look.name}`];
}
