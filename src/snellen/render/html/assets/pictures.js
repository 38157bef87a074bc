// A picture: its image, with shapes over it as SVG and their labels as text.
// Coordinates are fractions of the image.

const TAG_HEIGHT = 16;
const GLYPHS = { hit: "✓", false: "✕", miss: "○", suspect: "?", ignored: "–" };
const BACK_TO_FRONT = ["ignored", "found", "input", "truth", "hit", "prediction", "false", "miss", "suspect"];

function draw(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// COCO writes a run as 5 bits a letter, and from the fourth on as a difference from two before.
function runsOf(counts) {
  const runs = [];
  for (let at = 0; at < counts.length; ) {
    let [value, shift, letter] = [0, 0, 32];
    for (; letter & 32; shift += 5) value |= ((letter = counts.charCodeAt(at++) - 48) & 31) << shift;
    if (letter & 16) value |= -1 << shift;
    runs.push(value + (runs.length > 2 ? runs.at(-2) : 0));
  }
  return runs;
}

// Runs go down the columns. Each column becomes the rows at which the mask starts or stops.
function maskColumns([height, width, counts]) {
  const runs = typeof counts === "string" ? runsOf(counts) : counts;
  const columns = Array.from({ length: width + 1 }, () => []);
  let at = 0;
  runs.forEach((length, place) => {
    const end = Math.min(at + length, height * width);
    while (place % 2 && at < end) {
      const x = Math.floor(at / height);
      const stop = Math.min(end, (x + 1) * height);
      columns[x].push(at - x * height, stop - x * height);
      at = stop;
    }
    at = end;
  });
  return columns;
}

function drawMask(mask) {
  let area = "";
  let edge = "";
  maskColumns(mask).forEach((rows, x, columns) => {
    for (let i = 0; i < rows.length; i += 2) {
      area += `M${x} ${rows[i]}h1V${rows[i + 1]}h-1z`;
      edge += `M${x} ${rows[i]}h1M${x} ${rows[i + 1]}h1`;
    }
    // Where just one of two neighbouring columns is filled, there is an upright edge.
    const both = [...rows, ...(columns[x - 1] ?? [])].sort((a, b) => a - b);
    for (let i = 0; i < both.length; i += 2) {
      if (both[i] < both[i + 1]) edge += `M${x} ${both[i]}V${both[i + 1]}`;
    }
  });
  const transform = `scale(${1 / mask[1]} ${1 / mask[0]})`;
  const paths = [draw("path", { class: "area", d: area }), draw("path", { class: "edge", d: edge })];
  return draw("g", { transform }, ...paths);
}

function drawShape({ tone, faint, boxes, points, mask }, skeleton) {
  const centres = boxes.length === 2 ? boxes.map(([a, b, c, d]) => [(a + c) / 2, (b + d) / 2]) : [];
  const limbs = points.length === 17 ? skeleton.map((ends) => ends.flatMap((end) => points[end])) : [];
  const whole = (numbers) => numbers.length && !numbers.includes(null);
  const paths = {
    box: boxes.map(([a, b, c, d]) => `M${a} ${b}H${c}V${d}H${a}z`),
    line: [...limbs, centres.flat()].filter(whole).map((line) => `M${line.join(" ")}`),
    dots: [...points, ...centres].filter(whole).map(([x, y]) => `M${x} ${y}h0.0001`),
  };
  const drawn = Object.entries(paths).filter(([, d]) => d.length).map(([kind, d]) => draw("path", { class: kind, d: d.join("") }));
  const classes = [tone, faint && "faint", (mask || limbs.length) && "outlined"].filter(Boolean);
  return draw("g", { class: classes.join(" ") }, ...(mask ? [drawMask(mask)] : []), ...drawn);
}

// A class that has only a number would read as a part of the score beside it.
const wordsFor = ({ tone, label, score, tag }) =>
  [GLYPHS[tone], score >= 0 && /^\d+$/.test(label) ? `class ${label}:` : label, Number.isFinite(score) && score.toFixed(2), tone === "suspect" && `(${tag})`].filter(Boolean).join(" ");

// A label stands above its box, or else below or inside it. One that would cover another even so
// waits until its shape is pointed at. This runs whenever a picture changes its size.
const tagPlacer = new ResizeObserver((entries) => {
  const measured = entries.map(({ target }) => all(target, ".tag").reverse().map((tag) => [tag, tag.offsetWidth]));
  for (const [place, { target, contentRect: { width, height } }] of entries.entries()) {
    if (!target.isConnected) tagPlacer.unobserve(target);
    const taken = [];
    for (const [tag, wide] of measured[place]) {
      const [left, top, , bottom] = tag.corners.map((value, i) => value * (i % 2 ? height : width));
      const x = Math.max(0, Math.min(left - 1, width - wide));
      const places = [top - TAG_HEIGHT, bottom, top].map((y) => Math.max(0, Math.min(y, height - TAG_HEIGHT)));
      const y = places.find((y) => taken.every((one) => x > one.x + one.wide || one.x > x + wide || Math.abs(one.y - y) >= TAG_HEIGHT));
      if (y !== undefined && !tag.matches(".spare")) taken.push({ x, y, wide });
      tag.classList.toggle("crowded", y === undefined);
      tag.style.translate = `${x}px ${y ?? places[0]}px`;
    }
  }
});

// In a large frame, a list can light up each shape's `elements`, which include a spare label.
function makeFrame(data, picture, shapes, isLabelled, large) {
  const { src, width, height } = data.images[picture.slot];
  const layered = [...shapes].sort((a, b) => BACK_TO_FRONT.indexOf(a.tone) - BACK_TO_FRONT.indexOf(b.tone));
  const overlay = draw("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  const lens = make("div", { className: "lens" }, make("img", { src, alt: picture.name ?? "" }), overlay);
  const frame = make("div", { className: "frame" }, lens);
  for (const shape of layered) {
    shape.elements = [overlay.appendChild(drawShape(shape, data.skeleton))];
    const point = shape.points.find(([x]) => x !== null);
    const corners = shape.boxes[0] ?? (point && [...point, ...point]);
    if (corners && shape.label && shape.tone !== "found" && (large || isLabelled(shape))) {
      const className = `tag ${shape.tone}${isLabelled(shape) ? "" : " spare"}`;
      shape.elements.push(lens.appendChild(make("span", { className, corners }, wordsFor(shape))));
    }
  }
  frame.style.setProperty("--ratio", width / height);
  tagPlacer.observe(frame);
  return frame;
}
