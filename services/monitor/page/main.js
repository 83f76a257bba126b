// Asks the monitor what has changed, draws it, and asks again. A hidden page gets no animation frames,
// so it stops asking, and the monitor stops taking frames and details for it.

import { byId, formatCount, plural, repaintStale, setText } from "./drawing.js";
import { showBanner, showContent, showMonitorLost, showService } from "./health.js";
import { Selection } from "./selection.js";
import { SourceGrid } from "./sources.js";
import { TrackTable } from "./tracks.js";

const RETRY_SECONDS = 1;
const STALE_SECONDS = 2.5; // without an answer, after which nothing is shown as live
const ANSWER_SECONDS = 10;
const animationFrame = () => new Promise(requestAnimationFrame);
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

class Page {
  settings = { models: [] };
  known = {}; // the newest of each part of the updates
  tracks = new TrackTable(this.settings, (track) => this.selection.choose(track));
  sources = new SourceGrid(this);
  selection = new Selection(this.settings);
  isStale = false;

  clear() {
    this.known = {};
    this.tracks.clear();
    this.sources.list([]);
    this.selection.show(null);
  }

  /** Hide everything until the next update. */
  suspend(cause, refusal) {
    this.isStale = true;
    showMonitorLost(cause, refusal);
  }

  request() {
    return { sources: this.sources.onScreen(), selected: this.selection.wanted, filter: byId("filter").value.trim() };
  }

  take(update) {
    const { tracks, sources, selection } = this;
    const { service, listed, selected, open } = Object.assign(this.known, update);
    if (update.service || this.isStale) showService(service, this.settings);
    this.isStale = false;
    this.settings.models = service.status?.models ?? this.settings.models;
    const isLive = Boolean(service.status);
    tracks.take(update.tracks);
    if (update.sources) sources.list(update.sources);
    if (update.listed || "selected" in update) tracks.list(listed, selected);
    if (update.listed || update.sources) tracks.markStalled((name) => sources.isStalled(name));
    selection.follow(tracks, isLive);
    sources.take(update.frames);
    selection.take(update.detail);
    const shown = tracks.openCount;
    setText(byId("unlisted"), shown < open ? `${formatCount(shown)} of ${plural(open, "track")} listed; the filter finds others` : "");
    const isFiltered = Boolean(byId("filter").value);
    const isBusy = service.status?.sources > 0 || open > 0 || sources.isAnyLive;
    showContent({ lists: isBusy || sources.byName.size > 0 || tracks.byNumber.size > 0 || (isLive && isFiltered), advice: !isBusy });
    tracks.restoreFocus();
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

/** Returns whether the page was away, so that it should reconnect at once. */
async function follow(page, query) {
  const address = new URL(`stream?${query}`, location);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = Object.assign(new WebSocket(address), { binaryType: "arraybuffer" });
  const decoder = new TextDecoder();
  let watchdog;
  const watch = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => page.suspend(document.hidden ? "away" : "silent"), 1000 * STALE_SECONDS);
  };
  const ask = () => {
    if (socket.readyState !== WebSocket.OPEN) return null;
    socket.send(JSON.stringify(page.request()));
    watch();
    return next(socket);
  };
  try {
    watch();
    await next(socket);
    page.clear();
    for (let answer = ask(), message; (message = await answer); ) {
      const answeredAt = Date.now(); // unlike performance.now, it runs while the machine sleeps
      await animationFrame();
      if (Date.now() - answeredAt > 1000 * STALE_SECONDS) return true; // that answer is old by now
      page.take(JSON.parse(decoder.decode(message.data)));
      answer = ask();
      repaintStale();
    }
    return false;
  } finally {
    clearTimeout(watchdog);
    socket.close();
  }
}

const page = new Page();
for (let wasAway = false; ; wasAway = false) {
  await animationFrame();
  const query = new URLSearchParams({ token: new URLSearchParams(location.hash.slice(1)).get("token") ?? "" });
  const response = await fetch(`settings?${query}`, { signal: AbortSignal.timeout(1000 * ANSWER_SECONDS) }).catch(() => null);
  try {
    if (response?.ok) {
      Object.assign(page.settings, await response.json());
      showBanner("notice", page.settings.notice);
      wasAway = await follow(page, query);
      page.suspend(wasAway ? "away" : "silent");
    } else {
      page.suspend(response ? "refused" : "stopped", await response?.text());
    }
  } catch (error) {
    page.suspend("silent");
    reportError(error);
  }
  page.clear();
  if (!wasAway) await pause(RETRY_SECONDS);
}
