// Sorting, filtering and paging, for every table.
const ROWS_AT_FIRST = 15;
const ROWS_WORTH_A_FILTER = 3;
const collator = new Intl.Collator(undefined, { numeric: true });
const folded = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function sorted(items, valueOf, descending) {
  const pairs = items.map(item => [valueOf(item), item]);
  const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
  const known = pairs.filter(([value]) => value !== null);
  known.sort(([a], [b]) => (descending ? compare(b, a) : compare(a, b)));
  return [...known, ...pairs.filter(([value]) => value === null)].map(([, item]) => item);
}

// A table that is too wide shows each row as a block, so that no figure is cut off.
function fit(table) {
  table.classList.remove("stacks");
  table.classList.toggle("stacks", table.parentElement.scrollWidth > table.parentElement.clientWidth);
}

// `source` has `items(state)`, and an item's `value(item, column)`, `text(item)` and `row(item)`.
function sortable(table, source) {
  const [FIND, SORT, SHOW] = ["find", "sort", "show"].map(name => `${table.id}-${name}`);
  const headers = [...table.tHead.rows[0].cells];
  const find = element("input", { type: "search", placeholder: "Filter", ariaLabel: `Filter: ${table.dataset.name}` });
  const status = element("span", { className: "note", role: "status" });
  const more = element("button", { type: "button" }, "Show more");
  const controls = element("div", { className: "controls" }, find, status);
  table.parentElement.before(controls);
  table.parentElement.after(element("div", { className: "controls" }, more));
  bind(find, FIND);
  headers.forEach((header, column) => {
    const onclick = () => go({ [SORT]: header.ariaSort === "ascending" ? -column - 1 : column + 1 });
    header.replaceChildren(element("button", { type: "button", onclick }, header.textContent));
  });
  more.onclick = () => go({ [SHOW]: 4 * table.tBodies[0].rows.length }, { replace: true });

  renderers.push(state => {
    if (table.closest("section[hidden]")) return;
    const words = folded(find.value).split(/\s+/).filter(Boolean);
    const all = source.items(state);
    let items = all.filter(item => words.every(word => folded(source.text(item)).includes(word)));
    const order = Number(state.get(SORT));
    const column = Math.abs(order) - 1;
    if (headers[column]) items = sorted(items, item => source.value(item, column), order < 0);
    headers.forEach((header, i) => (header.ariaSort = i !== column ? null : order < 0 ? "descending" : "ascending"));
    const shown = items.slice(0, Number(state.get(SHOW)) || ROWS_AT_FIRST);
    table.tBodies[0].replaceChildren(...shown.map(source.row));
    status.textContent = shown.length < all.length ? `${count(shown.length)} of ${count(items.length)}` : "";
    if (!items.length) status.textContent = all.length ? "Nothing matches." : "There are none.";
    find.hidden = all.length < ROWS_WORTH_A_FILTER && !words.length;
    table.parentElement.hidden = !items.length;
    more.hidden = shown.length === items.length;
    fit(table);
  });
  addEventListener("resize", () => fit(table));
  table.closest("details")?.addEventListener("toggle", () => fit(table));
}

function sortWrittenTable(table) {
  if (!table.tBodies[0].rows.length) return;
  const rows = [...table.tBodies[0].rows];
  const names = [...table.tHead.rows[0].cells].map(header => header.textContent);
  for (const row of rows) names.forEach((name, column) => (row.cells[column].dataset.label = name));
  sortable(table, {
    items: () => rows,
    row: row => row,
    text: row => [...row.cells].map(cell => cell.textContent).join(" "),
    value(row, column) {
      const { textContent, classList } = row.cells[column];
      if (textContent === "–") return null;
      return classList.contains("figure") ? parseFloat(textContent.replaceAll(",", "")) : textContent;
    },
  });
}
