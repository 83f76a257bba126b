// The panel of the selected track.

import { Surface, byId, formatDuration, fromTemplate, inWords, setBar, setText } from "./drawing.js";
import { CostMatrix } from "./matrix.js";
import { leader, paintProbability } from "./probability.js";
import { reasonFor, showState } from "./tracks.js";

const CALIBRATION = {
  true: "Calibrated for this site.",
  false: "Not calibrated: the probability allows for doubt about this site.",
};

/** It stays on the person whom the user chose. Until there is one, it follows an open track until that closes. */
export class Selection {
  track = null;
  wanted = null; // the identity of its track, which is kept while that track is not to be had
  isChosen = false;
  matrix = new CostMatrix();

  constructor(settings) {
    this.settings = settings;
    this.chart = new Surface(byId("chart"), byId("chart"), (...area) => {
      if (this.track) paintProbability(...area, this.track, settings.models, true);
    });
    this.alignment = new Surface(byId("matrix"), byId("matrix"), (...area) => {
      this.matrix.paint(...area, settings.sample_rate, this.track?.estimate.final ? "The track has closed" : "Waiting for costs");
    });
  }

  choose(track) {
    this.isChosen = true;
    this.show(track);
    const panel = document.querySelector("aside");
    if (getComputedStyle(panel).position === "static") panel.scrollIntoView(); // it lies below the lists
  }

  follow(tracks, isLive) {
    const isKept = this.track && tracks.byNumber.get(this.track.number) === this.track && !this.track.estimate.final;
    const own = isKept ? this.track : this.wanted && tracks.find(JSON.stringify(this.wanted));
    const mayMove = !this.isChosen && isLive && (!own || (own.estimate.final && tracks.openCount));
    this.show((mayMove ? tracks.ordered[0] : own) ?? null);
  }

  show(track) {
    if (track === this.track) return;
    this.track?.row.setAttribute("aria-pressed", "false");
    track?.row.setAttribute("aria-pressed", "true");
    Object.assign(this, { track, wanted: track?.identity ?? this.wanted, shown: null, matrix: new CostMatrix() });
    byId("selected").hidden = !track;
    byId("unselected").hidden = Boolean(track);
    const gone = this.isChosen ? `${this.wanted[0]} / ${this.wanted[1]} is no longer followed. ` : "";
    setText(byId("unselected"), `${gone}Select a track to see its evidence and alignment.`);
    if (track) byId("selected").style.setProperty("--own", `var(--track-${track.colour})`);
    this.take();
  }

  take(detail) {
    const estimate = this.track?.estimate;
    if (!estimate) return;
    const isStalled = this.track.isStalled && !estimate.final;
    if (detail?.number === this.track.number) this.matrix.take(detail);
    else if (estimate === this.shown && isStalled === this.wasStalled) return;
    Object.assign(this, { shown: estimate, wasStalled: isStalled });
    setText(byId("selected-name"), `${estimate.source} / ${estimate.track}`);
    showState(byId("selected-state"), estimate);
    const { summary, meaning, remedy } = reasonFor(estimate.reason, this.settings);
    const duration = formatDuration(estimate.t - this.track.since);
    const counts = Object.entries(estimate.actions).map(([action, count]) => `${inWords(action)} × ${count}`);
    const cadence = estimate.cadence ? `, at a cadence of ${Math.round(estimate.cadence)} a minute` : "";
    const seen = `${estimate.final ? "Closed after" : "Followed for"} ${duration}: ${counts.join(", ") || "no repetition"}${cadence}.`;
    setText(byId("selected-reason"), `${isStalled ? "Its source has stopped sending frames. " : ""}${seen} ${meaning ?? summary}`);
    setText(byId("selected-remedy"), remedy ?? "");
    setText(byId("selected-calibration"), estimate.probability ? CALIBRATION[estimate.calibrated] : "");
    setText(byId("matrix-action"), this.matrix.action ? `to the ${inWords(this.matrix.action)} reference` : "");
    this.showClasses(estimate.classifiers);
    this.showAnswers(Object.entries(estimate.answers ?? {}));
    this.chart.invalidate();
    this.alignment.invalidate();
  }

  /** Each model's own, where the models have different classes. */
  showAnswers(answers) {
    const list = byId("answers");
    list.parentElement.hidden = !answers.length;
    if (list.children.length !== answers.length) list.replaceChildren(...answers.map(() => fromTemplate("answer-template")));
    answers.forEach(([model, verdict], index) => {
      const [name, pill, lean] = list.children[index].children;
      const { summary, meaning, remedy } = reasonFor(verdict?.reason, this.settings);
      const best = verdict?.probability && leader(verdict.probability);
      setText(name, model);
      showState(pill, verdict ?? { state: "no_evidence", label: null });
      setText(lean, [best && `${best} ${verdict.probability[best].toFixed(2)}.`, meaning ?? summary, remedy].filter(Boolean).join(" "));
    });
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
