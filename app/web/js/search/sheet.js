// Paints strokes on a canvas. A stroke is {erases, points}, and a point is {x, y, width} in UNITS.

export const UNITS = 1000; // across the pad, whatever its size on the screen

const midway = (a, b) => [(a.x + b.x) / 2, (a.y + b.y) / 2];

export class Sheet {
  constructor(canvas, options) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", options);
  }

  prepare(side, ink, paper) {
    Object.assign(this, { ink, paper });
    this.canvas.width = this.canvas.height = side;
    this.context.scale(side / UNITS, side / UNITS);
    this.context.lineCap = "round";
  }

  replay(strokes) {
    this.context.fillStyle = this.paper;
    this.context.fillRect(0, 0, UNITS, UNITS);
    for (const stroke of strokes) this.paint(stroke);
  }

  /** Each point bends a curve between the midpoints on either side of it, so there are no corners. */
  paint({ erases, points }, from = 0) {
    const { context } = this;
    context.strokeStyle = context.fillStyle = erases ? this.paper : this.ink;
    for (let index = from; index < points.length; index++) {
      const point = points[index];
      context.beginPath();
      if (index === 0) {
        context.arc(point.x, point.y, point.width / 2, 0, 2 * Math.PI);
        context.fill();
        continue;
      }
      const bend = points[index - 1];
      context.lineWidth = bend.width;
      context.moveTo(...midway(points[index - 2] ?? bend, bend));
      context.quadraticCurveTo(bend.x, bend.y, ...midway(bend, point));
      context.stroke();
    }
  }

  hasDarkMarks() {
    const { data } = this.context.getImageData(0, 0, this.canvas.width, this.canvas.height);
    for (let index = 0; index < data.length; index += 4) if (data[index] < 128) return true;
    return false;
  }
}

/** `toBlob` waits for an idle moment, which costs more than encoding a small canvas does. */
export function toPng(canvas) {
  const binary = atob(canvas.toDataURL("image/png").split(",")[1]);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return new File([bytes], "query.png", { type: "image/png" });
}
