// The list of ops that opens at the foot of the window. Its figures come ready-made from op_lists.py.
const data = JSON.parse(document.getElementById("data").textContent);
const TITLES = ["cost", "of the run", "op", "source", "scope", "phase", "kind", "runs", "bound by", "shape"];
const NUMBERS = new Set(["cost", "of the run", "runs"]);
const LEAST_FILTERED = 8;
const MARGIN = 24;

const dock = element("aside", { id: "dock", hidden: true, tabIndex: -1, ariaLabel: "Ops" });
document.body.append(dock);
let opener = null;

function cellsOf([number, cost, share]) {
  const [name, kind, shape, runs, bound, scope, phase, line, anchor] = data.ops[number];
  const key = phase && element("span", { className: `key ${phase}`, textContent: phase });
  const place = anchor ? element("a", { className: "place", href: `#${anchor}`, textContent: line }) : line;
  return [cost, share, element("span", { className: "bold", textContent: name }), place, scope, key, kind, runs, bound, shape];
}

function opsGrid(entries) {
  const rows = entries.map(cellsOf);
  const used = [...TITLES.keys()].filter((column) => rows.some((cells) => cells[column]));
  const rowOf = (name, cells) =>
    element("tr", {}, ...used.map((column) => element(name, { className: NUMBERS.has(TITLES[column]) ? "n" : "" }, cells[column])));
  const body = element("tbody");
  rows.forEach((cells) => body.append(rowOf("td", cells)));
  const table = element("table", {}, element("thead", {}, rowOf("th", TITLES)), body);
  const grid = element("div", { className: "grid" }, element("div", { className: "rows", tabIndex: 0 }, table));
  if (rows.length >= LEAST_FILTERED) addFilter(grid, table);
  addArrowKeys(body);
  return grid;
}

function showOps(from) {
  const [title, summary, entries, more] = data.lists[from.dataset.ops];
  const close = element("button", { className: "tool", textContent: "Close (Esc)" });
  close.addEventListener("click", closeOps);
  const heading = element("div", {}, element("h2", { textContent: title }), element("p", { className: "dim", textContent: summary }));
  const rest = element("p", { className: "dim", textContent: more });
  dock.replaceChildren(element("div", {}, element("header", {}, heading, close), opsGrid(entries), rest));
  opener?.classList.remove("chosen");
  opener = from;
  opener.classList.add("chosen");
  dock.hidden = false;
  document.documentElement.classList.add("docked");
  uncover(from);
  dock.focus({ preventScroll: true });
}

// Scrolls what was clicked out from under the list, and with it as much of its drawing as fits.
function uncover(clicked) {
  const box = (node) => node.getBoundingClientRect();
  const covered = box(clicked.closest("figure") ?? clicked).bottom + MARGIN - box(dock).top;
  const room = box(clicked).top - MARGIN - box(document.querySelector("nav")).bottom;
  window.scrollBy(0, Math.max(Math.min(covered, room), 0));
}

function closeOps() {
  if (dock.hidden) return;
  const hadFocus = dock.contains(document.activeElement);
  dock.hidden = true;
  document.documentElement.classList.remove("docked");
  opener.classList.remove("chosen");
  if (hadFocus) opener.focus({ preventScroll: true });
}

// A click anywhere on a row or a finding counts for its button, unless it ends a selection of text.
document.addEventListener("click", ({ target }) => {
  const around = target.closest("a") || String(getSelection()) ? null : target.closest("tbody tr, .finding");
  const from = target.closest("[data-ops]") ?? around?.querySelector("[data-ops]");
  if (from) showOps(from);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeOps());
