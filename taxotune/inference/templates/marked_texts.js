{
  const texts = [...document.querySelectorAll("[data-categories]")];
  const names = texts.map(text => JSON.parse(text.dataset.categories));
  const [category, wrongOnly] = ["marked-category", "wrong-only"].map(byId);
  for (const name of [...new Set(names.flat())].sort(collator.compare)) category.add(new Option(name, name));
  bind(category, "marked");
  bind(wrongOnly, "wrong");
  renderers.push(() => {
    texts.forEach((text, i) => {
      const isOutside = category.value !== "" && !names[i].includes(category.value);
      text.hidden = isOutside || (wrongOnly.checked && !text.classList.contains("wrong"));
    });
    byId("marked-count").textContent = `${count(texts.filter(text => !text.hidden).length)} of ${count(texts.length)} texts`;
  });
}
