const SECONDS_TO_WAIT = { predict: 30, explain: 180 };
const form = byId("form");
const named = path => path.join(" > ");
const isUnder = (path, other) => other.length < path.length && other.every((name, i) => name === path[i]);
const ends = paths => paths.filter(path => !paths.some(other => isUnder(other, path))).map(named);
let asking = new AbortController();

function showState(kind, headline, why = "") {
  byId("state").className = `state ${kind}`;
  byId("headline").textContent = headline;
  byId("why").textContent = why;
}

// An answer belongs to one text and one precision, so any change takes it away, and its request too.
function forget() {
  asking.abort();
  asking = new AbortController();
  byId("result").hidden = true;
  showState("idle", "No answer yet", "Type a text, and press Classify.");
}

async function post(route, body, wanted, clock) {
  const started = Date.now();
  const ticking = setInterval(() => clock(`${Math.round((Date.now() - started) / 1000)} s`), 1000);
  const timeout = AbortSignal.timeout(1000 * SECONDS_TO_WAIT[route]);
  const signal = AbortSignal.any([wanted, timeout]);
  let response, answer;
  try {
    response = await fetch(route, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal });
    answer = await response.json();
  } catch {
    if (timeout.aborted) throw new Error(`The server gave no answer in ${SECONDS_TO_WAIT[route]} seconds.`);
    throw new Error(response ? `The server answered with status ${response.status}, and no result.` : "The server cannot be reached. Is it still running?");
  } finally {
    clearInterval(ticking);
    byId("clock").textContent = "";
  }
  wanted.throwIfAborted();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function showVerdict(row, precision, notes = []) {
  const labels = ends(row.labels).join(" | ") || "no label";
  if (!precision) return showState("answered", `Predicted: ${labels}`);
  const confidence = `Its confidence, ${row.confidence.toFixed(2)}, is`;
  if (row.accepted) return showState("accepted", `✓ Accepted: ${labels}`, `${confidence} enough for a precision of ${precision}.`);
  const why = notes.join(" ") || `${confidence} too low for a precision of ${precision}. The model is torn, or the text is unlike those that it learnt from.`;
  const sure = row.sure_labels?.length ? ` It is sure of ${ends(row.sure_labels).join(" | ")}.` : "";
  showState("refused", "⚠ Refused: leave this text to a person", `${why} Its best guess is ${labels}.${sure}`);
}

function showLikeliest({ labels, top }) {
  const chosen = ends(labels);
  const rows = top.map(({ label, score }) => {
    const isChosen = chosen.includes(named(label));
    const probability = element("td", { className: "figure" }, score.toFixed(3), element("meter", { value: score, ariaHidden: true }));
    return element("tr", { className: isChosen ? "marked" : "" }, element("td", {}, named(label), isChosen ? " (the answer)" : ""), probability);
  });
  byId("top").tBodies[0].replaceChildren(...rows);
  byId("top-note").hidden = chosen.length > 0 && top.slice(0, chosen.length).every(({ label }) => chosen.includes(named(label)));
}

function showWords({ text, words }) {
  // The server counts code points, and a JavaScript string counts halves of them.
  const characters = [...text], shown = byId("words");
  const between = (start, end) => characters.slice(start, end).join("");
  let position = 0;
  shown.replaceChildren();
  for (const word of words) {
    const className = !word.read ? "unread" : word.selected ? "occlusion" : "";
    shown.append(between(position, word.start), element("span", { className, title: word.weight }, between(word.start, word.end)));
    position = word.end;
  }
  shown.append(between(position));
  byId("legend").hidden = !shown.querySelector(".occlusion");
  byId("legend").lastChild.hidden = words.every(word => word.read);
}

async function explain(asked, wanted) {
  const say = line => (byId("words-state").textContent = line);
  byId("words").replaceChildren();
  byId("legend").hidden = true;
  if ([...asked.texts[0]].length > form.dataset.longest) {
    return say(`The whole text was classified, but words are marked only in texts of up to ${count(Number(form.dataset.longest))} characters.`);
  }
  say("Weighing the words…");
  try {
    showWords((await post("explain", asked, wanted, time => say(`Weighing the words… ${time}`))).explanations[0]);
    say(byId("legend").hidden ? "No word stands out." : "");
  } catch (error) {
    if (!wanted.aborted) say(`The words could not be marked. ${error.message}`);
  }
}

form.onsubmit = async event => {
  event.preventDefault();
  forget();
  const wanted = asking.signal;
  const cells = [...form.querySelectorAll("[data-column]")].map(input => [input.dataset.column, input.value]);
  const asked = { texts: [byId("text").value], metadata: [Object.fromEntries(cells)] };
  if (!asked.texts[0].trim() && !cells.some(([, value]) => value.trim())) return showState("idle", "There is no text", "Type one first.");
  const precision = Number(byId("precision")?.value) || null;
  showState("working", "Classifying…");
  try {
    const answer = await post("predict", { ...asked, top_k: 5, precision }, wanted, time => (byId("clock").textContent = time));
    showVerdict(answer.predictions[0], precision, answer.notes);
    showLikeliest(answer.predictions[0]);
  } catch (error) {
    if (!wanted.aborted) showState("failed", "✗ Failed: this text has no answer", error.message);
    return;
  }
  byId("result").hidden = false;
  explain(asked, wanted);
};
form.oninput = forget;
form.onkeydown = event => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
addEventListener("pageshow", forget);
forget();
document.querySelector("#example pre").textContent = `curl ${new URL("predict", location)} --json '{"texts": ["my text"], "top_k": 3}'`;
