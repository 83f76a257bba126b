// The table of tracks.

import { Surface, arrange, byId, compareNames, fromTemplate, setBar, setText } from "./drawing.js";
import { leader, paintProbability } from "./probability.js";

const CLOSED_SECONDS = 30; // for which a final estimate can still be read
const CLOSED_ROWS = 20;
const WORDED = ["state", "label", "reason", "action", "repetitions", "final"]; // most estimates change none of these

export const inWords = (code) => code.replaceAll("_", " ");

export function showState(pill, estimate) {
  if (pill.dataset.state !== estimate.state) pill.dataset.state = estimate.state;
  setText(pill, estimate.label === null ? inWords(estimate.state) : `decided: ${estimate.label}`);
}

class Track {
  row = fromTemplate("track-template");

  constructor({ number, colour, since, estimate }, settings, onSelect) {
    Object.assign(this, { number, colour, since });
    const part = (name) => this.row.querySelector(`.${name}`);
    this.parts = Object.fromEntries(["state", "reason", "action", "phase", "fda", "pca"].map((name) => [name, part(name)]));
    setText(part("name"), estimate.track);
    setText(part("where"), estimate.source);
    part("who").title = `${estimate.source}/${estimate.track}`;
    this.row.style.setProperty("--own", `var(--track-${colour})`);
    this.row.addEventListener("click", () => onSelect(this));
    this.surface = new Surface(this.row.querySelector("canvas"), this.row, (pen, width, height) => {
      setBar(this.parts.phase, this.estimate.final ? 0 : (this.estimate.phase ?? 0));
      paintProbability(pen, width, height, this, settings.decide_at, false);
    });
  }

  take({ estimate, history }) {
    const { parts, estimate: before } = this;
    this.estimate = estimate;
    this.history = history ?? this.history;
    this.surface.invalidate();
    if (!history && WORDED.every((field) => estimate[field] === before[field])) return;
    showState(parts.state, estimate);
    setText(parts.reason, inWords(estimate.reason ?? ""));
    const count = new Map(Object.entries(estimate.actions)).get(estimate.action);
    const action = estimate.action === null ? "none now" : `${inWords(estimate.action)} × ${count ?? 0}`;
    setText(parts.action, estimate.final ? "closed" : action);
    for (const name of history ? ["fda", "pca"] : []) {
      const shares = estimate.classifiers?.[name] ?? {};
      const best = Object.keys(shares).length ? leader(shares) : null;
      setText(parts[name].firstElementChild, shares[best]?.toFixed(2) ?? "–");
      setText(parts[name].lastElementChild, best ?? "");
    }
    if (estimate.final) {
      this.closedAt = performance.now();
      this.row.classList.add("closed");
    }
  }
}

function compareTracks({ estimate: a, closedAt: aClosed }, { estimate: b, closedAt: bClosed }) {
  return (bClosed ?? Infinity) - (aClosed ?? Infinity) || compareNames(a.source, b.source) || compareNames(a.track, b.track);
}

/** Open tracks by name, then those that have just closed. */
export class TrackTable {
  byNumber = new Map();
  ordered = [];

  constructor(settings, onSelect) {
    Object.assign(this, { settings, onSelect });
  }

  /** Returns whether tracks came, closed or went. */
  take(changes = [], listed = null) {
    for (const change of changes) {
      if (!this.byNumber.has(change.number)) {
        this.byNumber.set(change.number, new Track(change, this.settings, this.onSelect));
      }
      this.byNumber.get(change.number).take(change);
    }
    const oldest = performance.now() - 1000 * CLOSED_SECONDS;
    if (!listed && !changes.some((change) => change.estimate.final) && !(this.ordered.at(-1)?.closedAt < oldest)) return false;

    this.listed = listed ? new Set(listed) : this.listed;
    let closed = 0;
    this.keep((track) => (track.estimate.final ? track.closedAt >= oldest && ++closed <= CLOSED_ROWS : this.listed.has(track.number)));
    return true;
  }

  keep(isWanted) {
    this.ordered = [];
    for (const track of [...this.byNumber.values()].sort(compareTracks)) {
      if (isWanted(track)) {
        this.ordered.push(track);
      } else {
        track.surface.remove();
        track.row.remove();
        this.byNumber.delete(track.number);
      }
    }
    arrange(byId("tracks"), this.ordered.map((track) => track.row));
  }
}
