// Asks the monitor what has changed, draws it, and asks again. A hidden page gets no animation frames,
// so it stops asking, and the monitor stops taking frames and details for it.

import { byId, formatCount, plural, repaintStale, setText } from "./drawing.js";
import { showBanner, showContent, showMonitorLost, showService } from "./health.js";
import { Selection } from "./selection.js";
import { SourceGrid } from "./sources.js";
import { TrackTable } from "./tracks.js";

const RETRY_SECONDS = 1;
const ANSWER_SECONDS = 10;
const animationFrame = () => new Promise(requestAnimationFrame);
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

class Page {
  settings = {};
  tracks = new TrackTable(this.settings, (track) => this.select(track));
  sources = new SourceGrid(this);
  selection = new Selection(this.settings);
  chosen = null; // by the user; otherwise the page follows the first open track
  open = 0;

  select(track) {
    this.chosen = track;
    this.selection.select(track);
  }

  clear() {
    this.tracks.keep(() => false);
    this.sources.list([]);
    this.selection.select(null);
  }

  request() {
    return { sources: this.sources.onScreen(), selected: this.selection.wanted, filter: byId("filter").value.trim() };
  }

  take(update) {
    const { tracks, sources, selection } = this;
    if (update.service) {
      this.isLive = Boolean(update.service.status);
      showService(update.service, this.settings);
      if (!this.isLive) this.clear();
    }
    const relisted = tracks.take(update.tracks, update.listed);
    if (relisted || update.sources) sources.list(update.sources);
    if (relisted) this.reselect();
    sources.take(update.frames);
    selection.take(update.detail);
    this.open = update.open ?? this.open;
    const listed = tracks.listed.size;
    setText(byId("unlisted"), listed < this.open ? `${formatCount(listed)} of ${plural(this.open, "track")} listed; the filter finds others` : "");
    showContent(this.isLive && Boolean(sources.byName.size || byId("filter").value));
  }

  reselect() {
    const { ordered } = this.tracks;
    const current = this.selection.track;
    if (ordered.includes(current) && (current === this.chosen || !current.estimate.final)) return;
    // After a break in the connection, the user's choice comes back as a new row.
    const { source, track } = this.chosen?.estimate ?? {};
    this.chosen = ordered.find(({ estimate }) => estimate.source === source && estimate.track === track) ?? null;
    this.selection.select(this.chosen ?? ordered[0] ?? null);
  }
}

/** Resolves with the socket's next message, or null if it closes or stays silent. */
function next(socket) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, 1000 * ANSWER_SECONDS, null);
    socket.onopen = socket.onmessage = socket.onclose = (event) => {
      clearTimeout(timer);
      resolve(event.type === "close" ? null : event);
    };
  });
}

async function follow(page, query) {
  const address = new URL(`stream?${query}`, location);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = Object.assign(new WebSocket(address), { binaryType: "arraybuffer" });
  const decoder = new TextDecoder();
  const ask = () => {
    if (socket.readyState !== WebSocket.OPEN) return null;
    socket.send(JSON.stringify(page.request()));
    return next(socket);
  };
  try {
    await next(socket);
    page.clear();
    for (let answer = ask(), message; (message = await answer); ) {
      await animationFrame();
      page.take(JSON.parse(decoder.decode(message.data)));
      answer = ask();
      repaintStale();
    }
  } finally {
    socket.close();
  }
}

const page = new Page();
for (;;) {
  await animationFrame();
  const query = new URLSearchParams({ token: new URLSearchParams(location.hash.slice(1)).get("token") ?? "" });
  const response = await fetch(`settings?${query}`, { signal: AbortSignal.timeout(1000 * ANSWER_SECONDS) }).catch(() => null);
  try {
    if (response?.ok) {
      Object.assign(page.settings, await response.json());
      showBanner("notice", page.settings.notice);
      await follow(page, query);
    } else {
      page.clear();
      showMonitorLost(await response?.text());
    }
  } catch (error) {
    reportError(error);
  }
  await pause(RETRY_SECONDS);
}
