// The explorer of one section. What it shows follows from its view alone, which the address holds.

const FIRST_CARDS = { pairs: 4, alone: 8, more: 24 };
const LAYERS = { input: "Input", truth: "Truth", prediction: "Prediction", found: "Truth", ignored: "Ignored" };

function fillControls(root, data) {
  const option = (value, text = value) => make("option", { value }, text);
  const fill = (name, items) => {
    const list = root.querySelector(`select[name=${name}]`);
    list.append(...items);
    list.hidden = !items.length;
  };
  fill("class", [...data.classes].sort(naturally).map((name) => option(name)));
  const totals = data.scored && data.labelled ? Object.values(data.totals) : [];
  fill("type", [...data.counted.map((place) => data.types[place].name), ...totals].map((name) => option(name)));
  fill("slice", [...new Set(data.slices.map(([by]) => by))].map((label) =>
    make("optgroup", { label }, ...data.slices.filter(([by]) => by === label).map((one) => option(one.join(": "))))));
  for (const slider of all(root, "[name=min]")) {
    Object.assign(slider, { min: data.lowest, max: data.stops.length - 1 }).parentElement.hidden = !data.scored;
  }
  root.querySelector("[name=pictured]").parentElement.hidden = !data.images.length || data.images.length >= data.named;
  const plain = data.parts.flatMap((part) => part.shapes ?? []).map((shape) => shape.tone);
  const drawn = new Set([...plain, ...(data.scored && data.images.length ? data.types.map((one) => one.tone) : [])]);
  const layers = ["hit", "false", "miss", "found", "input", "truth", "prediction"].filter((tone) => drawn.has(tone));
  for (const legend of all(root, ".legend")) {
    legend.append(...[...layers, ...(layers.length ? ["labels"] : [])].map((layer) => {
      const onchange = ({ target: { checked } }) => {
        root.classList.toggle(`no-${layer}`, !checked);
        for (const box of all(root, `.legend .${layer} input`)) box.checked = checked;
      };
      const words = [GLYPHS[layer], data.toneNames[layer] ?? LAYERS[layer] ?? "Labels"].filter(Boolean).join(" ");
      return make("label", { className: layer }, make("input", { type: "checkbox", checked: true, onchange }), make("i"), words);
    }));
  }
}

function printThreshold({ ratio }, stop) {
  const own = ratio === 1 ? "" : `, new ≥ ${+(stop * ratio).toPrecision(3)}`;
  return `${+stop.toFixed(2) === stop ? stop.toFixed(2) : stop}${own}`;
}

function describePictures({ images, named, folders, untold, noun, lowest, stops }) {
  const held = images.filter((one) => one.src.startsWith("data:")).length;
  const linked = images.length - held;
  const part = images.length < named ? `${commas(images.length)} of ${commas(named)}` : `all ${commas(named)}`;
  return [
    images.length && `This page ${linked ? "links to" : "holds"} ${part} pictures.`,
    named && !folders && "For pictures, give their folder with --images.",
    folders && images.length < named && !linked && "For more, use --pictures N or --link-images.",
    untold && `Of ${commas(untold)} ${noun[1]} it holds only the ids and outcomes.`,
    lowest && `It leaves out predictions that score under ${stops[lowest]}.`,
  ].filter(Boolean).join(" ");
}

function describeOrder(data, view, filter, { changes }) {
  const { shown, narrowed } = filter;
  if (byClassScore(filter)) return `largest ${view.change === "fixed" ? "rise" : "fall"} in this class's ${data.scoreName} first`;
  if (filter.doubted) return "likeliest first";
  if (!data.labelled) return "most changes first";
  if (narrowed && data.scored) return shown.length > 1 ? "largest increase first" : "most first";
  if (changes && view.change !== "unchanged" && changes.broken + changes.fixed) {
    return `largest ${view.change === "fixed" || !changes.broken ? "rise" : "fall"} in ${data.scoreName} first`;
  }
  return shown[0].score ? `lowest ${data.scoreName} first` : "worst first";
}

// A row for each model and a column for each type. A number leads to the samples that it counts.
function makeCounts(data, view, filter, { tallies }, go) {
  const pressed = (place, model) => Boolean(filter.types?.[place]) && (!model || filter.shown.includes(model));
  const rates = data.types.some((one) => one.tone === "found");
  const heads = data.counted.map((place) => {
    const { name, tone, meaning } = data.types[place];
    const onclick = () => go({ type: view.type === name ? "" : name });
    return make("th", { scope: "col", className: tone },
      make("button", { title: meaning, ariaPressed: pressed(place), onclick }, make("b", {}, GLYPHS[tone]), name));
  });
  const rows = data.models.map((model) => {
    const { counts } = tallies.get(model);
    const sum = (...tones) => data.types.reduce((total, { tone }, place) => total + tones.includes(tone) * counts[place], 0);
    const share = (part, whole) => make("td", { className: "rate" }, whole && !view.tag ? (part / whole).toFixed(4) : "–");
    const cells = data.counted.map((place) => {
      const onclick = () => go({ type: data.types[place].name, model: data.models.length > 1 ? model.name : "" });
      return make("td", {}, make("button", { ariaPressed: pressed(place, model), disabled: !counts[place], onclick }, commas(counts[place])));
    });
    const shares = rates ? [share(sum("hit"), sum("hit", "false")), share(sum("found"), sum("found", "miss"))] : [];
    return make("tr", {}, make("th", { scope: "row" }, swatch(data, model)), ...cells, ...shares);
  });
  const rateHeads = rates ? ["Precision", "Recall"].map((name) => make("th", { scope: "col", className: "rate" }, name)) : [];
  return make("table", {}, make("thead", {}, make("tr", {}, make("td"), ...heads, ...rateHeads)), make("tbody", {}, ...rows));
}

function makeModelTabs(data, { shown }, go) {
  const [base, ...others] = data.models;
  const tab = (pressed, changes, ...words) => make("button", { ariaPressed: pressed, onclick: () => go(changes) }, ...words);
  const pairs = others.map((model) =>
    tab(shown[1] === model, { model: "", new: others.length > 1 ? model.name : "" },
      ...(others.length > 1 ? [swatch(data, base), " → ", swatch(data, model)] : ["Side by side"])));
  const alone = data.models.map((model) =>
    tab(shown.length === 1 && shown[0] === model, { model: model.name, change: "" }, swatch(data, model)));
  return others.length ? [...pairs, ...alone] : [];
}

function makeChips(view, { changes }, go) {
  const chips = Object.entries(changes || {}).map(([change, count]) => {
    const onclick = () => go({ change: view.change === change ? "" : change });
    return make("button", { className: change, ariaPressed: view.change === change, onclick }, make("b", {}, commas(count)), ` ${change}`);
  });
  const filtered = ["q", "class", "type", "slice", "tag", "change", "pictured"].filter((key) => view[key]);
  const clear = () => go(Object.fromEntries([...filtered, "min"].map((key) => [key, ""])));
  return [
    ...chips,
    view.tag && make("button", { ariaPressed: true, title: "Remove this filter", onclick: () => go({ tag: "" }) }, `${view.tag} ✕`),
    (filtered.length || view.min) && make("button", { className: "clear", onclick: clear }, "Reset"),
  ].filter(Boolean);
}

// Set the explorer up, and give the function that shows a view. `go` changes keys of the view.
async function startExplorer(root, go) {
  const data = Object.assign(await readSamples(root.querySelector("script").textContent), JSON.parse(root.dataset.about));
  const occurs = (place) => data.scored || data.models.some((model) => model.type.includes(place));
  data.counted = [...data.types.keys()].filter((place) => !["found", "ignored"].includes(data.types[place].tone) && occurs(place));
  data.toneNames = data.labelled ? { hit: "Hit", false: "False", miss: "Not found" } : { hit: "Kept", false: "Gained or relabelled", miss: "Lost" };
  const part = (name) => root.querySelector(`.${name}`);
  const viewer = root.querySelector("dialog");
  let view, filter, chosen, listed;
  root.classList.toggle("scored", data.scored);
  fillControls(root, data);
  part("pictures-held").textContent = describePictures(data);

  function showCards(count) {
    const list = part("examples");
    const rows = chosen.rows.slice(list.childElementCount, count);
    list.append(...rows.map((row) => makeCard(data, row, filter, chosen, go)));
    part("more").hidden = list.childElementCount >= chosen.rows.length;
  }

  function showList() {
    const { length } = chosen.rows;
    const what = `${commas(length)}${length < data.ids.length ? ` of ${commas(data.ids.length)}` : ""} ${data.noun[+(data.ids.length !== 1)]}`;
    part("found-count").replaceChildren(make("b", {}, what), length > 1 ? `, ${describeOrder(data, view, filter, chosen)}` : "");
    part("chips").replaceChildren(...makeChips(view, chosen, go));
    part("counts").replaceChildren(data.counted.length ? makeCounts(data, view, filter, chosen, go) : "");
    for (const tabs of all(root, ".tabs")) tabs.replaceChildren(...makeModelTabs(data, filter, go));
    part("empty").hidden = length > 0;
    part("lower").hidden = filter.stop <= data.lowest;
    const strips = chosen.rows.length && partsOf(data, filter.shown[0], chosen.rows[0]).filter((place) => "slot" in data.parts[place]).length > 2;
    root.classList.toggle("pairs", filter.shown.length > 1);
    root.classList.toggle("strips", Boolean(strips));
    part("examples").replaceChildren();
    showCards(filter.shown.length > 1 || strips ? FIRST_CARDS.pairs * (data.images.length ? 1 : 2) : FIRST_CARDS.alone);
  }

  function showLarge() {
    const row = data.ids.indexOf(view.open);
    if (row < 0) return viewer.close();
    const place = chosen.rows.indexOf(row);
    if (part("large").dataset.row !== `${row}`) part("large").classList.remove("zoomed");
    part("large").dataset.row = row;
    part("title").replaceChildren(...makeHeading(data, row, filter, chosen));
    part("large").replaceChildren(...makeBody(data, row, filter, go, true));
    part("place").textContent = place < 0 ? "" : `${commas(place + 1)} of ${commas(chosen.rows.length)}`;
    for (const [name, step] of [["previous", -1], ["next", 1]]) {
      const other = data.ids[chosen.rows[place + step]];
      Object.assign(part(name), { disabled: other === undefined, onclick: () => go({ open: other }, "replace") });
    }
    if (!viewer.open) viewer.showModal();
  }

  function show(wanted) {
    view = wanted;
    const key = JSON.stringify({ ...view, open: undefined });
    if (key !== listed) {
      listed = key;
      filter = resolve(data, view);
      chosen = choose(data, view, filter);
      for (const control of all(root, "select, [name=q]")) control.value = view[control.name] ?? "";
      for (const slider of all(root, "[name=min]")) {
        slider.value = filter.stop;
        const stop = data.stops[filter.stop];
        slider.ariaValueText = slider.nextElementSibling.value = stop === null ? "any" : printThreshold(data, stop);
      }
      root.querySelector("[name=pictured]").checked = Boolean(view.pictured);
      showList();
    }
    showLarge();
  }

  // Typing or dragging is one step in the history, not one for each letter or pixel.
  const stopName = (slider) => (slider.valueAsNumber === data.start ? "" : `${data.stops[slider.value] ?? "all"}`);
  for (const slider of all(root, "[name=min]")) {
    slider.oninput = () => show({ ...view, min: stopName(slider) });
    slider.onchange = () => go({ min: stopName(slider) });
  }
  for (const list of all(root, "select")) list.onchange = () => go({ [list.name]: list.value });
  root.querySelector("[name=q]").oninput = ({ target }) => go({ q: target.value }, view.q && target.value && "replace");
  root.querySelector("[name=pictured]").onchange = ({ target }) => go({ pictured: target.checked ? "yes" : "" });
  part("unfold").onclick = () => (part("unfold").ariaExpanded = root.classList.toggle("unfolded"));
  part("lower").onclick = () => go({ min: "all" });
  part("more").onclick = () => showCards(part("examples").childElementCount + FIRST_CARDS.more);
  part("large").onclick = ({ target, clientX, clientY }) => {
    const frame = target.closest(".frame");
    if (!frame) return;
    const { left, top, width, height } = frame.getBoundingClientRect();
    part("large").style.setProperty("--origin", `${(100 * (clientX - left)) / width}% ${(100 * (clientY - top)) / height}%`);
    part("large").classList.toggle("zoomed");
  };
  part("close").onclick = () => go({ open: "" });
  viewer.oncancel = (event) => (event.preventDefault(), go({ open: "" }));
  addEventListener("keydown", ({ key, target }) => {
    const button = { ArrowLeft: "previous", ArrowRight: "next" }[key];
    if (viewer.open && button && target.name !== "min") part(button).click();
  });
  return show;
}
