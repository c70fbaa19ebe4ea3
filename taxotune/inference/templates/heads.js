{
  const { tokens, weights } = JSON.parse(byId("heads").textContent);
  const [layer, head, lines] = ["layer", "head", "lines"].map(byId);
  weights.forEach((_, i) => layer.add(new Option(i + 1)));
  weights[0].forEach((_, i) => head.add(new Option(i + 1)));
  lines.setAttribute("viewBox", `0 0 360 ${20 * tokens.length + 10}`);
  const add = (tag, attributes, text = "") => {
    const made = document.createElementNS(lines.namespaceURI, tag);
    for (const name in attributes) made.setAttribute(name, attributes[name]);
    made.textContent = text;
    lines.append(made);
  };
  bind(layer, "layer", String(weights.length));
  bind(head, "head", "1");
  renderers.push(() => {
    lines.replaceChildren();
    tokens.forEach((token, query) => {
      add("text", { x: 105, y: 20 * query + 18, "text-anchor": "end" }, token);
      add("text", { x: 255, y: 20 * query + 18 }, token);
      weights[layer.selectedIndex][head.selectedIndex][query].forEach((percent, key) => {
        if (percent) add("line", { x1: 110, y1: 20 * query + 13, x2: 250, y2: 20 * key + 13, opacity: percent / 50 });
      });
    });
  });
}
