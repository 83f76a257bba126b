// Visitors in each period as bars, and above them one class's share with its interval.
// An incomplete period is hatched, and one that is still open is outlined.

import { byId, colour, formatCount, label, repaintStale, setText, shorten, Surface } from "./drawing.js";

const ASK_SECONDS = 2;
const SLOTS = 26;
const LABEL_PIXELS = 64;
let chart = { sources: [] };

function hatch(pen, left, top, width, height) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, width, height);
  pen.clip();
  pen.beginPath();
  for (let x = left - (left % 7) - height; x < left + width; x += 7) {
    pen.moveTo(x, top + height);
    pen.lineTo(x + height, top);
  }
  pen.strokeStyle = colour("line");
  pen.stroke();
  pen.restore();
}

function paint(pen, width, height) {
  const periods = chart.periods?.slice(-SLOTS) ?? [];
  const [left, shareTop, shareBottom, barTop, bottom] = [34, 8, height * 0.45, height * 0.6, height - 18];
  const slot = (width - left) / SLOTS;
  const most = Math.max(1, ...periods.map(({ people }) => people ?? 0));
  const y = (share) => shareBottom - share * (shareBottom - shareTop);
  const shown = byId("counts-class").value;
  const labelEvery = Math.ceil(LABEL_PIXELS / slot);

  for (const share of [0, 0.5, 1]) {
    pen.fillStyle = colour("line");
    pen.fillRect(left, Math.round(y(share)), width - left, 1);
    label(pen, `${100 * share}%`, left - 4, y(share), "right");
  }
  periods.forEach(({ start, people, share, incomplete, open }, index) => {
    const middle = left + (index + 0.5) * slot;
    const tall = ((people ?? 0) / most) * (bottom - barTop);
    if (incomplete) hatch(pen, middle - slot / 2, shareTop, slot, bottom - shareTop);
    pen.fillStyle = pen.strokeStyle = colour("accent");
    pen[open ? "strokeRect" : "fillRect"](middle - 0.35 * slot, bottom - tall, 0.7 * slot, tall);
    if (share?.[shown]) {
      const [low, best, high] = share[shown];
      pen.fillStyle = colour("track-1");
      pen.fillRect(middle - 1, y(high), 2, y(low) - y(high));
      pen.beginPath();
      pen.arc(middle, y(best), 3.5, 0, 2 * Math.PI);
      pen.fill();
    }
    label(pen, people === null ? "?" : formatCount(people), middle, bottom - tall - 8, "center", "ink");
    if (index % labelEvery === 0) label(pen, start.slice(11, chart.every % 60 ? 19 : 16), middle, height - 7, "center");
  });
}

function offer(select, names, chosen = select.value) {
  if (names.join("/") !== [...select.options].map(({ value }) => value).join("/")) {
    select.replaceChildren(...names.map((name) => new Option(shorten(name, 40), name)));
  }
  if (names.includes(chosen)) select.value = chosen;
  select.hidden = !names.length;
}

function describeNewest() {
  const newest = chart.periods.findLast(({ open }) => !open);
  if (!newest) return "The first period is still open.";
  const shown = byId("counts-class").value;
  const [low, best, high] = newest.share?.[shown]?.map((share) => Math.round(100 * share)) ?? [];
  const parts = [
    `From ${newest.start.slice(11, 19)}: ${newest.people ?? "an unknown number of"} ${newest.people === 1 ? "visitor" : "visitors"}`,
    best === undefined ? "" : `${best}% ${shown} (${low}-${high}%)`,
    newest.notes,
  ];
  return parts.filter(Boolean).join("; ");
}

const surface = new Surface(byId("counts-chart"), byId("counts"), paint);

async function refresh() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? "";
  const source = byId("counts-source").value;
  const response = await fetch(`counts?${new URLSearchParams({ token, source })}`).catch(() => null);
  const answer = response?.ok ? await response.json() : { sources: [] };
  if (source !== byId("counts-source").value) return; // the user has chosen another since
  chart = answer;
  byId("counts").hidden = !chart.sources.length;
  if (!chart.sources.length) return;
  offer(byId("counts-source"), chart.sources, chart.source);
  offer(byId("counts-class"), Object.keys(chart.periods.findLast(({ share }) => share)?.share ?? {}));
  setText(byId("counts-newest"), describeNewest());
  surface.invalidate();
  repaintStale();
}

byId("counts-source").onchange = byId("counts-class").onchange = refresh;
for (;;) {
  await new Promise(requestAnimationFrame); // which a hidden page does not get
  await refresh().catch(reportError);
  await new Promise((resolve) => setTimeout(resolve, 1000 * ASK_SECONDS));
}
