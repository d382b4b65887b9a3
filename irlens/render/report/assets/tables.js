// Sorting, filtering and arrow keys for tables. Text from the dump only ever goes into textContent.
document.documentElement.classList.add("running");

function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

const byName = new Intl.Collator("en", { numeric: true }).compare;

function makeSortable(table) {
  const heads = [...table.tHead.rows[0].cells];
  for (const head of heads.filter((cell) => cell.textContent)) {
    const button = element("button", { textContent: head.textContent });
    head.replaceChildren(button);
    button.addEventListener("click", () => {
      const isNumber = head.classList.contains("n");
      const falls = head.ariaSort ? head.ariaSort === "ascending" : isNumber;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", falls ? "descending" : "ascending");
      sortRows(table.tBodies[0], head.cellIndex, isNumber, falls);
    });
  }
}

// Rows with nothing in the column come last, either way.
function sortRows(body, column, isNumber, falls) {
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[column];
    return { row, key: isNumber ? cell.dataset.v : cell.title || cell.textContent };
  });
  const compare = isNumber ? (a, b) => a - b : byName;
  keyed.sort((a, b) => !a.key - !b.key || (a.key && b.key ? compare(a.key, b.key) * (falls ? -1 : 1) : 0));
  keyed.forEach(({ row }) => body.append(row));
  resetTabStop(body);
}

function addFilter(grid, table) {
  const input = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the rows" });
  const rows = [...table.tBodies[0].rows];
  const all = `${rows.length.toLocaleString("en")} ${rows.length === 1 ? "row" : "rows"}`;
  const count = element("span", { role: "status", textContent: all });
  grid.prepend(element("div", { className: "tools" }, input, count));
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.title || cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    count.textContent = words.length ? `${rows.filter((row) => !row.hidden).length} of ${all}` : all;
    resetTabStop(table.tBodies[0]);
  });
}

// A table's body is one stop for Tab, however many rows it has. The arrow keys move within it.
const controlsOf = (parent) => [...parent.querySelectorAll("button, a")];

function resetTabStop(body) {
  controlsOf(body).forEach((control) => (control.tabIndex = -1));
  const first = body.querySelector("tr:not([hidden]) :is(button, a)");
  if (first) first.tabIndex = 0;
}

function addArrowKeys(body) {
  resetTabStop(body);
  body.addEventListener("focusin", ({ target }) => {
    body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    target.tabIndex = 0;
  });
  body.addEventListener("keydown", (event) => {
    const row = event.target.closest("tr");
    const own = controlsOf(row);
    const rows = [...body.rows].filter((each) => !each.hidden && each.querySelector("button, a"));
    const firstOf = (other) => other && controlsOf(other)[0];
    const moves = {
      ArrowDown: firstOf(rows[rows.indexOf(row) + 1]),
      ArrowUp: firstOf(rows[rows.indexOf(row) - 1]),
      Home: firstOf(rows[0]),
      End: firstOf(rows.at(-1)),
      ArrowRight: own[own.indexOf(event.target) + 1],
      ArrowLeft: own[own.indexOf(event.target) - 1],
    };
    if (moves[event.key] && !event.altKey) {
      event.preventDefault();
      moves[event.key].focus();
    }
  });
}

for (const grid of document.querySelectorAll(".grid, .code")) {
  const table = grid.querySelector("table");
  if ("sorts" in grid.dataset) makeSortable(table);
  if ("filters" in grid.dataset) addFilter(grid, table);
  addArrowKeys(table.tBodies[0]);
}
