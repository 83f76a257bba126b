// What every part of the page draws with. Text from the wire only ever goes through setText and fillText.

export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
export const formatCount = (value) => Math.round(value).toLocaleString("en");
export const plural = (count, one, many = `${one}s`) => `${formatCount(count)} ${count === 1 ? one : many}`;
export const inWords = (code) => code.replaceAll("_", " ");

export function formatDuration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setBar(bar, share) {
  bar.firstElementChild.style.transform = `scaleX(${share})`;
}

const colours = new Map();

/** A colour of the style sheet. */
export function colour(name) {
  if (!colours.has(name)) {
    colours.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
  }
  return colours.get(name);
}

const surfaces = new Map();
const stale = new Set();
const sizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) surfaces.get(target)?.resize(contentRect);
});

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  colours.clear();
  for (const surface of surfaces.values()) surface.invalidate();
});

const watched = new Map();
const visibility = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) watched.get(target)?.show(isIntersecting);
});

/** A canvas that is painted only when it is stale and `holder` is on the screen. */
export class Surface {
  visible = false;
  width = 0;
  height = 0;

  constructor(canvas, holder, paint) {
    Object.assign(this, { canvas, holder, paint });
    surfaces.set(canvas, this);
    watched.set(holder, this);
    sizes.observe(canvas);
    visibility.observe(holder);
  }

  resize({ width, height }) {
    Object.assign(this, { width, height });
    this.invalidate();
  }

  show(visible) {
    this.visible = visible;
    this.canvas.style.visibility = visible ? "" : "hidden"; // each canvas is a layer that the browser sorts every frame
    this.invalidate();
  }

  invalidate() {
    if (this.visible) stale.add(this);
  }

  repaint() {
    const { canvas, width, height } = this;
    if (!width || !height) return;
    const [across, down] = [width, height].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
    const pen = canvas.getContext("2d");
    pen.reset();
    pen.scale(across / width, down / height);
    pen.font = '11px system-ui, "Liberation Sans", sans-serif';
    pen.lineJoin = "round";
    this.paint(pen, width, height);
  }

  remove() {
    sizes.unobserve(this.canvas);
    visibility.unobserve(this.holder);
    surfaces.delete(this.canvas);
    watched.delete(this.holder);
    stale.delete(this);
  }
}

export function repaintStale() {
  for (const surface of stale) surface.repaint();
  stale.clear();
}

export function label(pen, text, x, y, align = "left", ink = "muted") {
  pen.fillStyle = colour(ink);
  pen.textAlign = align;
  pen.textBaseline = "middle";
  pen.fillText(text, x, y);
}

/** Names mostly differ at their ends, so the middle is left out. */
export function shorten(text, length) {
  const letters = [...text];
  const head = Math.floor(length / 3);
  return letters.length > length ? [...letters.slice(0, head), "…", ...letters.slice(head + 1 - length)].join("") : text;
}

const collator = new Intl.Collator("en", { numeric: true });
export const compareNames = collator.compare;

/** Put the children in this order, moving only those that are out of place, and never the one with the focus, which would lose it. */
export function arrange(parent, children) {
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next || child === document.activeElement) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}
