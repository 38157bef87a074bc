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


def cards(page):
    """The ids of the samples that are listed."""
    return page.locator(".example .id").all_text_contents()


def counts(page):
    """The explorer's table of counts, by model and column."""
    return page.locator(".counts table").evaluate(COUNTS)


def panel(page, title):
    return page.locator(".panel", has=page.get_by_role("heading", name=title, exact=True))
