// The dialogue browser. Its filter lives in the address, so that the tables' links and Back both work.
const get = id => document.getElementById(id);
const dialogues = JSON.parse(get("data").textContent);
let filter = {};
let shown = { dialogue: null, turn: 0, slot: null };

// Children are nodes or strings, and a string is never read as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const isFilled = row => Boolean(row.label || row.predicted);
const nameOf = dialogue => dialogue.id || `Number ${dialogues.indexOf(dialogue) + 1}`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Whether a row, which is one slot in one turn, passes each part of a filter.
const TESTS = {
  slot: (row, slot) => row.slot === slot,
  kind: (row, kind) => row.error === kind,
  wrong: (row, wrong) => !wrong || row.error,
  label: (row, label) => (row.label ?? "") === label,
  predicted: (row, predicted) => (row.predicted ?? "") === predicted,
  domain: (row, domain) => row.slot.startsWith(`${domain}-`),
  name: (row, name) => row.slot.slice(row.slot.indexOf("-") + 1) === name,
  unseen: (row, unseen) => row.label && Boolean(row.unseen) === unseen,
  turn: (row, number, index) => index + 1 === number,
  confidence: (row, [low, high], index, turns) =>
    low <= row.confidence && row.confidence < high &&
    !turns[index - 1]?.slots.some(before => before.slot === row.slot && before.predicted === row.predicted),
};

// What the filter's other parts are called, beside those that have a control.
const WORDS = {
  label: label => `label: ${label || "(empty)"}`,
  predicted: predicted => `predicted: ${predicted || "(empty)"}`,
  domain: domain => `domain: ${domain}`,
  name: name => `slots named ${name}`,
  unseen: unseen => (unseen ? "unseen values" : "seen values"),
  turn: number => `turn ${number}`,
  confidence: ([low, high]) => `confidence ${Math.round(100 * low)} to ${Math.min(Math.round(100 * high), 100)}%`,
};

function matches(dialogue) {
  const parts = Object.entries(filter).filter(([key]) => Object.hasOwn(TESTS, key));
  return dialogue.turns.flatMap((turn, index) =>
    turn.slots
      .filter(row => isFilled(row) && parts.every(([key, wanted]) => TESTS[key](row, wanted, index, dialogue.turns)))
      .map(row => ({ row, index })));
}

function showSlots(rows) {
  const facts = [...new Set(rows.flatMap(row => Object.keys(row.facts ?? {})))];
  const headings = ["Slot", "Label", "Predicted"].map(name => element("th", "", name));
  const figures = ["Confidence", ...facts].map(name => element("th", "number", name));
  get("slots").replaceChildren(element("tr", "", ...headings, ...figures));
  for (const row of rows) {
    const note = row.unscored ? "not scored" : row.error && row.error + (row.new ? "" : ", made earlier");
    const confidence = row.confidence === undefined ? "" : `${Math.round(100 * row.confidence)}%`;
    const line = element(
      "tr",
      row.error ? "wrong" : row.unscored ? "unscored" : "",
      element("td", "", element("button", "", row.slot), element("small", "", note ?? "")),
      ...[row.label, row.predicted].map(value => element("td", "", value ?? "")),
      ...[confidence, ...facts.map(name => row.facts?.[name].toFixed(2) ?? "")].map(figure => element("td", "number", figure)),
    );
    line.classList.toggle("chosen", row.slot === shown.slot);
    line.onclick = () => choose({ slot: row.slot }, "slots");
    get("slots").append(line);
  }
}

// With weights, the text is the model's own words, which the weights number from the dialogue's start.
function showText(weights) {
  let place = 0;
  const weighted = word => {
    const span = element("span", "", word), weight = weights[place++];
    if (weight) {
      span.style.setProperty("--weight", Math.sqrt(weight));
      span.title = weight;
    }
    return span;
  };
  get("text").replaceChildren(...shown.dialogue.turns.map((turn, index) => {
    const verdict = !turn.scored ? "" : turn.slots.some(row => row.error) ? "wrong" : "right";
    const block = element("div", `turn ${verdict}`, element("button", "", index + 1));
    block.firstChild.ariaLabel = `Turn ${index + 1} ${verdict}`;
    ["system", "user"].forEach((speaker, side) => {
      const line = element("div", speaker);
      if (weights) for (const word of turn[speaker]) line.append(weighted(word), " ");
      else line.append(turn.said[side]);
      if (turn.said[side]) block.append(line);
    });
    block.append(...turn.slots.filter(row => row.new).map(row => element("div", "mistake", `${row.slot}: ${row.error}`)));
    block.classList.toggle("chosen", index === shown.turn);
    // Selecting words to copy them is not a click on their turn.
    block.onclick = event => (event.target === block.firstChild || getSelection().isCollapsed) && choose({ turn: index }, "text");
    return block;
  }));
}

function show() {
  const turn = shown.dialogue.turns[shown.turn], explained = Boolean(turn?.user);
  const rows = (turn?.slots ?? []).filter(row => get("empty").checked || isFilled(row));
  const current = rows.find(row => row.slot === shown.slot) ?? rows.find(row => row.error) ?? rows[0];
  shown.slot = current?.slot;
  get("place").textContent = `${nameOf(shown.dialogue)}, turn ${shown.turn + 1}`;
  get("explained").hidden = !explained;
  get("unexplained").hidden = explained;
  showSlots(rows);
  showText(explained && get("attention").checked ? current?.weights ?? {} : null);
}

// Showing replaces the element that was clicked, so its successor takes the focus.
function choose(change, pane) {
  Object.assign(shown, change);
  show();
  get(pane).querySelector(".chosen button").focus({ preventScroll: true });
}

function openAtFirstError({ dialogue, found }, button) {
  const first = found.find(({ row }) => row.error);
  shown = { dialogue, turn: first?.index ?? Math.max(dialogue.turns.length - 1, 0), slot: first?.row.slot ?? filter.slot };
  get("list").querySelector(".chosen")?.classList.remove("chosen");
  button.classList.add("chosen");
  show();
  for (const pane of [get("text"), get("state")]) {
    pane.scrollTop = (pane.querySelector(".chosen")?.offsetTop ?? 0) - pane.clientHeight / 2;
  }
}

function showList() {
  const everything = !filter.wrong && Object.keys(filter).length === 1;
  const listed = dialogues
    .map(dialogue => ({ dialogue, found: matches(dialogue) }))
    .filter(({ found }) => everything || found.length);
  const mistakesIn = ({ found }) => found.filter(({ row }) => row.new).length;
  get("list").replaceChildren();
  for (const entry of listed) {
    const button = element("button", "", element("span", "", nameOf(entry.dialogue)), element("b", "", mistakesIn(entry) || ""));
    button.onclick = () => openAtFirstError(entry, button);
    get("list").append(button);
  }
  const mistakes = listed.reduce((sum, entry) => sum + mistakesIn(entry), 0);
  get("count").textContent = `${counted(mistakes, "mistake")} in ${counted(listed.length, "dialogue")}.`;
  get("browser").hidden = !listed.length;
  get("list").scrollTop = 0;
  get("list").firstChild?.click();
}

function readAddress() {
  try {
    filter = { wrong: true, ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
  } catch {
    filter = { wrong: dialogues.some(({ turns }) => turns.some(turn => turn.slots.some(row => row.error))) };
  }
  get("slot").value = filter.slot ?? "";
  get("kind").value = filter.kind ?? "";
  get("wrong").checked = filter.wrong;
  const more = Object.keys(WORDS).filter(key => key in filter);
  get("more").textContent = more.map(key => WORDS[key](filter[key])).join(", ");
  get("more").hidden = !more.length;
  showList();
}

// A part that is undefined leaves the filter, since JSON has no such value.
function change(parts) {
  location.hash = encodeURIComponent(JSON.stringify({ ...filter, ...parts }));
}

const slots = new Set(dialogues.flatMap(({ turns }) => turns.flatMap(turn => turn.slots.filter(isFilled).map(row => row.slot))));
get("slot").append(...[...slots].sort().map(slot => new Option(slot, slot)));
const without = keys => Object.fromEntries(keys.map(key => [key, undefined]));
get("slot").onchange = () => change({ slot: get("slot").value || undefined, ...without(["label", "predicted", "domain", "name"]) });
get("kind").onchange = () => change({ kind: get("kind").value || undefined, ...without(["label", "predicted"]) });
get("wrong").onchange = () => change({ wrong: get("wrong").checked });
get("more").onclick = () => change(without(Object.keys(WORDS)));
get("attention").onchange = get("empty").onchange = show;
get("list").onkeydown = event => {
  const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
  if (next?.tagName !== "BUTTON") return;
  event.preventDefault();
  next.focus();
  next.click();
};
// The scroll comes after the link has been followed, so that Back returns to the table.
for (const link of document.querySelectorAll("td a")) link.onclick = () => { setTimeout(() => get("browse").scrollIntoView()); };
onhashchange = readAddress;
readAddress();
