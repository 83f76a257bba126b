// The service's figures, and what to do when there is nothing to show.

import { byId, formatCount, plural, setText } from "./drawing.js";
import { inWords } from "./tracks.js";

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

export function showContent(hasContent) {
  document.querySelector("main").hidden = !hasContent;
  byId("empty").hidden = hasContent;
}

function showOutage(link, ...advice) {
  showLink("down", link);
  showAdvice(...advice);
  showBanner("problems", "");
  setText(byId("models"), "");
  byId("health").hidden = true;
}

export function showMonitorLost(refusal) {
  if (refusal) showOutage("Refused", "The monitor refused this page", refusal, []);
  else showOutage("No monitor", "The monitor has stopped", "This page will carry on when it runs again:", ["streamstyle monitor"]);
  showContent(false);
}

function problemsOf(status) {
  const rejected = Object.entries(status.frames.rejected).map(([reason, count]) => `${inWords(reason)} ${formatCount(count)}`);
  return [
    ...status.problems,
    rejected.length && `Frames rejected since the service started, by reason: ${rejected.join(", ")}.`,
    (status.thinned || status.set_aside) && `Overloaded: ${plural(status.thinned, "source")} thinned, ${formatCount(status.set_aside)} set aside.`,
    status.refused_people && `${plural(status.refused_people, "detection")} got no track, at the limit on tracks.`,
  ].filter(Boolean);
}

export function showService({ status, frame_rate: frameRate, silence }, settings) {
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
  const { frames } = status;
  const figures = {
    "frame-rate": frameRate === null ? "–" : formatCount(frameRate),
    lag: status.lag < 10 ? `${formatCount(1000 * status.lag)} ms` : `${formatCount(status.lag)} s`,
    "source-count": formatCount(status.sources),
    "track-count": formatCount(status.tracks),
    rejected: formatCount(Object.values(frames.rejected).reduce((sum, count) => sum + count, 0)),
    lost: formatCount(frames.lost),
    skipped: formatCount(frames.skipped),
  };
  for (const [id, text] of Object.entries(figures)) setText(byId(id), text);
  byId("health").hidden = false;
  showBanner("problems", problemsOf(status).join("\n"));
  setText(byId("models"), `Models: ${status.models.map((model) => model.name).join(", ")}`);
}
