// Sorting, filtering, tabs, saving plots, and marking the reader's place.
// The scripts are joined into one module. Users' text reaches the page only as text nodes.

const all = (root, selector) => [...root.querySelectorAll(selector)];

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const commas = (number) => number.toLocaleString("en");
const naturally = new Intl.Collator("en", { numeric: true }).compare;

function sortBy(head) {
  const isText = head.classList.contains("text");
  const rising = head.ariaSort ? head.ariaSort === "descending" : isText;
  for (const other of head.parentElement.cells) other.ariaSort = null;
  head.ariaSort = rising ? "ascending" : "descending";
  const body = head.closest("table").tBodies[0];
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[head.cellIndex].textContent;
    const key = isText ? text : parseFloat(text.replaceAll(",", "").replace("<", ""));
    return { row, key, blank: !isText && Number.isNaN(key) };
  });
  const order = (a, b) => (isText ? naturally(a.key, b.key) : a.key - b.key) || 0;
  keyed.sort((a, b) => a.blank - b.blank || (rising ? order(a, b) : order(b, a)));
  body.append(...keyed.map((one) => one.row));
}

function filterRows(panel, words) {
  for (const row of all(panel, "tbody tr")) {
    const texts = all(row, "th, .text").map((cell) => cell.textContent.toLowerCase());
    row.hidden = !texts.some((text) => text.includes(words.trim().toLowerCase()));
  }
}

function showModel(section, model) {
  for (const panel of all(section, ".panels .panel")) {
    const parts = all(panel, "[data-model]");
    if (!parts.some((part) => part.dataset.model === model)) continue;
    for (const part of parts) {
      if (part.matches("button")) part.ariaPressed = part.dataset.model === model;
      else part.hidden = part.dataset.model !== model;
    }
  }
}

function showLine(panel, choice) {
  for (const line of all(panel, "[data-choice]")) {
    line.setAttribute("display", Number(line.dataset.choice) === choice ? "inline" : "none");
  }
}

function savePlot(panel) {
  const plot = panel.querySelector("svg").cloneNode(true);
  for (const line of all(plot, '[display="none"]')) line.remove();
  const file = new Blob([new XMLSerializer().serializeToString(plot)], { type: "image/svg+xml" });
  const { benchmark } = panel.closest("section").dataset;
  const words = [benchmark, panel.querySelector("h4").textContent, panel.querySelector("select")?.value];
  const name = words.join(" ").toLowerCase().match(/[a-z0-9]+/g).join("-");
  make("a", { href: URL.createObjectURL(file), download: `${name}.svg` }).click();
}

for (const panel of all(document, ".panels .panel")) {
  for (const head of all(panel, 'th[scope="col"]')) {
    head.append(make("button", { title: "Sort" }, ...head.childNodes));
    head.onclick = () => sortBy(head);
  }
  for (const tab of all(panel, ".tabs button")) {
    tab.onclick = () => {
      const top = panel.getBoundingClientRect().top;
      showModel(panel.closest("section"), tab.dataset.model);
      scrollBy(0, panel.getBoundingClientRect().top - top);
    };
  }
  for (const box of all(panel, "input")) box.oninput = () => filterRows(panel, box.value);
  for (const list of all(panel, "select")) list.onchange = () => showLine(panel, list.selectedIndex);
  for (const button of all(panel, ".save")) button.onclick = () => savePlot(panel);
}

function markPlace() {
  const links = all(document, "nav a:not(.brand)");
  const passed = (link) => document.querySelector(link.hash).getBoundingClientRect().top < innerHeight / 3;
  const current = links.findLast(passed);
  for (const link of links) link.ariaCurrent = link === current ? "location" : null;
}
addEventListener("scroll", markPlace, { passive: true });
markPlace();
