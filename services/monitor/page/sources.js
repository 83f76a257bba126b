// A card for each source, with its moving skeletons.

import { Surface, arrange, byId, colour, compareNames, formatDuration, fromTemplate, label, plural, setText, shorten } from "./drawing.js";

const SHRINK = 0.004; // of the view toward the people, each frame; it grows at once
const NAMED_HEIGHT = 36; // pixels; a smaller figure has no room for a name
const NAMED_FIGURES = 30; // in a larger crowd the names would run together
const FRESH_SECONDS = 2;
const CONDITIONS = { live: "live", silent: "no signal", shed: "shed", ended: "ended" };

function boundsOf(points) {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  points.forEach((value, index) => {
    if (value === null) return;
    bounds[index % 2] = Math.min(bounds[index % 2], value);
    bounds[2 + (index % 2)] = Math.max(bounds[2 + (index % 2)], value);
  });
  return bounds;
}

class Source {
  card = fromTemplate("source-template");
  figures = [];
  drawn = [];
  message = this.card.querySelector(".message");

  constructor(name, page) {
    this.page = page;
    setText(this.card.querySelector(".name"), name);
    this.card.title = name;
    this.count = this.card.querySelector(".count");
    this.badge = this.card.querySelector(".condition");
    const canvas = this.card.querySelector("canvas");
    canvas.addEventListener("click", (event) => this.selectNear(event.offsetX, event.offsetY));
    this.surface = new Surface(canvas, this.card, (...area) => this.paint(...area));
    this.heardAt = performance.now();
  }

  setCondition(condition, seconds, hasTracks) {
    this.hasTracks = hasTracks;
    this.card.dataset.condition = this.condition = condition;
    setText(this.badge, CONDITIONS[condition]);
    const messages = { silent: `No frames for ${formatDuration(seconds)}`, shed: "Service overloaded", ended: "Ended" };
    if (condition !== "live") this.blank(messages[condition]);
  }

  take({ size, figures }) {
    this.heardAt = performance.now();
    this.figures = figures.map(([number, points]) => ({ number, points, bounds: boundsOf(points) })).filter(({ bounds }) => bounds.every(Number.isFinite));
    setText(this.message, this.figures.length ? "" : "Nobody in view");
    this.size = size;
    if (size) {
      this.view = [0, 0, ...size];
    } else if (this.figures.length) {
      const now = boundsOf(this.figures.flatMap(({ bounds }) => bounds));
      this.view = (this.view ?? now).map((edge, side) => (side < 2 ? Math.min : Math.max)(now[side], edge + SHRINK * (now[side] - edge)));
    }
    setText(this.count, this.figures.length > 1 ? plural(this.figures.length, "person", "people") : "");
    this.surface.invalidate();
  }

  /** Skeletons that stand still would pass for live ones. */
  blank(message) {
    if (this.message.textContent === message) return;
    this.figures = [];
    setText(this.message, message);
    setText(this.count, "");
    this.surface.invalidate();
  }

  selectNear(x, y) {
    const distance = (figure) => Math.hypot(figure.x - x, figure.y - y);
    const [nearest] = this.drawn.toSorted((a, b) => distance(a) - distance(b));
    if (nearest) this.page.selection.choose(nearest.track);
  }

  paint(pen, width, height) {
    this.drawn = [];
    if (!this.figures.length) return;
    const [left, top, right, bottom] = this.view;
    const [margin, headroom] = this.size ? [6, 0] : [10, 10 + height * 0.04];
    const scale = Math.min((width - 2 * margin) / (right - left || 1), (height - 2 * margin - headroom) / (bottom - top || 1));
    const x = (value) => width / 2 + (value - (left + right) / 2) * scale;
    const y = (value) => (height + headroom) / 2 + (value - (top + bottom) / 2) * scale;
    if (this.size) {
      pen.fillStyle = colour("page");
      pen.fillRect(x(left), y(top), (right - left) * scale, (bottom - top) * scale);
    }
    pen.lineCap = "round";
    for (const figure of this.figures) this.paintFigure(pen, figure, x, y);
  }

  paintFigure(pen, { number, points, bounds }, x, y) {
    const track = this.page.tracks.byNumber.get(number);
    const [left, top, right, bottom] = [x(bounds[0]), y(bounds[1]), x(bounds[2]), y(bounds[3])];
    const tall = bottom - top;
    const head = Math.max(1.5, tall / 20);
    const at = (joint) => (points[2 * joint] === null ? null : [x(points[2 * joint]), y(points[2 * joint + 1])]);
    if (track && track === this.page.selection.track && this.figures.length > 1) {
      pen.fillStyle = colour("band");
      pen.beginPath();
      pen.roundRect((left + right) / 2 - tall * 0.3, top - head - 3, tall * 0.6, tall + head + 7, 6);
      pen.fill();
    }
    pen.strokeStyle = pen.fillStyle = colour(track ? `track-${track.colour}` : "muted");
    pen.lineWidth = Math.min(4, Math.max(1, tall / 55));
    pen.beginPath();
    const join = (from, to) => from && to && (pen.moveTo(...from), pen.lineTo(...to));
    for (const [from, to] of this.page.settings.bones) if (from) join(at(from), at(to));
    join(at(0), at(1) && at(2) && at(1).map((value, axis) => (value + at(2)[axis]) / 2));
    pen.stroke();
    if (at(0)) {
      pen.beginPath();
      pen.arc(...at(0), head, 0, 2 * Math.PI);
      pen.fill();
    }
    if (!track) return;
    this.drawn.push({ track, x: (left + right) / 2, y: (top + bottom) / 2 });
    const name = shorten(track.estimate.track, 12);
    const hasRoom = tall >= NAMED_HEIGHT && this.figures.length <= NAMED_FIGURES;
    if (hasRoom) label(pen, name, at(0)?.[0] ?? (left + right) / 2, Math.max(7, top - head - 9), "center", "ink");
  }
}

export class SourceGrid {
  byName = new Map();
  isAnyLive = false;

  constructor(page) {
    this.page = page;
  }

  /** Each row is a name, a condition, the seconds of a silence, and whether it has tracks. Sources in trouble come first. */
  list(rows) {
    const names = new Set(rows.map(([name]) => name));
    for (const [name, source] of this.byName) {
      if (names.has(name)) continue;
      source.surface.remove();
      source.card.remove();
      this.byName.delete(name);
    }
    for (const [name, ...condition] of rows) {
      if (!this.byName.has(name)) this.byName.set(name, new Source(name, this.page));
      this.byName.get(name).setCondition(...condition);
    }
    this.isAnyLive = rows.some(([, condition]) => condition === "live");
    const ordered = [...names].sort((a, b) => this.isStalled(b) - this.isStalled(a) || compareNames(a, b));
    arrange(byId("sources"), ordered.map((name) => this.byName.get(name).card));
    byId("sources").dataset.density = names.size <= 3 ? "few" : names.size <= 10 ? "some" : "many";
  }

  isStalled(name) {
    return ["silent", "shed"].includes(this.byName.get(name)?.condition);
  }

  take(frames = []) {
    for (const frame of frames) this.byName.get(frame.source)?.take(frame);
    const oldest = performance.now() - 1000 * FRESH_SECONDS;
    for (const source of this.byName.values()) {
      if (source.condition === "live" && source.heardAt < oldest) source.blank(source.hasTracks ? "Waiting for frames" : "Nobody in view");
    }
  }

  onScreen() {
    const names = [...this.byName].filter(([, source]) => source.surface.visible).map(([name]) => name);
    return names.slice(0, this.page.settings.drawn_sources);
  }
}
