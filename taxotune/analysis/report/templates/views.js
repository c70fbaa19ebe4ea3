renderers.push(state => {
  const views = [...document.querySelectorAll("[data-view]")];
  const current = views.find(view => view.dataset.view === state.get("view")) ?? views[0];
  for (const view of views) view.hidden = view !== current;
  for (const tab of document.querySelectorAll("header .tabs a")) {
    tab.ariaCurrent = tab.hash === `#view=${current.dataset.view}` ? "page" : null;
  }
});
