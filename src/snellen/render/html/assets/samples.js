// A section's samples: unpacking them, and choosing and ordering those that a view asks for.
// A mark is one thing to count, which holds at the threshold's stops from `low` to before `high`.

const ARRAYS = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float64: Float64Array };
const FAULTS = ["false", "miss"];
const UNCHANGED = 1e-9;

async function unpack({ packed, gzip }) {
  const text = atob(gzip);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const whole = new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip")));
  return packed === "json" ? whole.json() : new ARRAYS[packed](await whole.arrayBuffer());
}

// Where each sample's marks start, if only those of the samples in `kept` are stored.
function starts(counts, kept) {
  const first = new Uint32Array(counts.length + 1);
  counts.forEach((count, row) => (first[row + 1] = first[row] + (!kept || kept[row] ? count : 0)));
  return first;
}

async function readSamples(json) {
  const data = JSON.parse(json);
  const owners = [data, ...data.models.flatMap((model) => [model, model.shapes])];
  await Promise.all(owners.flatMap((owner) =>
    Object.keys(owner).filter((key) => owner[key]?.packed).map(async (key) => (owner[key] = await unpack(owner[key])))));
  for (const model of data.models) {
    model.first = starts(model.count);
    model.firstShape = starts(model.count, model.shapes.pictured);
    model.firstTerm = model.termCount && starts(model.termCount);
  }
  data.types = data.types.map(([name, tone, meaning]) => ({ name, tone, meaning }));
  data.scored = data.stops.length > 1; // predictions have scores, and a sample has many marks
  return data;
}

function partsOf(data, model, row) {
  return data.examples[model.examples[row] - 1] ?? [];
}

const hasPicture = (data, row) =>
  data.models.some((model) => partsOf(data, model, row).some((place) => "slot" in data.parts[place]));

// The classes whose score on a sample differs between two models, those that fell furthest first.
function classChanges(row, [before, after]) {
  if (!before.firstTerm || !after?.firstTerm) return [];
  const terms = ({ firstTerm, termLabel, termScore }) =>
    new Map(Array.from(termLabel.slice(firstTerm[row], firstTerm[row + 1]), (label, at) => [label, termScore[firstTerm[row] + at]]));
  const now = terms(after);
  const changes = [...terms(before)].map(([label, old]) => ({ label, scores: [old, now.get(label)], rise: now.get(label) - old }));
  return changes.filter(({ rise }) => Math.abs(rise) > UNCHANGED).sort((a, b) => a.rise - b.rise);
}

// Turn the address's words into places in the data. A name that is not there matches nothing.
function resolve(data, view) {
  const named = (name) => data.models.find((model) => model.name === name);
  const [base, ...others] = data.models;
  const alone = named(view.model) ?? (others.length ? null : base);
  const place = (list, name) => (name ? list.indexOf(name) + 1 || -1 : 0);
  const least = view.min === "all" ? -Infinity : parseFloat(view.min);
  const above = data.stops.findIndex((stop) => (stop ?? -Infinity) >= least);
  return {
    shown: alone ? [alone] : [base, named(view.new) ?? others[0]],
    stop: Number.isNaN(least) ? data.start : Math.max(data.lowest, above < 0 ? data.stops.length - 1 : above),
    label: place(data.classes, view.class),
    tag: place(data.tags, view.tag),
    slice: place(data.slices.map((one) => one.join(": ")), view.slice),
    types: view.type && data.types.map(({ name, tone }) => [name, data.totals[tone]].includes(view.type)),
    doubted: data.types.some(({ name, tone }) => tone === "suspect" && name === view.type),
    narrowed: Boolean(view.class || view.type || view.tag),
    words: (view.q ?? "").trim().toLowerCase(),
  };
}

function searchText(data, row) {
  const places = new Set(data.models.flatMap((model) => partsOf(data, model, row)));
  const texts = [...places].map((place) => data.parts[place].name ?? data.parts[place][1]);
  return [data.ids[row], ...texts].join("\n").toLowerCase();
}

// One model's marks on some rows: a count of each type, and for each row whether any passes the
// filters and how many of those are faults. A sample without scores counts once for a type.
function tally(data, model, rows, { stop, label, tag, types }) {
  const counts = new Uint32Array(data.types.length);
  const lastRow = new Int32Array(data.types.length).fill(-1);
  const passes = new Uint8Array(data.ids.length);
  const faults = new Uint32Array(data.ids.length);
  const isFault = types || data.types.map(({ tone }) => FAULTS.includes(tone));
  const { first, low, high, type, label: labels, tag: tags } = model;
  for (const row of rows) {
    for (let at = first[row]; at < first[row + 1] && stop < high[at]; at++) {
      if (stop < low[at] || (label && labels[at] !== label) || (tag && tags[at] !== tag)) continue;
      const kind = type[at];
      if (!data.scored && lastRow[kind] === row) continue;
      lastRow[kind] = row;
      counts[kind]++;
      if (!types || types[kind]) passes[row] = 1;
      if (isFault[kind]) faults[row]++;
    }
  }
  return { counts, passes, faults };
}

const byClassScore = ({ shown, label, types, tag }) => label && !types && !tag && shown[1]?.firstTerm;

// The rows of a view in order, with each model's counts on them and the sizes of the changes.
function choose(data, view, filter) {
  const { shown, words, slice, narrowed } = filter;
  const width = Math.ceil(data.ids.length / 8);
  if (words) data.texts ??= data.ids.map((_, row) => searchText(data, row));
  const within = [...data.ids.keys()].filter((row) =>
    (!words || data.texts[row].includes(words)) &&
    (!slice || (data.members[(slice - 1) * width + (row >> 3)] >> (row & 7)) & 1) &&
    (!view.pictured || hasPicture(data, row)));
  const tallyAll = (rows) => new Map(data.models.map((model) => [model, tally(data, model, rows, filter)]));
  let tallies = tallyAll(within);
  let rows = within.filter((row) => !narrowed || shown.some((model) => tallies.get(model).passes[row]));

  const [before, after] = [shown[0], shown.at(-1)];
  const compared = before !== after && Boolean(after.score);
  const rise = (row) => (compared && after.score[row] - before.score[row]) || 0;
  const changeOf = (row) => (rise(row) < -UNCHANGED ? "broken" : rise(row) > UNCHANGED ? "fixed" : "unchanged");
  const changes = compared && { broken: 0, fixed: 0, unchanged: 0 };
  if (compared) for (const row of rows) changes[changeOf(row)]++;
  if (compared && view.change) {
    rows = rows.filter((row) => changeOf(row) === view.change);
    tallies = tallyAll(within.filter((row) => changeOf(row) === view.change));
  }

  const [old, now] = [before, after].map((model) => tallies.get(model).faults);
  const sign = view.change === "fixed" ? -1 : 1;
  const keys = [(row) => -(data.ids[row].toLowerCase() === words)];
  if (filter.doubted) keys.push((row) => -Math.max(before.suspicion[row], after.suspicion[row]));
  if (!data.labelled) keys.push((row) => -old[row] - now[row]);
  if (byClassScore(filter)) {
    keys.push((row) => sign * (classChanges(row, shown).find(({ label }) => label === filter.label)?.rise ?? 0));
  }
  if (before === after ? narrowed : narrowed || !compared) {
    keys.push((row) => (before === after ? -now[row] : sign * (old[row] - now[row])));
  }
  if (compared) keys.push((row) => Object.keys(changes).indexOf(changeOf(row)), (row) => -Math.abs(rise(row)));
  if (after.score) keys.push((row) => (Number.isNaN(after.score[row]) ? 2 : after.score[row]));
  keys.push((row) => -now[row], (row) => -after.badness[row]);
  const keyed = rows.map((row) => [...keys.map((key) => key(row)), row]);
  keyed.sort((a, b) => {
    let place = 0;
    while (a[place] === b[place] && place < keys.length) place++;
    return a[place] - b[place];
  });
  return { rows: keyed.map((one) => one.at(-1)), tallies, changes, changeOf };
}

// The marks of one sample that hold at the threshold, each with its shape if the page has that.
function marksOf(data, model, row, { stop, label, tag, types }) {
  const { shapes } = model;
  const marks = [];
  for (let at = model.first[row]; at < model.first[row + 1]; at++) {
    if (stop < model.low[at] || stop >= model.high[at]) continue;
    const mark = { ...data.types[model.type[at]], label: data.classes[model.label[at] - 1] ?? "", boxes: [], points: [] };
    mark.chosen = (!label || model.label[at] === label) && (!tag || model.tag[at] === tag) && (!types || types[model.type[at]]);
    mark.tag = data.tags[model.tag[at] - 1];
    if (shapes.pictured?.[row]) {
      const place = model.firstShape[row] + at - model.first[row];
      const size = model.firstShape.at(-1);
      const read = (column = []) =>
        [...column.slice((place * column.length) / size, ((place + 1) * column.length) / size)].map((step) => (step ? (step - 1) / 4095 : null));
      mark.boxes = [read(shapes.box), read(shapes.linked_box)].filter((box) => box[0] != null);
      mark.points = read(shapes.keypoints).flatMap((x, i, flat) => (i % 2 ? [] : [[x, flat[i + 1]]]));
      mark.mask = shapes.masks?.[shapes.mask[place] - 1];
      mark.score = shapes.score?.[place] / 100;
      mark.overlap = shapes.overlap?.[place] / 100;
    }
    if (mark.tone !== "suspect" || (types && mark.chosen)) marks.push(mark);
  }
  return marks;
}
