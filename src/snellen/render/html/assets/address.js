// The address holds every explorer's view, as in #class=dog&type=Missed, so that Back works and a
// link can be shared. Keys of the second section start with "2.", and so on.

const sections = all(document, "section");
const prefixOf = (section) => (section === sections[0] ? "" : `${sections.indexOf(section) + 1}.`);
const address = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
const explorers = new Map();

function viewOf(section, keys = address()) {
  const own = [...keys].filter(([key]) => key !== "at" && key.replace(/[a-z]+$/, "") === prefixOf(section));
  return Object.fromEntries(own.map(([key, value]) => [key.slice(prefixOf(section).length), value]));
}

function showAddress() {
  for (const [section, show] of explorers) show(viewOf(section));
}

// Change some keys of a section's view. An empty value removes its key.
function go(section, changes, replace) {
  const keys = address();
  keys.delete("at");
  for (const [key, value] of Object.entries(changes)) {
    if (value) keys.set(prefixOf(section) + key, value);
    else keys.delete(prefixOf(section) + key);
  }
  history[replace ? "replaceState" : "pushState"](null, "", `#${keys}`);
  showAddress();
}

// Make a table's cell or a plot's mark lead to the samples behind it, at the page's threshold.
function linkTo(section, element, ...queries) {
  const view = Object.fromEntries(new URLSearchParams(queries.filter(Boolean).join("&")));
  element.onclick = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    const cleared = Object.keys(viewOf(section)).filter((key) => key !== "min").map((key) => [key, ""]);
    go(section, { ...Object.fromEntries(cleared), ...view });
    if (!view.open) section.querySelector(".explorer").scrollIntoView();
  };
  return `#${new URLSearchParams(Object.entries(view).map(([key, value]) => [prefixOf(section) + key, value]))}`;
}

function linkPanel(section, panel) {
  const modelKey = (name) => name && `model=${encodeURIComponent(name)}`;
  for (const table of all(panel, "table")) {
    const owner = modelKey(table.closest("[data-model]")?.dataset.model);
    const columns = all(table, 'th[scope="col"]').map((head) => head.dataset.view);
    for (const row of all(table, "tr[data-view]")) {
      for (const [place, cell] of [...row.cells].entries()) {
        if ((place && !columns[place] && !(owner && !cell.matches(".text"))) || cell.textContent === "–") continue;
        const link = make("a", { title: "Show these samples" }, ...cell.childNodes);
        link.href = linkTo(section, link, panel.dataset.view, owner, row.dataset.view, columns[place]);
        cell.append(link);
      }
    }
  }
  const views = new Map(Object.entries(JSON.parse(panel.dataset.views ?? "{}")));
  for (const row of all(panel, "[data-row]").filter((one) => views.get(one.dataset.row))) {
    const query = views.get(row.dataset.row);
    linkTo(section, row, query);
    for (const bar of all(row, "[data-series]")) linkTo(section, bar, query, modelKey(bar.dataset.series));
    const onkeydown = (event) => event.key === "Enter" && row.onclick(event);
    Object.assign(row, { tabIndex: 0, role: "link", onkeydown }).classList.add("opens");
  }
}

// A link to a part of the page keeps the views, and adds the part as `at`.
for (const link of all(document, 'a[href^="#"]')) {
  link.onclick = (event) => {
    const keys = address();
    if (![...keys].length) return;
    event.preventDefault();
    keys.set("at", link.hash.slice(1));
    history.pushState(null, "", `#${keys}`);
    document.querySelector(link.hash).scrollIntoView();
  };
}

for (const section of sections.filter((one) => one.querySelector(".explorer"))) {
  const root = section.querySelector(".explorer");
  const show = await startExplorer(root, (changes, replace) => go(section, changes, replace));
  explorers.set(section, show);
  show(viewOf(section));
  root.ariaBusy = null;
  for (const panel of all(section, ".panels .panel")) linkPanel(section, panel);
}
addEventListener("popstate", showAddress);

const viewed = [...explorers.keys()].findLast((section) => Object.keys(viewOf(section)).length);
const target = document.getElementById(address().get("at") ?? location.hash.slice(1));
(target ?? viewed?.querySelector(".explorer"))?.scrollIntoView();
