// The panel of the selected track.

import { Surface, byId, fromTemplate,  setBar, setText } from "./drawing.js";
import { CostMatrix } from "./matrix.js";
import { paintProbability } from "./probability.js";
import { inWords, showState } from "./tracks.js";

export class Selection {
  track = null;
  matrix = new CostMatrix();

  constructor(settings) {
    this.settings = settings;
    this.chart = new Surface(byId("chart"), byId("chart"), (...area) => {
      if (this.track) paintProbability(...area, this.track, settings.decide_at, true);
    });
    this.alignment = new Surface(byId("matrix"), byId("matrix"), (...area) => {
      this.matrix.paint(...area, settings.sample_rate, this.track?.estimate.final ? "The track has closed" : "Waiting for costs");
    });
  }

  select(track) {
    if (track === this.track) return;
    this.track?.row.setAttribute("aria-pressed", "false");
    track?.row.setAttribute("aria-pressed", "true");
    Object.assign(this, { track, shown: null, matrix: new CostMatrix() });
    byId("selected").hidden = !track;
    byId("unselected").hidden = Boolean(track);
    if (track) byId("selected").style.setProperty("--own", `var(--track-${track.colour})`);
    this.take();
  }

  get wanted() {
    const estimate = this.track?.estimate;
    return estimate && !estimate.final ? [estimate.source, estimate.track] : null;
  }

  take(detail) {
    const estimate = this.track?.estimate;
    if (!estimate) return;
    if (detail?.number === this.track.number) this.matrix.take(detail);
    else if (estimate === this.shown) return;
    this.shown = estimate;
    setText(byId("selected-name"), `${estimate.source} / ${estimate.track}`);
    showState(byId("selected-state"), estimate);
    const reason = this.settings.reasons[estimate.reason] ?? inWords(estimate.reason ?? "");
    const seconds = Math.round(estimate.t - this.track.since);
    const counts = Object.entries(estimate.actions).map(([action, count]) => `${inWords(action)} × ${count}`);
    const seen = `${estimate.final ? "Closed after" : "Followed for"} ${seconds} s: ${counts.join(", ") || "no repetition"}.`;
    setText(byId("selected-reason"), `${seen} ${reason}`);
    setText(byId("matrix-action"), this.matrix.action ? `to the ${inWords(this.matrix.action)} reference` : "");
    this.showClasses(estimate.classifiers);
    this.chart.invalidate();
    this.alignment.invalidate();
  }

  showClasses(answers) {
    const classes = Object.keys(answers?.fda ?? {});
    const body = byId("classes").tBodies[0];
    byId("classes").hidden = !classes.length;
    if (body.rows.length !== classes.length) body.replaceChildren(...classes.map(() => fromTemplate("class-template")));
    classes.forEach((name, index) => {
      const [title, ...cells] = body.rows[index].cells;
      setText(title, name);
      ["fda", "pca"].forEach((classifier, column) => {
        const share = answers[classifier]?.[name] ?? 0;
        setBar(cells[column].firstElementChild, share);
        setText(cells[column].lastElementChild, share.toFixed(2));
      });
    });
  }
}
