// The arrays of errors_view.py as objects, and the part of them that an address names.
const NO_LABEL = { id: -1, name: "nothing" };

function unpacked(packed) {
  const labels = new Map();
  for (const [id, above, own, examples, wrong = 0, support = 0, precision = null, recall = null, f1 = null, low = null, high] of packed.categories) {
    const parent = labels.get(above);
    const label = { id, parent, own, examples, wrong, support, precision, recall, f1, low, high };
    label.name = parent ? `${parent.name} > ${own}` : own;
    label.lineage = [...(parent?.lineage ?? []), label];
    labels.set(id, label);
  }
  const label = id => labels.get(id) ?? NO_LABEL;
  const scored = pairs => pairs.map(([id, score]) => ({ label: label(id), score }));
  const only = (own, other) => {
    const [first, second] = [own, other].map(side => new Set(side.flatMap(one => one.label.lineage)));
    return [...first].filter(one => !second.has(one));
  };
  const texts = packed.texts.map(([row, place, text, ...sides]) => {
    const [given, predicted] = sides.slice(0, 2).map(scored);
    return { row, place, text, given, predicted, missed: only(given, predicted), extra: only(predicted, given) };
  });
  return {
    ...packed,
    labels,
    texts,
    categories: [...labels.values()].sort((a, b) => b.wrong - a.wrong),
    confusions: packed.confusions.map(([given, predicted, texts]) => ({ given: label(given), predicted: label(predicted), texts })),
  };
}

const levelOf = ({ given, predicted }) => (given.lineage ?? predicted.lineage).length;

function hasConfusion(text, confusion) {
  const has = (side, label) => (label === NO_LABEL ? !side.some(one => one.lineage.length === levelOf(confusion)) : side.includes(label));
  return has(text.missed, confusion.given) && has(text.extra, confusion.predicted);
}

function scopeOf(data, state) {
  const confusion = data.confusions.find(({ given, predicted }) => `${given.id}.${predicted.id}` === state.get("confusion"));
  const category = data.labels.get(Number(state.get("category") ?? NaN));
  if (confusion) {
    return { confusion, category, categories: [], confusions: [], texts: data.texts.filter(text => hasConfusion(text, confusion)), wrong: confusion.texts };
  }
  if (category) {
    return {
      category,
      categories: data.categories.filter(one => one.parent === category),
      confusions: data.confusions.filter(({ given, predicted }) => given === category || predicted === category),
      texts: data.texts.filter(({ missed, extra }) => missed.includes(category) || extra.includes(category)),
      wrong: category.wrong,
    };
  }
  const level = data.levels.map(([level]) => level).find(level => level === Number(state.get("level")));
  const isThere = own => !level || own === level;
  const texts = data.texts.filter(({ missed, extra }) => [...missed, ...extra].some(one => isThere(one.lineage.length)));
  return {
    level,
    categories: data.categories.filter(one => isThere(one.lineage.length)),
    confusions: data.confusions.filter(one => isThere(levelOf(one))),
    texts,
    wrong: data.levels.find(([own]) => own === level)?.at(-1) ?? data.wrong,
  };
}
