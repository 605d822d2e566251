// Draws the charts, and lets a reader sort and filter the tables. Without it the tables are still whole.
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const config = JSON.parse(document.getElementById("config").textContent);
  const theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const drawn = new Map(); // By element: the width, and a promise of the view.
  const PRINTED_WIDTH = 480;

  function draw(element, width) {
    const earlier = drawn.get(element);
    if (!width || earlier?.width === width) return;
    const spec = { ...JSON.parse(element.nextElementSibling.textContent), width, config };
    // `ast` interprets Vega's expressions, as the page's policy forbids eval.
    const view = Promise.resolve(earlier?.view)
      .then((old) => old?.finalize())
      .then(() => vegaEmbed(element, spec, { renderer: "svg", actions: false, ast: true, tooltip: { theme } }))
      .then((result) => {
        result.view.addEventListener("click", (event, item) => read(element, item?.tooltip ?? {}));
        return result;
      })
      .catch((error) => {
        element.textContent = `This chart could not be drawn: ${error.message}`;
      });
    drawn.set(element, { width, view });
  }

  // A finger cannot hover, so a tap on a mark writes its figures under the chart.
  function read(chart, figures) {
    const lines = Object.entries(figures).map(([name, value]) => `${name}: ${value}`);
    chart.parentElement.querySelector("output").textContent = lines.join("\n");
  }

  const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => draw(target, target.clientWidth)));
  const near = new IntersectionObserver(
    (entries) => entries.forEach((entry) => resized[entry.isIntersecting ? "observe" : "unobserve"](entry.target)),
    { rootMargin: "4000px" },
  );
  all(".chart").forEach((element) => near.observe(element));

  let folded = [];
  addEventListener("beforeprint", () => {
    folded = all("details:not([open])");
    folded.forEach((details) => (details.open = true));
    all(".chart").forEach((element) => drawn.has(element) || draw(element, PRINTED_WIDTH));
  });
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));

  const UNITS = { ns: 1e-9, us: 1e-6, ms: 1e-3, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };
  const PREFIXES = { M: 1e6, G: 1e9, T: 1e12 };
  const collator = new Intl.Collator("en", { numeric: true });

  // Gives a cell's quantity in base units, or NaN if it holds none.
  function amount(cell) {
    const found = /^<?([\d,.]+(?:e[-+]?\d+)?)(?:x|%| ([A-Za-z/]+))?(?: to .*)?$/.exec(cell);
    return found ? found[1].replaceAll(",", "") * (UNITS[found[2]] ?? PREFIXES[found[2]?.[0]] ?? 1) : NaN;
  }

  // In a column of quantities, the cells without one go last in either direction.
  function sort(table, header) {
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    all("th", table).forEach((each) => (each.ariaSort = null));
    header.ariaSort = direction > 0 ? "ascending" : "descending";
    const rows = [...table.tBodies[0].rows].map((row) => {
      const cell = row.cells[header.cellIndex].textContent;
      return { row, cell, value: amount(cell) };
    });
    rows.sort(
      (a, b) => isNaN(a.value) - isNaN(b.value) || direction * (a.value - b.value || collator.compare(a.cell, b.cell)),
    );
    table.tBodies[0].append(...rows.map(({ row }) => row));
  }

  const ROWS_AT_FIRST = 100;

  // Adds a table's controls, and gives the function that brings its rows in line with them.
  function addFilters(box) {
    const rows = all("tbody tr", box);
    const texts = new Map(rows.map((row) => [row, all("td", row).map((cell) => cell.textContent).join(" ").toLowerCase()]));
    const search = make("input", { type: "search", placeholder: "Filter by words", ariaLabel: "Filter by words" });
    const choice = make("select", { ariaLabel: "Rows to show" });
    choice.add(new Option("all rows", ""));
    for (const mark of new Set(rows.map((row) => row.dataset.mark).filter(Boolean))) {
      choice.add(new Option(`only ${mark}`, mark));
    }
    const count = make("span", { className: "caption", role: "status" });
    const more = make("button", { className: "more" });
    const controls = make("div", { className: "controls" });
    controls.append(search, ...(choice.length > 1 ? [choice] : []), count);
    if (rows.length > 2) box.before(controls);
    box.after(more);
    let limit = ROWS_AT_FIRST;

    function update() {
      const words = search.value.toLowerCase().split(/\s+/);
      let matches = 0;
      for (const row of all("tbody tr", box)) {
        const isChosen = !choice.value || row.dataset.mark === choice.value;
        row.hidden = !(isChosen && words.every((word) => texts.get(row).includes(word)));
        row.classList.toggle("later", !row.hidden && ++matches > limit);
      }
      count.textContent = `${matches.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
      more.hidden = matches <= limit;
      more.textContent = `Show the other ${(matches - limit).toLocaleString("en")} rows`;
    }
    controls.addEventListener("input", update);
    more.addEventListener("click", () => {
      limit = Infinity;
      update();
    });
    update();
    return update;
  }

  for (const box of all(".table")) {
    const update = box.classList.contains("cases") ? addFilters(box) : () => {};
    for (const header of all("th", box)) {
      const button = make("button", { textContent: header.textContent });
      button.addEventListener("click", () => {
        sort(box.firstChild, header);
        update();
      });
      header.replaceChildren(button);
    }
  }
})();
