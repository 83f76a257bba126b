// A track's probability over time. With two classes, up is the first and down the second.
// With more, it is the probability of the class that leads now.

import { colour, label, shorten } from "./drawing.js";

const SPANS = [15, 30, 60]; // seconds shown, the least that holds the track

export function leader(shares) {
  return Object.keys(shares).reduce((best, name) => (shares[name] > shares[best] ? name : best));
}

/** The probability at which the models of these classes give a label. Without classes, the first classifier's. */
function threshold(models, classes) {
  const own = models.filter((model) => model.decide_at && classes.every((name) => model.classes.includes(name)));
  return Math.min(1, ...(classes.length ? own : own.slice(0, 1)).map((model) => model.decide_at));
}

export function paintProbability(pen, width, height, track, models, withAxes) {
  const { estimate, history, since } = track;
  const classes = Object.keys(estimate.probability ?? {});
  const decideAt = threshold(models, classes);
  const isPair = classes.length <= 2;
  const shown = isPair ? classes[0] : leader(estimate.probability);
  const span = SPANS.find((seconds) => seconds >= estimate.t - since) ?? SPANS.at(-1);
  const start = Math.max(since, estimate.t - span);
  const [left, right, top, bottom] = withAxes ? [32, width - 5, 18, height - 34] : [0, width - 4, 2, height - 2];
  const x = (t) => left + (Math.max(t - start, 0) / span) * (right - left);
  const y = (share) => bottom - share * (bottom - top);
  const floor = isPair ? 1 - decideAt : 0;

  pen.fillStyle = colour("band");
  pen.fillRect(left, y(decideAt), right - left, y(floor) - y(decideAt));
  pen.fillStyle = colour("line");
  for (const share of [0, 1]) pen.fillRect(left, Math.round(y(share)), right - left, 1);

  if (withAxes) {
    for (const share of isPair ? [floor, 0.5, decideAt] : [0, 0.5, decideAt]) {
      label(pen, share.toFixed(2), left - 6, y(share), "right");
    }
    const step = span / 3;
    for (let age = Math.ceil((start - since) / step) * step; since + age <= start + span + 1e-6; age += step) {
      const at = x(since + age);
      label(pen, `${age} s`, at, height - 7, at > right - 16 ? "right" : "center");
    }
    if (shown !== undefined) label(pen, `▲ ${shorten(shown, 40)}`, left, top - 9, "left", "ink");
    if (classes.length === 2) label(pen, `▼ ${shorten(classes[1], 40)}`, left, bottom + 10, "left", "ink");
    if (!history.length) label(pen, "No evidence yet", (left + right) / 2, y(0.5), "center");
  }
  if (!history.length) return;

  for (const [name, ink, dash] of [["pca", "muted", [4, 3]], ["fda", `track-${track.colour}`, []]]) {
    let level;
    pen.beginPath();
    history.forEach(([t, answers], index) => {
      if (history[index + 1]?.[0] <= start) return;
      if (level !== undefined) pen.lineTo(x(t), level);
      level = y(answers[name]?.[shown]);
      pen.lineTo(x(t), level);
    });
    pen.lineTo(x(estimate.t), level);
    pen.strokeStyle = pen.fillStyle = colour(ink);
    pen.lineWidth = dash.length ? 1.25 : 2;
    pen.setLineDash(dash);
    pen.stroke();
    pen.beginPath();
    pen.arc(x(estimate.t), level, dash.length ? 2 : 3, 0, 2 * Math.PI);
    pen.fill();
  }
}
