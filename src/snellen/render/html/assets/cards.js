// One sample: as a card in the list, or large. What the models share is shown once.

const FEW_SHAPES = 4; // a card labels this many of its shapes: the largest faults, and then hits
const CLASSES_ON_A_CARD = 3;

function swatch(data, model) {
  const dot = make("i", { className: "swatch" });
  dot.style.background = data.colours[data.models.indexOf(model)];
  return make("span", { className: "name", title: model.name }, dot, model.name);
}

// Enough decimals to tell two scores apart.
function printScores(...scores) {
  const gap = Math.abs(scores[0] - scores.at(-1));
  const digits = gap > UNCHANGED && gap < 0.01 ? 4 : 2;
  return scores.map((score) => (Number.isNaN(score) ? "–" : score.toFixed(digits).replace("-", "−")));
}

function makeHeading(data, row, { shown }, { changeOf }) {
  const pictures = partsOf(data, shown.at(-1), row).map((place) => data.parts[place]).filter((part) => part.name);
  const file = pictures.length === 1 && pictures[0].name !== data.ids[row] && pictures[0].name;
  const scores = shown[0].score && shown.map((model) => model.score[row]);
  const change = scores?.length === 2 && changeOf(row);
  const rise = change && change !== "unchanged" && scores[1] - scores[0];
  return [
    make("h5", {}, make("button", { className: "id", title: data.ids[row] }, data.ids[row]), file && make("small", { title: file }, file)),
    scores && make("p", { className: "scores" },
      make("small", {}, data.scoreName), ` ${printScores(...scores).join(" → ")} `,
      rise && make("b", { className: change }, (rise > 0 ? "+" : "") + printScores(rise, 0)[0])),
  ].filter(Boolean);
}

function makeFigure(data, picture, marks, filter, large) {
  const image = data.images[picture.slot];
  const caption = picture.caption && make("figcaption", {}, picture.caption);
  if (!image) return make("figure", {}, make("div", { className: "stage" }, picture.name), caption);
  for (const mark of marks) mark.faint = !mark.chosen;
  const isTruth = ({ tone }) => tone === "found" || tone === "miss";
  const drawn = large ? marks : marks.filter((mark) => mark.tone !== "ignored" && (mark.chosen || isTruth(mark)));
  const area = ({ boxes: [[a, b, c, d] = [0, 0, 0, 0]] }) => (c - a) * (d - b);
  const named = drawn.filter((mark) => mark.tone !== "found" && !mark.faint);
  named.sort((a, b) => (a.tone === "hit") - (b.tone === "hit") || area(b) - area(a));
  const first = named.slice(0, large ? 3 * FEW_SHAPES : FEW_SHAPES);
  const isLabelled = (shape) => first.includes(shape) || picture.shapes.includes(shape);
  const frame = makeFrame(data, picture, [...picture.shapes, ...drawn], isLabelled, large);
  const doubt = image.doubt && make("p", { className: "doubt" }, `⚠ ${image.doubt}`);
  return make("figure", {}, make("div", { className: "stage", title: picture.name ?? "" }, frame), caption, doubt);
}

// Pictures, with the marks on the first, and then facts. Without any image, names are facts too.
function makeParts(data, parts, marks, filter, large) {
  const [facts, pictures] = [parts.filter(Array.isArray), parts.filter((part) => !Array.isArray(part))];
  const pictured = pictures.some((picture) => "slot" in picture);
  const named = pictured ? [] : pictures.filter((one) => one.caption && one.name).map((one) => [one.caption, one.name]);
  const figures = pictured && pictures.map((one, place) => makeFigure(data, one, place ? [] : marks, filter, large));
  const rows = [...facts, ...named].flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]);
  return [figures && make("div", { className: "pictures" }, ...figures), rows.length && make("dl", {}, ...rows)];
}

// How a model did on a sample, in a line: its hits and faults, or else the type of its outcome.
function makeSummary(data, marks) {
  const counts = new Map();
  for (const { name, tone } of marks.filter(({ tone }) => tone in GLYPHS && tone !== "ignored")) {
    const key = data.scored ? tone : name;
    counts.set(key, { tone, count: (counts.get(key)?.count ?? 0) + 1 });
  }
  const overlaps = marks.filter((mark) => mark.tone === "hit").map((mark) => mark.overlap);
  const mean = overlaps.reduce((sum, one) => sum + one, 0) / overlaps.length;
  const items = [...counts].sort(([, a], [, b]) => BACK_TO_FRONT.indexOf(a.tone) - BACK_TO_FRONT.indexOf(b.tone));
  return make("span", { className: "outcomes" },
    ...items.map(([key, { tone, count }]) =>
      make("b", { className: tone, title: data.toneNames[tone] }, `${GLYPHS[tone]} ${data.scored ? count : key}`)),
    mean && make("small", { title: "The mean overlap of the hits" }, `${data.overlapName} ${mean.toFixed(2)}`));
}

// Every mark of a large picture. Pointing at one lights up its shape.
function makeMarkList(data, model, marks, pictured) {
  const listed = marks.filter((mark) => mark.tone !== "found");
  listed.sort((a, b) => b.chosen - a.chosen || BACK_TO_FRONT.indexOf(b.tone) - BACK_TO_FRONT.indexOf(a.tone));
  const items = listed.map((mark) => {
    const light = (on) => () => mark.elements?.forEach((one) => one.classList.toggle("lit", on));
    const lacks = pictured && (!mark.boxes.length ? "no box kept" : model.shapes.masks && !mark.mask && "no mask kept");
    const details = [mark.tone !== "suspect" && mark.tag, mark.overlap > 0 && `${data.overlapName} ${mark.overlap.toFixed(2)}`, lacks].filter(Boolean);
    const handlers = { onpointerenter: light(true), onpointerleave: light(false), onfocus: light(true), onblur: light(false) };
    return make("li", { className: mark.tone, title: mark.meaning, tabIndex: 0, ...handlers },
      make("b", {}, wordsFor(mark)), make("span", {}, mark.name), make("small", {}, details.join(" · ")));
  });
  const undrawn = pictured ? listed.filter((mark) => !mark.boxes.length).length : 0;
  const note = `${undrawn} of these cannot be drawn: a result keeps the boxes of only its best predictions.`;
  return [undrawn && make("p", { className: "doubt" }, note), make("ul", { className: "marks" }, ...items)];
}

// The classes behind a change in a sample's score. Each opens with every score, as the score counts.
function makeCauses(data, row, { shown, label }, go, large) {
  const changes = classChanges(row, shown);
  if (shown.at(-1).score?.[row] > shown[0].score?.[row]) changes.reverse();
  changes.sort((a, b) => (b.label === label) - (a.label === label));
  const notable = changes.filter(({ rise }, place) => !place || Math.abs(rise) >= 0.01);
  const buttons = notable.slice(0, large ? Infinity : CLASSES_ON_A_CARD).map(({ label, scores, rise }) => {
    const onclick = (event) => {
      event.stopPropagation();
      go({ open: data.ids[row], class: data.classes[label - 1], type: "", tag: "", min: "all" });
    };
    return make("button", { className: rise < 0 ? "broken" : "fixed", title: "Show this class, at every score", onclick },
      `${data.classes[label - 1]} `, make("b", {}, printScores(...scores).join(" → ")));
  });
  return buttons.length && make("p", { className: "causes" }, make("small", {}, `${data.scoreName} of`), ...buttons);
}

function makeBody(data, row, filter, go, large) {
  const lists = filter.shown.map((model) => partsOf(data, model, row));
  const told = lists.filter((list) => list.length);
  const differs = told[0]?.findIndex((place) => Array.isArray(data.parts[place]) && !told[1]?.includes(place));
  const common = told[0]?.slice(0, differs < 0 ? Infinity : differs); // facts after the first that differs stay apart
  const isShared = (place) => lists.length > 1 && !data.parts[place].own &&
    (Array.isArray(data.parts[place]) ? common.includes(place) : told.every((list) => list.includes(place)));
  const partsAt = (places) => places.map((place) => data.parts[place]);
  const shared = makeParts(data, partsAt((told[0] ?? []).filter(isShared)), [], filter, large);
  const pictured = hasPicture(data, row);
  const sides = filter.shown.map((model, place) => {
    const marks = marksOf(data, model, row, filter);
    const [pictures, facts] = makeParts(data, partsAt(lists[place].filter((one) => !isShared(one))), marks, filter, large);
    const line = make("p", { className: "line" }, data.models.length > 1 && swatch(data, model), makeSummary(data, marks));
    return make("div", { className: "side" }, pictures, line, facts, ...(large && data.scored ? makeMarkList(data, model, marks, pictured) : []));
  });
  const absent = !pictured && data.images.length > 0 && make("p", { className: "absent" }, "No picture in this file");
  const causes = makeCauses(data, row, filter, go, large);
  return [causes, shared.some(Boolean) && make("div", { className: "shared" }, ...shared), make("div", { className: "sides" }, ...sides), absent].filter(Boolean);
}

function makeCard(data, row, filter, chosen, go) {
  const onclick = () => getSelection().isCollapsed && go({ open: data.ids[row] });
  return make("article", { className: "example", onclick },
    make("header", {}, ...makeHeading(data, row, filter, chosen)), ...makeBody(data, row, filter, go, false));
}
