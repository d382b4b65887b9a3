// Zoom and keys for the flame graphs and the tracks. Places are percentages of a drawing's width.
const PADDING = 9;
const NARROWEST_LABEL = 22;
const ruler = element("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;

// A label is a name, two spaces and a cost. The cost gives way first, and then the end of the name.
function fitted(label, room) {
  if (room < NARROWEST_LABEL) return "";
  const widthOf = (words) => ruler.measureText(words).width;
  const name = label.split("  ")[0];
  const whole = [label, name].find((words) => widthOf(words) <= room);
  return whole ?? `${name.slice(0, Math.max(Math.floor((name.length * room) / widthOf(name)) - 2, 1))}…`;
}

class Drawing {
  constructor(figure) {
    this.figure = figure;
    this.canvas = figure.querySelector(".canvas");
    this.marks = [...this.canvas.querySelectorAll(".mark")].map((node) => {
      const [x, y, width] = ["x", "y", "width"].map((name) => parseFloat(node.getAttribute(name)));
      const text = node.querySelector("text");
      node.setAttribute("role", "button");
      return { node, text, x, y, width, label: text?.textContent, shownWidth: width, isShown: true };
    });
    this.byNode = new Map(this.marks.map((mark) => [mark.node, mark]));
    this.readout = element("span", { className: "readout" });
    this.tools = figure.querySelector(".tools");
    this.tools.append(this.readout);
    this.makeTabStop(this.marks[0]);
    this.on("pointerover", (mark) => this.tell(mark));
    this.on("keydown", (mark, event) => this.press(mark, event));
    this.on("click", (mark) => this.choose(mark));
    new ResizeObserver(() => this.fitLabels()).observe(figure);
  }

  on(type, act) {
    this.canvas.addEventListener(type, (event) => {
      const mark = this.byNode.get(event.target.closest(".mark"));
      if (mark) act(mark, event);
    });
  }

  addTool(textContent, act) {
    const button = element("button", { className: "tool", textContent });
    button.addEventListener("click", act);
    this.tools.append(button);
    return button;
  }

  tell(mark) {
    this.readout.textContent = mark.node.querySelector("title").textContent;
  }

  makeTabStop(mark) {
    this.current?.node.setAttribute("tabindex", -1);
    this.current = mark;
    mark?.node.setAttribute("tabindex", 0);
  }

  choose(mark) {
    this.makeTabStop(mark);
    this.tell(mark);
  }

  press(mark, event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const shown = this.marks.filter((each) => each.isShown);
    const at = shown.indexOf(mark);
    const moves = {
      ArrowRight: () => shown[at + 1],
      ArrowLeft: () => shown[at - 1],
      ArrowDown: () => nearest(mark, shown.filter((each) => each.y > mark.y)),
      ArrowUp: () => nearest(mark, shown.filter((each) => each.y < mark.y)),
      Home: () => shown[0],
      End: () => shown.at(-1),
    };
    if (event.key in moves) {
      const next = moves[event.key]() ?? mark;
      this.makeTabStop(next);
      this.tell(next);
      next.node.focus();
    } else if (event.key === "Enter" || event.key === " ") {
      this.choose(mark);
      if (event.key === "Enter" && mark.node.dataset.ops) showOps(mark.node);
    } else {
      return;
    }
    event.preventDefault();
  }

  fitLabels() {
    const pixels = this.canvas.getBoundingClientRect().width / 100;
    for (const { text, label, shownWidth } of this.marks.filter((mark) => mark.text && mark.isShown)) {
      text.textContent = fitted(label, shownWidth * pixels - PADDING);
      text.removeAttribute("visibility");
    }
  }
}

// In the closest row that has a bar at the same place, the first such bar; or else the closest bar of the next row.
function nearest(from, others) {
  const overlaps = (mark) => Math.min(mark.x + mark.width, from.x + from.width) - Math.max(mark.x, from.x) > 1e-5;
  const least = (marks, cost) => marks.reduce((best, mark) => (best && cost(best) <= cost(mark) ? best : mark), undefined);
  const rise = (mark) => Math.abs(mark.y - from.y);
  const closest = least(others, rise);
  const nextRow = others.filter((mark) => mark.y === closest.y);
  return least(others.filter(overlaps), rise) ?? least(nextRow, (mark) => Math.abs(mark.x - from.x));
}

class Flame extends Drawing {
  constructor(figure) {
    super(figure);
    this.reset = this.addTool("Zoom out", () => this.choose(this.marks[0]));
    this.reset.ariaDisabled = true;
  }

  // An op has nothing under it, so it is listed without a zoom.
  choose(chosen) {
    super.choose(chosen);
    if (chosen.node.classList.contains("leaf")) return;
    const holds = (outer, inner) => inner.x + inner.width / 2 >= outer.x && inner.x + inner.width / 2 <= outer.x + outer.width;
    for (const mark of this.marks) {
      const isAbove = mark.y < chosen.y && holds(mark, chosen);
      mark.isShown = isAbove || mark === chosen || (mark.y > chosen.y && holds(chosen, mark));
      mark.shownWidth = isAbove ? 100 : (mark.width / chosen.width) * 100;
      mark.node.setAttribute("display", mark.isShown ? "inline" : "none");
      mark.node.classList.toggle("above", isAbove);
      if (mark.isShown) {
        mark.node.setAttribute("x", `${isAbove ? 0 : ((mark.x - chosen.x) / chosen.width) * 100}%`);
        mark.node.setAttribute("width", `${mark.shownWidth}%`);
      }
    }
    this.reset.ariaDisabled = chosen === this.marks[0];
    this.fitLabels();
  }
}

class Track extends Drawing {
  constructor(figure) {
    super(figure);
    this.axes = [...this.canvas.querySelectorAll("[data-zoom]")];
    this.level = 0;
    this.wider = this.addTool("Zoom out", () => this.zoom(-1));
    this.closer = this.addTool("Zoom in", () => this.zoom(1));
    this.wider.ariaDisabled = true;
    this.on("keydown", (mark, { key, ctrlKey, metaKey }) => {
      const step = { "+": 1, "=": 1, "-": -1 }[key];
      if (step && !ctrlKey && !metaKey) this.zoom(step, mark);
    });
  }

  // About a bar, or else about the middle of what is in view.
  zoom(step, mark) {
    const axis = this.axes[this.level + step];
    if (!axis) return;
    const view = this.canvas.parentElement;
    const middle = mark ? (mark.x + mark.width / 2) / 100 : (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
    this.level += step;
    this.axes.forEach((each) => each.setAttribute("display", each === axis ? "inline" : "none"));
    this.canvas.setAttribute("width", `${axis.dataset.zoom * 100}%`);
    view.scrollLeft = middle * view.scrollWidth - view.clientWidth / 2;
    this.wider.ariaDisabled = this.level === 0;
    this.closer.ariaDisabled = this.level === this.axes.length - 1;
    this.fitLabels();
  }
}

document.querySelectorAll(".flame").forEach((figure) => new Flame(figure));
document.querySelectorAll(".track").forEach((figure) => new Track(figure));
