// Draw the timeline on canvases, which stay quick with a hundred thousand bars.

const AXIS_HEIGHT = 24;

class Painter {
  constructor(canvas, height, view, colours) {
    Object.assign(this, view, { colours });
    // Browsers refuse a canvas much taller than this.
    const ratio = Math.min(devicePixelRatio, 16000 / height);
    canvas.style.height = `${height}px`;
    canvas.width = view.width * ratio;
    canvas.height = height * ratio;
    this.pen = canvas.getContext("2d");
    this.pen.scale(ratio, ratio);
    this.pen.textBaseline = "middle";
    this.pen.textRendering = "optimizeSpeed"; // no ligatures in names
    this.scale = (view.width - view.gutter) / (view.to - view.from);
  }

  x(ns) {
    return Math.min(this.width, Math.max(this.gutter, this.gutter + (ns - this.from) * this.scale));
  }

  box(colour, left, top, width, height, alpha = 1) {
    Object.assign(this.pen, { fillStyle: colour, globalAlpha: alpha });
    this.pen.fillRect(left, top, width, height);
    this.pen.globalAlpha = 1;
  }

  text(words, colour, left, middle, room, weight = 400) {
    Object.assign(this.pen, { fillStyle: colour, font: `${weight} 11px ${this.colours.font}` });
    const fits = room / this.pen.measureText(words).width;
    const kept = Math.floor(words.length * fits) - 1;
    if (fits >= 1) this.pen.fillText(words, left, middle);
    else if (kept > 1) this.pen.fillText(`${words.slice(0, kept)}…`, left, middle, room);
  }

  ticks() {
    const least = Math.max(1, 100 / this.scale), power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    const first = Math.ceil(this.from / step), count = Math.floor(this.to / step) - first + 1;
    return { step, times: Array.from({ length: count }, (_, at) => (first + at) * step) };
  }

  axis() {
    const { step, times } = this.ticks();
    for (const time of times) {
      const words = instant(time, step, this.to), left = this.x(time);
      this.box(this.colours.line, left, 4, 1, AXIS_HEIGHT);
      if (left + words.length * 7 < this.width) this.text(words, this.colours.muted, left + 4, 13, 99);
    }
  }

  rows(rows, height) {
    const { text, muted, line, wash } = this.colours;
    for (const time of this.ticks().times) this.box(line, this.x(time), 0, 1, height, 0.6);
    for (const row of rows) {
      if (!row.track) {
        this.box(wash, 0, row.top, this.width, row.height - TRACK_GAP);
        this.text(row.heading, text, 10, row.top + 10, this.width - 20, 600);
        continue;
      }
      const mark = row.canFold ? (row.track.isFolded ? " ▸" : " ▾") : "";
      this.text(row.track.label + mark, muted, 10, row.top + 9, this.gutter - 14);
      if (row.levels) row.levels.forEach((bars, at) => this.level(bars, row.top + at * LEVEL_HEIGHT));
      else this.counter(row.track, row.top);
    }
  }

  // Bars narrower than a pixel share it, and it is as strong as they are busy.
  level(bars, top) {
    const height = LEVEL_HEIGHT - 1, pixels = new Map();
    for (const bar of within(bars, this.from, this.to)) {
      const left = this.x(bar.start), width = this.x(bar.end) - left;
      const busy = bar.events > 1 ? Math.min(1, bar.sum / (bar.end - bar.start) || 0) : 1;
      if (width < 1) {
        const pixel = pixels.get(Math.floor(left)) ?? { busy: 0, most: -1 };
        if (width > pixel.most) Object.assign(pixel, { most: width, look: bar.look });
        pixel.busy += width * busy;
        pixels.set(Math.floor(left), pixel);
        continue;
      }
      this.box(this.fill(bar.look), left, top, width - (width > 4), height, this.strength(bar.look, busy));
      if (width > 26 && this.isMatch(bar.look)) {
        const words = bar.events > 1 ? `${bar.events} merged` : bar.look.name;
        const ink = bar.look.kind in this.colours && busy > 0.6 ? "card" : "text";
        this.text(words, this.colours[ink], left + 4, top + 9, width - 8);
      }
    }
    for (const [left, { busy, look }] of pixels) {
      this.box(this.fill(look), left, top, 1, height, this.strength(look, Math.min(1, busy)));
    }
  }

  counter({ points, low, high, unit }, top) {
    const y = (value) => top + COUNTER_HEIGHT * (high - value) / (high - low);
    this.pen.beginPath();
    for (const { start, end, value } of within(points, this.from, this.to)) {
      const left = this.x(start);
      this.pen.rect(left, y(value), Math.max(this.x(end) - left, 0.5), y(0) - y(value));
    }
    this.pen.fillStyle = this.colours.accent;
    this.pen.fill();
    this.text(`to ${quantity(high)} ${unit ?? ""}`, this.colours.muted, 10, top + 25, this.gutter - 14);
  }

  isMatch(look) {
    return !this.wanted || look.name.toLowerCase().includes(this.wanted);
  }

  strength(look, busy) {
    return this.isMatch(look) ? 0.3 + 0.7 * busy : 0.08;
  }

  // GPU work has the colour of its class, as in the breakdown; host events that of their name.
  fill({ kind, hue }) {
    if (kind) return this.colours[kind] ?? this.colours.idle;
    return this.colours.isDark ? `oklch(48% 0.07 ${hue})` : `oklch(80% 0.08 ${hue})`;
  }
}
