// A picture: its image, with shapes over it as SVG and their labels as text.

const USUAL_WIDTH = 340; // of a card, in pixels
const TAG_HEIGHT = 15;

let thumbnails;
function thumbnail(slot) {
  thumbnails ??= JSON.parse(document.getElementById("images").textContent);
  return thumbnails[slot];
}

function draw(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Runs go down the columns. Each column becomes the rows at which the mask starts or stops.
function maskColumns({ size: [height, width], runs }) {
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
  const transform = `scale(${1 / mask.size[1]} ${1 / mask.size[0]})`;
  const paths = [draw("path", { class: "area", d: area }), draw("path", { class: "edge", d: edge })];
  return draw("g", { transform }, ...paths);
}

// Coordinates as fractions of the image, which is how the overlay is measured.
function inFractions(shape, image) {
  const sides = shape.normalised ? [1, 1] : [image.width, image.height];
  const scaled = (rows = []) => rows.map((row) => row.map((value, i) => value / sides[i % 2]));
  return { ...shape, boxes: scaled(shape.boxes), points: scaled(shape.points), limbs: scaled(shape.limbs) };
}

function drawShape({ role, boxes, points, limbs, mask }) {
  const centres = boxes.length === 2 ? boxes.map(([a, b, c, d]) => [(a + c) / 2, (b + d) / 2]) : [];
  const paths = {
    box: boxes.map(([a, b, c, d]) => `M${a} ${b}H${c}V${d}H${a}z`),
    line: [...limbs, centres.flat()].filter((line) => line.length).map((line) => `M${line.join(" ")}`),
    dots: [...points, ...centres].map(([x, y]) => `M${x} ${y}h0.0001`),
  };
  const drawn = Object.entries(paths).map(([kind, d]) => draw("path", { class: kind, d: d.join("") }));
  return draw("g", { class: role }, ...(mask ? [drawMask(mask)] : []), ...drawn);
}

// A truth's label stands above its box and a prediction's below, or else on the other side. One
// that would cover another even so is shown only when the picture is enlarged.
function makeTags(shapes, ratio) {
  const width = Math.min(USUAL_WIDTH, 0.75 * USUAL_WIDTH * ratio);
  const high = (TAG_HEIGHT * ratio) / width;
  const taken = [];
  return shapes.map(({ role, label, boxes, points }) => {
    const box = boxes[0] ?? (points[0] && [...points[0], ...points[0]]);
    if (!label || !box) return "";
    const [left, top, right, bottom] = box.map((value) => Math.min(Math.max(value, 0), 1));
    const wide = (6 * label.length + 8) / width;
    const fits = left + wide < 1 || right < wide;
    const x = fits ? left : right - wide;
    const y = (below) => Math.min(Math.max(below ? bottom : top - high, 0), 1 - high);
    const isFree = (below) =>
      taken.every((one) => x > one.x + one.wide || one.x > x + wide || Math.abs(one.y - y(below)) > 0.9 * high);
    const usual = role === "prediction";
    const below = [usual, !usual].find(isFree);
    if (below !== undefined) taken.push({ x, wide, y: y(below) });
    const tag = make("span", { className: `tag ${role}${below === undefined ? " crowded" : ""}` }, label);
    tag.style[fits ? "left" : "right"] = `${100 * (fits ? left : 1 - right)}%`;
    const edge = (below ?? usual) ? `${100 * bottom}%` : `${100 * top}% - ${TAG_HEIGHT}px`;
    tag.style.top = `clamp(0px, ${edge}, 100% - ${TAG_HEIGHT}px)`;
    return tag;
  });
}

function makePicture(picture) {
  const image = thumbnail(picture.slot);
  const caption = picture.caption && make("figcaption", {}, picture.caption);
  if (!image) return make("figure", {}, make("div", { className: "stage" }, "No picture"), caption);
  const shapes = picture.shapes.map((shape) => inFractions(shape, image));
  const frame = make(
    "div",
    { className: "frame" },
    make("img", { src: `data:image/webp;base64,${image.webp}`, alt: picture.name }),
    draw("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, ...shapes.map(drawShape)),
    ...makeTags(shapes, image.width / image.height),
  );
  frame.style.setProperty("--ratio", image.width / image.height);
  const stage = make("button", { className: "stage", title: picture.name }, frame);
  stage.onclick = () => {
    stage.closest(".example").classList.toggle("enlarged");
    stage.scrollIntoView({ block: "nearest" });
  };
  return make("figure", {}, stage, caption);
}
