// The scrolling cost matrix: time runs to the right, the reference's phase upward.

import { colour, label } from "./drawing.js";

const SAMPLES = 90;

function ramp(share) {
  const stops = ["alike", "middling", "unlike"].map(colour);
  const step = share < 0.5 ? 0 : 1;
  return [1, 3, 5].map((at) => {
    const [from, to] = [step, step + 1].map((stop) => parseInt(stops[stop].slice(at, at + 2), 16));
    return from + (to - from) * (2 * share - step);
  });
}

export class CostMatrix {
  columns = new Map(); // by sample
  newest = 0;
  action = null;

  /** Details overlap, and a newer one corrects the path's last few samples. */
  take({ action, sample, costs, path }) {
    if (action !== this.action) this.columns.clear();
    Object.assign(this, { action, newest: sample });
    costs.forEach((row, index) => {
      const at = sample - costs.length + 1 + index;
      const phase = path[index] >= 0 ? path[index] : (this.columns.get(at)?.phase ?? -1);
      const least = Math.min(...row); // the DP counts from it too
      this.columns.set(at, { row: row.map((cost) => cost - least), phase });
    });
    for (const at of this.columns.keys()) if (at <= sample - SAMPLES) this.columns.delete(at);
  }

  picture(phases) {
    const sorted = Float32Array.from([...this.columns.values()].flatMap(({ row }) => row)).sort();
    const [low, high] = [0.02, 0.98].map((share) => sorted[Math.floor(share * (sorted.length - 1))]);
    const shades = Array.from({ length: 64 }, (_, level) => [...ramp(level / 63), 255]);
    const image = new ImageData(SAMPLES, phases);
    for (const [sample, { row }] of this.columns) {
      const x = sample - this.newest + SAMPLES - 1;
      if (x >= SAMPLES) continue;
      row.slice(0, phases).forEach((cost, phase) => {
        const level = Math.round(63 * Math.min(1, Math.max(0, (cost - low) / (high - low) || 0)));
        image.data.set(shades[level], 4 * ((phases - 1 - phase) * SAMPLES + x));
      });
    }
    const picture = new OffscreenCanvas(SAMPLES, phases);
    picture.getContext("2d").putImageData(image, 0, 0);
    return picture;
  }

  paint(pen, width, height, sampleRate, emptyMessage) {
    const [left, right, top, bottom] = [32, width - 5, 5, height - 18];
    const phases = this.columns.get(this.newest)?.row.length;
    pen.fillStyle = colour("band");
    pen.fillRect(left, top, right - left, bottom - top);
    label(pen, "1", left - 6, top + 3, "right");
    label(pen, "0", left - 6, bottom - 3, "right");
    label(pen, `−${SAMPLES / sampleRate} s`, left, height - 7);
    label(pen, "now", right, height - 7, "right");
    pen.save();
    pen.rotate(-Math.PI / 2);
    label(pen, "reference phase", -(top + bottom) / 2, left - 14, "center");
    pen.restore();
    if (!phases) return label(pen, emptyMessage, (left + right) / 2, (top + bottom) / 2, "center");

    pen.imageSmoothingEnabled = false;
    pen.drawImage(this.picture(phases), left, top, right - left, bottom - top);
    pen.beginPath();
    let before = -1;
    for (let index = 0; index < SAMPLES; index++) {
      const phase = this.columns.get(this.newest - SAMPLES + 1 + index)?.phase ?? -1;
      const point = [left + ((index + 0.5) / SAMPLES) * (right - left), bottom - ((phase + 0.5) / phases) * (bottom - top)];
      if (phase >= 0 && before >= 0 && Math.abs(phase - before) < phases / 2) pen.lineTo(...point);
      else pen.moveTo(...point);
      before = phase;
    }
    Object.assign(pen, { strokeStyle: colour("path"), lineWidth: 2.25, lineCap: "round" });
    pen.stroke();
  }
}
