// All that a page shows follows from its address, so Back, reloading and links give the same view.
const byId = id => document.getElementById(id);
const count = number => number.toLocaleString("en");
const address = () => new URLSearchParams(location.hash.slice(1));

// Children that are strings become text, and never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function addressWith(changes, start = address()) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === "" || value === null) start.delete(name);
    else start.set(name, value);
  }
  return `#${start}`;
}

const renderers = [];
const render = () => renderers.forEach(draw => draw(address()));

// Typing replaces the address, so that Back does not go through every letter.
function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressWith(changes));
  render();
}

function bind(control, name, usual = "") {
  const isBox = control.type === "checkbox";
  control.autocomplete = "off";
  control.oninput = () => {
    const value = isBox ? (control.checked ? "yes" : "") : control.value;
    go({ [name]: value === usual ? null : value }, { replace: control.type === "search" });
  };
  renderers.push(state => {
    const value = state.get(name) ?? usual;
    if (isBox) control.checked = Boolean(value);
    else if (control.value !== value) control.value = value;
    if (control.selectedIndex < 0) control.value = usual;
  });
}

async function copy(button) {
  const source = button.previousElementSibling;
  // The clipboard is closed to some pages. The text is then selected, for the person to copy.
  getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  button.onblur = () => (button.textContent = "Copy");
}

addEventListener("hashchange", render);
addEventListener("DOMContentLoaded", () => {
  for (const button of document.querySelectorAll(".copyable button")) button.onclick = () => copy(button);
  document.querySelectorAll("table[data-name]").forEach(sortWrittenTable);
  render();
});
