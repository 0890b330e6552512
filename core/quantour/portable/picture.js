// Draws the regions over two results, or one, with the others as they were entered.

const PLOT = { left: 58, top: 8, width: 290, height: 250 };
// Points along an axis: to frame the regions, and to draw them, first at every few.
const [ROUGH, FINE, STRIDE] = [24, 145, 3];

function shape(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  parent.append(element);
}

// Returns, for each point of a grid over the ranges, which levels hold it.
function scan(holds, ranges, count) {
  const [xs, ys = [0]] = ranges.map(([low, high]) =>
    Array.from({ length: count }, (_, i) => low + ((high - low) * i) / (count - 1)));
  return ys.map((y) => xs.map((x) => holds([x, y])));
}

// Does the same on a fine grid, asking only where the corners of a coarse cell disagree.
function refined(holds, ranges) {
  const coarse = scan(holds, ranges, (FINE - 1) / STRIDE + 1);
  const ends = (value) => [Math.floor(value / STRIDE), Math.ceil(value / STRIDE)];
  const place = (indices) => ranges.map(([low, high], axis) => low + ((high - low) * indices[axis]) / (FINE - 1));
  return scan(([i, j]) => {
    const corners = ends(Math.round(j)).flatMap((y) => ends(Math.round(i)).map((x) => coarse[y][x]));
    return new Set(corners.map(String)).size > 1 ? holds(place([i, j])) : corners[0];
  }, ranges.map(() => [0, FINE - 1]), FINE);
}

// Widens the ranges on each side that a region reaches, and then to hold the point.
function framed(holds, ranges, point) {
  for (let round = 0; round < 4; round++) {
    const grid = scan(holds, ranges, ROUGH).map((line) => line.map((held) => held.includes(1)));
    const reached = [
      [0, -1].map((i) => grid.some((line) => line.at(i))),
      [0, -1].map((i) => grid.at(i).includes(true)),
    ];
    ranges = ranges.map(([low, high], axis) => {
      const [down, up] = reached[axis].map((touches) => 0.15 * touches * (high - low));
      return [low - down, high + up];
    });
    if (!reached.slice(0, ranges.length).flat().includes(true)) break;
  }
  return ranges.map(([low, high], axis) => {
    const pad = 0.06 * (Math.max(high, point[axis]) - Math.min(low, point[axis]));
    return [Math.min(low, point[axis] - pad), Math.max(high, point[axis] + pad)];
  });
}

function ticks([low, high]) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = unit * [1, 2, 5, 10].find((factor) => (high - low) / (unit * factor) <= 5.5);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

// Returns whether any region shows.
function draw(svg, holds, window, point, names) {
  const ranges = framed(holds, window, point);
  const [grid, flat] = [refined(holds, ranges), ranges.length === 1];
  const { left, top, width } = PLOT;
  const height = flat ? 40 : PLOT.height;
  const share = (axis, value) => (value - ranges[axis][0]) / (ranges[axis][1] - ranges[axis][0]);
  const across = (value) => left + width * share(0, value);
  const up = (value) => top + height * (flat ? 0.5 : 1 - share(1, value));
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 360 ${top + height + 42}`);
  grid[0][0].forEach((_, level) => {
    const cell = (held, i, j) => (held[level] ? `M${i} ${grid.length - 1 - j}h1v1h-1z` : "");
    const d = grid.flatMap((line, j) => line.map((held, i) => cell(held, i, j))).join("");
    const transform = `translate(${left} ${top}) scale(${width / FINE} ${height / grid.length})`;
    shape(svg, "path", { class: "region", d, transform });
  });
  shape(svg, "rect", { class: "frame", x: left, y: top, width, height });
  for (const value of ticks(ranges[0])) {
    shape(svg, "text", { x: across(value), y: top + height + 15 }, value);
  }
  shape(svg, "text", { class: "name", x: left + width / 2, y: top + height + 35 }, names[0]);
  if (!flat) {
    for (const value of ticks(ranges[1])) {
      shape(svg, "text", { class: "side", x: left - 4, y: up(value) + 4 }, value);
    }
    const transform = `translate(11 ${top + height / 2}) rotate(-90)`;
    shape(svg, "text", { class: "name", transform }, names[1]);
  }
  shape(svg, "circle", { class: "point", cx: across(point[0]), cy: up(point[1]), r: 5 });
  return grid.flat(2).includes(1);
}
