// The samples behind a number: in each section, and in a dialog that rows and bars open.

const LAYERS = { input: "Input", truth: "Truth", prediction: "Prediction", labels: "Labels" };
const FIRST_SHOWN = 6;
const dialog = document.querySelector("dialog");

const isPictured = (example) => example.pictures.some((picture) => thumbnail(picture.slot));

function makeExample(example, noun) {
  const pictured = isPictured(example);
  const named = pictured ? [] : example.pictures.map((one) => [one.caption || "image", one.name]);
  const known = new Set([example.id, ...example.facts.map(([, value]) => value)]);
  const facts = [...example.facts, ...named.filter(([, name]) => !known.has(name))];
  return make(
    "article",
    { className: pictured && example.pictures.length > 2 ? "example strip" : "example" },
    pictured && make("div", { className: "pictures" }, ...example.pictures.map(makePicture)),
    make("h5", {}, make("span", {}, `${noun} `), make("b", {}, example.id)),
    make("dl", {}, ...facts.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])),
  );
}

function makeSwitches(examples) {
  const shapes = examples.flatMap((one) => one.pictures).flatMap((one) => one.shapes);
  const present = new Set(shapes.flatMap((shape) => [shape.role, shape.label && "labels"]));
  return Object.keys(LAYERS).filter((layer) => present.has(layer)).map((layer) => {
    const off = `no-${layer}`;
    const box = make("input", { type: "checkbox", checked: !document.body.classList.contains(off) });
    box.onchange = () => {
      document.body.classList.toggle(off, !box.checked);
      for (const other of all(document, `label.${layer} input`)) other.checked = box.checked;
    };
    return make("label", { className: layer }, box, LAYERS[layer]);
  });
}

function makeTabs(versions, current, colours, choose) {
  const tabs = versions.map(({ model }) => {
    const swatch = make("i", { className: "swatch" });
    swatch.style.background = colours[model];
    return make("button", { ariaPressed: model === current, onclick: () => choose(model) }, swatch, model);
  });
  return make("div", { className: "tabs", role: "group", ariaLabel: "Model" }, ...tabs);
}

function explainAbsence(examples) {
  const absent = examples.filter((one) => !isPictured(one)).flatMap((one) => one.pictures);
  if (!absent.length) return "";
  return absent.some((picture) => picture.slot !== null)
    ? "Some pictures are left out, to keep this file small or because they could not be read."
    : "For pictures, give snellen report their folder with --images.";
}

// Fill `place` with one model's version of a gallery, by default the last model's.
function showGallery(place, gallery, section, wanted, most = Infinity) {
  const { noun } = section.dataset;
  const colours = JSON.parse(section.dataset.colours);
  const { model, total, examples } =
    gallery.versions.find((one) => one.model === wanted) ?? gallery.versions.at(-1);
  const shown = examples.slice(0, most);
  const again = (name, count = most) => showGallery(place, gallery, section, name, count);
  const count = `${shown.length} of ${Math.max(total, examples.length).toLocaleString("en")}`;
  const tabs = Object.keys(colours).length > 1 && makeTabs(gallery.versions, model, colours, again);
  const more = make("button", { onclick: () => again(model, Infinity) }, "Show more");
  const absence = explainAbsence(shown);
  const viewer = make(
    "div",
    { className: "viewer" },
    make(
      "header",
      {},
      make("h4", {}, gallery.name, make("small", {}, total ? count : "none")),
      make("div", { className: "tools" }, ...makeSwitches(shown), tabs),
    ),
    make("div", { className: "examples" }, ...shown.map((one) => makeExample(one, noun))),
    absence && make("p", { className: "note" }, absence),
    shown.length < examples.length && make("div", { className: "tools note" }, more),
  );
  place.replaceChildren(viewer);
  place.dataset.shown = model;
}

// A button for each of the few galleries, and a list for the classes.
function fillSamples(section, galleries) {
  const samples = section.querySelector(".samples");
  const place = make("div");
  const classes = galleries.filter((one) => one.kind === "class");
  const options = classes.map((one) => make("option", {}, one.name));
  const list = make("select", { ariaLabel: "Class" }, make("option", { hidden: true }, "Class…"), ...options);
  const choose = (gallery, control) => {
    for (const other of control.parentElement.children) other.ariaPressed = other === control;
    if (control !== list) list.selectedIndex = 0;
    showGallery(place, gallery, section, place.dataset.shown, FIRST_SHOWN);
  };
  list.onchange = () => choose(classes[list.selectedIndex - 1], list);
  const chips = galleries.filter((one) => one.kind !== "class").map((gallery) =>
    make("button", { onclick: (event) => choose(gallery, event.currentTarget) }, gallery.name));
  samples.append(make("div", { className: "chips" }, ...chips, classes.length && list), place);
  choose(galleries[0], chips[0] ?? list);
}

// Make each row and bar that is named as a gallery open it.
function linkGalleries(section, galleries) {
  const named = new Set(galleries.map((gallery) => gallery.name));
  const opener = (element, name, kind) => () => {
    const namesakes = galleries.filter((one) => one.name === name);
    const gallery = namesakes.find((one) => one.kind === kind) ?? namesakes[0];
    showGallery(dialog.lastElementChild, gallery, section, element.closest("[data-model]")?.dataset.model);
    dialog.showModal();
    dialog.scrollTop = 0;
  };
  for (const cell of all(section, 'th[scope="row"]').filter((one) => named.has(one.textContent))) {
    const onclick = opener(cell, cell.textContent, "class");
    cell.append(make("button", { title: "Show its samples", onclick }, ...cell.childNodes));
  }
  for (const row of all(section, "[data-row]").filter((one) => named.has(one.dataset.row))) {
    const onclick = opener(row, row.dataset.row, "error");
    const onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), onclick());
    Object.assign(row, { tabIndex: 0, role: "button", onclick, onkeydown }).classList.add("opens");
  }
}

JSON.parse(document.getElementById("galleries").textContent).forEach((galleries, place) => {
  if (!galleries.length) return;
  const section = all(document, "section")[place];
  linkGalleries(section, galleries);
  fillSamples(section, galleries);
});
dialog.onclick = (event) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const { target, clientX: x, clientY: y } = event;
  if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
};
