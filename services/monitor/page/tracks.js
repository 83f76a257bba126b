// The table of tracks.

import { Surface, arrange, byId, compareNames, fromTemplate, inWords, setBar, setText } from "./drawing.js";
import { leader, paintProbability } from "./probability.js";

const WORDED = ["state", "label", "reason", "action", "repetitions", "final"]; // most estimates change none of these

export const reasonFor = (code, { reasons }) => (Object.hasOwn(reasons, code) ? reasons[code] : { summary: inWords(code ?? "") });

export function showState(pill, estimate) {
  if (pill.dataset.state !== estimate.state) pill.dataset.state = estimate.state;
  setText(pill, estimate.label === null ? inWords(estimate.state) : `decided: ${estimate.label}`);
}

class Track {
  row = fromTemplate("track-template");
  isStalled = false; // its source sends nothing

  constructor({ number, colour, estimate }, settings, onSelect) {
    Object.assign(this, { number, colour, settings, since: estimate.start ?? estimate.t });
    this.identity = [estimate.source, estimate.track, estimate.start]; // which outlasts a break in the connection
    this.key = JSON.stringify(this.identity);
    this.row.dataset.key = this.key;
    const part = (name) => this.row.querySelector(`.${name}`);
    this.parts = Object.fromEntries(["state", "reason", "action", "phase", "fda", "pca"].map((name) => [name, part(name)]));
    setText(part("name"), estimate.track);
    setText(part("where"), estimate.source);
    part("who").title = `${estimate.source}/${estimate.track}`;
    this.row.style.setProperty("--own", `var(--track-${colour})`);
    this.row.addEventListener("click", () => onSelect(this));
    this.surface = new Surface(this.row.querySelector("canvas"), this.row, (pen, width, height) => {
      setBar(this.parts.phase, this.estimate.final || this.isStalled ? 0 : (this.estimate.phase ?? 0));
      paintProbability(pen, width, height, this, settings.models, false);
    });
  }

  take({ estimate, history }) {
    const { parts, estimate: before } = this;
    this.estimate = estimate;
    this.history = history ?? this.history;
    this.surface.invalidate();
    if (!history && WORDED.every((field) => estimate[field] === before[field])) return;
    showState(parts.state, estimate);
    setText(parts.reason, reasonFor(estimate.reason, this.settings).summary);
    this.showAction();
    for (const name of history ? ["fda", "pca"] : []) {
      const shares = estimate.classifiers?.[name] ?? {};
      const best = Object.keys(shares).length ? leader(shares) : null;
      setText(parts[name].firstElementChild, shares[best]?.toFixed(2) ?? "–");
      setText(parts[name].lastElementChild, best ?? "");
    }
    this.row.classList.toggle("closed", estimate.final);
  }

  showAction() {
    const { action, actions, final } = this.estimate;
    const count = new Map(Object.entries(actions)).get(action);
    const doing = action === null ? "none now" : `${inWords(action)} × ${count ?? 0}`;
    setText(this.parts.action, final ? "closed" : this.isStalled ? "no frames" : doing);
    this.row.classList.toggle("stalled", this.isStalled && !final);
  }
}

const compareTracks = ({ estimate: a }, { estimate: b }) => compareNames(a.source, b.source) || compareNames(a.track, b.track);

/** Open tracks by name, then those that have just closed, the latest first. */
export class TrackTable {
  byNumber = new Map();
  ordered = [];
  openCount = 0;
  focused = null; // the key of the row that had the keyboard's focus, until the user moves it

  constructor(settings, onSelect) {
    Object.assign(this, { settings, onSelect });
    addEventListener("focusin", ({ target }) => (this.focused = target.dataset?.key ?? null));
    addEventListener("pointerdown", ({ target }) => (this.focused = target.closest(".track")?.dataset.key ?? null));
  }

  take(changes = []) {
    for (const change of changes) {
      if (!this.byNumber.has(change.number)) {
        this.byNumber.set(change.number, new Track(change, this.settings, this.onSelect));
      }
      this.byNumber.get(change.number).take(change);
    }
  }

  /** Give rows to the listed tracks. The selected one is kept too, for its panel. */
  list(numbers, selected) {
    const listed = numbers.map((number) => this.byNumber.get(number));
    const open = listed.filter((track) => !track.estimate.final).sort(compareTracks);
    this.ordered = [...open, ...listed.filter((track) => track.estimate.final)];
    this.openCount = open.length;
    const rows = new Set(numbers);
    for (const [number, track] of this.byNumber) {
      if (rows.has(number)) continue;
      track.row.remove();
      if (number === selected) continue;
      track.surface.remove();
      this.byNumber.delete(number);
    }
    arrange(byId("tracks"), this.ordered.map((track) => track.row));
  }

  clear() {
    this.list([], null);
  }

  /** The open track with this key, or else the one that closed last. */
  find(key) {
    return [...this.ordered, ...this.byNumber.values()].find((track) => track.key === key);
  }

  markStalled(isStalled) {
    for (const track of this.ordered) {
      if (track.isStalled === isStalled(track.estimate.source)) continue;
      track.isStalled = !track.isStalled;
      track.showAction();
      track.surface.invalidate();
    }
  }

  /** A row that an outage hid or replaced gets the focus back. */
  restoreFocus() {
    if (this.focused && document.activeElement === document.body) this.find(this.focused)?.row.focus({ preventScroll: true });
  }
}
