"""Reading a report's explorer in a browser."""

EXTENT = """(path) => {
    const own = path.getBBox(), to = path.getScreenCTM();
    const image = path.closest(".frame").querySelector("img").getBoundingClientRect();
    const x = (at) => (to.a * at + to.e - image.left) / image.width;
    const y = (at) => (to.d * at + to.f - image.top) / image.height;
    return [x(own.x), y(own.y), x(own.x + own.width), y(own.y + own.height)];
}"""
"""Where a shape lies, as fractions of its image."""

COUNTS = """(table) => {
    const [head, ...rows] = [...table.rows].map((row) => [...row.cells]);
    const name = (cell) => (cell.querySelector("button") ?? cell).lastChild.textContent;
    const number = (cell) => parseFloat(cell.textContent.replaceAll(",", ""));
    const counts = (row) => row.slice(1).map((cell, at) => [name(head[at + 1]), number(cell)]);
    const named = rows.map((row) => [row[0].textContent, Object.fromEntries(counts(row))]);
    return Object.fromEntries(named);
}"""

UNREADABLE = """() => [...document.querySelectorAll(".plot svg")].flatMap((plot) => {
    const edge = plot.getBoundingClientRect();
    const texts = [...plot.querySelectorAll("text")]
        .map((one) => [one.textContent, one.getBoundingClientRect()])
        .filter(([, box]) => box.width);
    const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
    const touch = (a, b) =>
        a !== b && shared(a, b, "left", "right") > 0 && shared(a, b, "top", "bottom") > 5;
    const outside = (box) => box.left < edge.left - 1 || box.right > edge.right + 1;
    const covered = (box) => texts.some(([, other]) => touch(box, other));
    return texts
        .filter(([words, box]) => words.includes("…") || outside(box) || covered(box))
        .map(([words]) => words);
})"""
"""The texts of plots that are shortened, clipped or printed over another."""


def cards(page):
    """The ids of the samples that are listed."""
    return page.locator(".example .id").all_text_contents()


def counts(page):
    """The explorer's table of counts, by model and column."""
    return page.locator(".counts table").evaluate(COUNTS)


def panel(page, title):
    return page.locator(".panel", has=page.get_by_role("heading", name=title, exact=True))
