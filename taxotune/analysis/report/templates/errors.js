{
  const unpackedByRows = {};
  let packed, data, scope;
  const figure = value => (value === null ? "–" : value.toFixed(3));
  const interval = ({ low, high }) => (low === null ? "–" : `${low.toFixed(2)} to ${high.toFixed(2)}`);
  const withBar = f1 => [
    element("span", { className: f1 < 0.5 ? "mistake" : "" }, figure(f1)),
    element("meter", { value: f1, low: 0.5, high: 0.8, optimum: 1, ariaHidden: true }),
  ];
  const link = (text, place) => {
    const start = new URLSearchParams({ view: "errors" });
    return element("a", { href: addressWith({ rows: address().get("rows"), ...place }, start) }, text);
  };
  const labelLink = label => (label === NO_LABEL ? label.name : link(label.name, { category: label.id }));
  const scoredLabels = side => {
    const lines = side.map(({ label, score }) => element("div", {}, labelLink(label), ` ${figure(score)}`));
    return lines.length ? element("div", {}, ...lines) : "no label";
  };
  const names = side => side.map(({ label }) => label.name).join(" | ");

  // A column is what it sorts by, and what it shows.
  function fill(id, items, text, columns) {
    const table = byId(id);
    const headers = [...table.tHead.rows[0].cells].map(({ className, textContent }) => [className, textContent]);
    const cell = (item, [, show, style], [className, name]) => {
      const made = element("td", { className: style ?? className, dir: style ? "auto" : "" }, ...[show(item)].flat());
      made.dataset.label = name;
      return made;
    };
    const row = item => element("tr", {}, ...columns.map((column, i) => cell(item, column, headers[i])));
    sortable(table, { items, text, row, value: (item, column) => columns[column][0](item) });
  }
  const column = (name, show) => [item => item[name], item => show(item[name])];

  function titleOf({ given, predicted }) {
    if (given === NO_LABEL) return `Wrongly added: ${predicted.name}`;
    return predicted === NO_LABEL ? `Missed: ${given.name}` : `Given ${given.name}, predicted ${predicted.name}`;
  }

  function describe() {
    const { confusion, category, level } = scope;
    const steps = [link("All categories", {}), ...(category?.lineage ?? []).map(one => link(one.own, { category: one.id }))];
    byId("path").replaceChildren(...steps.flatMap(step => [" › ", step]).slice(1));
    byId("path").hidden = !(confusion || category || level);
    let title = level ? `Level ${level}` : "All categories", figures = "";
    if (confusion) title = titleOf(confusion);
    else if (category) {
      title = category.name;
      figures = `F1 ${figure(category.f1)} (${interval(category)}), precision ${figure(category.precision)} and recall ${figure(category.recall)}, with a support of ${count(category.support)}.`;
      if (category.f1 === null) figures = "None of these rows has it, or was predicted to.";
    }
    byId("scope").textContent = title;
    byId("scope-figures").textContent = figures;
    byId("left-out").textContent = data.left_out && data.left_out + byId("left-out").dataset.elsewhere;
    byId("levels-part").hidden = Boolean(confusion || category);
    byId("categories-part").hidden = !scope.categories.length;
    byId("categories-title").textContent = category ? "The categories under it" : "Categories";
    byId("confusions-part").hidden = Boolean(confusion);
    const held = scope.texts.length < scope.wrong ? `, of which this page holds ${count(scope.texts.length)}` : "";
    byId("texts-count").textContent = `${count(scope.wrong)} in all${held}.`;
  }

  bind(byId("rows"), "rows", byId("rows").options[0].value);
  renderers.push(state => {
    if (byId("scope").closest("section").hidden) return;
    packed ??= JSON.parse(byId("errors-data").textContent);
    data = unpackedByRows[byId("rows").value] ??= unpacked(packed[byId("rows").value]);
    scope = scopeOf(data, state);
    describe();
  });
  // A followed link is gone once the view is drawn anew, and would take the keyboard's place with it.
  document.querySelector("main").addEventListener("click", event => {
    if (!event.target.closest("a") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    addEventListener("hashchange", () => (scrollTo(0, 0), byId("scope").focus({ preventScroll: true })), { once: true });
  });

  fill("error-levels", () => data.levels, ([level]) => `Level ${level}`, [
    column(0, level => link(`Level ${level}`, { level })),
    column(1, figure),
    [level => level[3], ([, , , low, high]) => interval({ low, high })],
    column(2, figure),
  ]);
  fill("categories", () => scope.categories, label => label.name, [
    [label => label.name, labelLink],
    column("wrong", count),
    column("f1", f1 => (f1 === null ? "–" : withBar(f1))),
    [label => label.low, interval],
    column("precision", figure),
    column("recall", figure),
    column("support", count),
    column("examples", count),
  ]);
  fill("confusions", () => scope.confusions, one => `${one.given.name} ${one.predicted.name}`, [
    [one => one.given.name, one => labelLink(one.given)],
    [one => one.predicted.name, one => labelLink(one.predicted)],
    [one => one.texts, ({ given, predicted, texts }) => {
      const category = scope.category ?? (given === NO_LABEL ? predicted : given);
      return link(`${count(texts)} ${texts > 1 ? "texts" : "text"}`, { category: category.id, confusion: `${given.id}.${predicted.id}` });
    }],
  ]);
  fill("texts", () => scope.texts, text => `${text.row} ${text.text} ${names(text.given)} ${names(text.predicted)}`, [
    [...column("text", text => text), "prose"],
    [text => text.row, ({ row, place }) => [String(row ?? "–"), element("small", {}, place)]],
    [text => names(text.given), text => scoredLabels(text.given)],
    [text => names(text.predicted), text => scoredLabels(text.predicted)],
  ]);
}
