// The service's figures, and what to do when there is nothing to show.

import { byId, formatCount, formatDuration, plural, setText } from "./drawing.js";

const MONITOR_LOST = {
  away: ["Connecting", "Catching up", "This page takes no updates while it is hidden.", []],
  silent: ["No monitor", "The monitor is not answering", "Check that it is still running. This page connects by itself.", []],
  stopped: ["No monitor", "The monitor has stopped", "This page will carry on when it runs again:", ["streamstyle monitor"]],
};

export function showBanner(id, text) {
  byId(id).hidden = !text;
  setText(byId(id), text);
}

function showLink(state, text) {
  byId("link").dataset.state = state;
  setText(byId("link"), text);
}

function showAdvice(title, text, commands) {
  setText(byId("empty-title"), title);
  setText(byId("empty-text"), text);
  setText(byId("empty-commands"), commands.join("\n"));
}

export function showContent({ lists, advice }) {
  document.querySelector("main").hidden = !lists;
  byId("empty").hidden = !advice;
}

/** Each is a sentence, and the seconds since it was last true. */
function showProblems(problems) {
  const list = byId("problems");
  list.hidden = !problems.length;
  list.classList.toggle("warning", problems.some(([, age]) => !age));
  while (list.children.length > problems.length) list.lastElementChild.remove();
  problems.forEach(([text, age], index) => {
    const item = list.children[index] ?? list.appendChild(document.createElement("li"));
    item.classList.toggle("muted", age > 0);
    setText(item, age ? `${text} (ended ${formatDuration(age)} ago)` : text);
  });
}

function showOutage(link, ...advice) {
  showLink("down", link);
  showAdvice(...advice);
  showProblems([]);
  setText(byId("models"), "");
  byId("health").hidden = true;
}

export function showMonitorLost(cause, refusal) {
  showOutage(...(MONITOR_LOST[cause] ?? ["Refused", "The monitor refused this page", refusal, []]));
  showContent({ lists: false, advice: true });
  document.body.classList.add("lost");
}

export function showService({ status, frame_rate: frameRate, silence, recent, totals, problems }, settings) {
  document.body.classList.remove("lost");
  if (!status) {
    const serve = settings.is_default_endpoint ? "streamstyle serve" : `streamstyle serve --estimates ${settings.endpoint}`;
    const text = `${silence[0].toUpperCase()}${silence.slice(1).replaceAll("`", "")}. This page connects by itself.`;
    const commands = ["# start the service", serve, "# or see simulated walkers, on a page of their own", "streamstyle demo --web"];
    return showOutage("No service", "No service is connected", text, commands);
  }
  showLink("live", "Live");
  showAdvice("No source is sending frames", "The service is running. Send it a camera or a recording:", [
    "streamstyle camera 0",
    "streamstyle replay FILE --loop",
  ]);
  const figures = {
    "frame-rate": frameRate === null ? "–" : formatCount(frameRate),
    lag: status.lag < 10 ? `${formatCount(1000 * status.lag)} ms` : `${formatCount(status.lag)} s`,
    "source-count": formatCount(status.sources),
    "track-count": formatCount(status.tracks),
  };
  for (const [id, text] of Object.entries(figures)) setText(byId(id), text);
  for (const id of ["rejected", "lost", "skipped"]) {
    setText(byId(id), formatCount(recent[id]));
    byId(id).title = `In the last minute; ${formatCount(totals[id])} since the service started`;
  }
  byId("health").hidden = false;
  const refused = `${plural(recent.refused, "detection")} got no track in the last minute, at the limit on tracks`;
  showProblems(recent.refused ? [[refused, 0], ...problems] : problems);
  setText(byId("models"), `Models: ${status.models.map((model) => model.name).join(", ")}`);
}
