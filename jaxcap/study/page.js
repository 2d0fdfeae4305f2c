"use strict";

const element = (id) => document.getElementById(id);
const study = JSON.parse(element("study").textContent);
const total = study.questions.length;
const storageKey = `jaxcap-study-${study.id}`;

// Null before the start. `number` is that of the question shown, and total + 1 at the end.
let state = recall();
let isForgetful = false;

function recall() {
  try {
    return JSON.parse(localStorage.getItem(storageKey));
  } catch {
    return null;
  }
}

function remember() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(state));
  } catch {
    isForgetful = true;
  }
  element("forgetful").hidden = !isForgetful;
}

const random = () => crypto.getRandomValues(new Uint32Array(1))[0];
const chosen = () => state.answers[state.number];
const hasUnsaved = () => state !== null && state.revision > state.savedRevision;

function start(event) {
  event.preventDefault();
  state = {
    // A drawn number lies above all that can be typed.
    participant: Number(element("participant").value) || 1e6 + (random() % 9e6),
    sitting: `${random()}-${random()}`,
    revision: 0,
    savedRevision: 0,
    number: 1,
    answers: {},
  };
  remember();
  show();
}

function restart() {
  const warning = hasUnsaved() ? "They have NOT been saved." : "Files that you saved stay.";
  if (state.revision && !confirm(`Remove the answers from this browser? ${warning}`)) return;
  state = null;
  element("participant").value = "";
  remember();
  show();
}

function choose(photo) {
  if (photo === chosen()) return;
  state.answers[state.number] = photo;
  state.revision += 1;
  remember();
  showChoice();
}

// Nobody can skip a question, so vague captions count like the others.
function move(step) {
  if (step > 0 ? !chosen() : state.number === 1) return;
  state.number += step;
  remember();
  show();
}

function answerText() {
  const { participant, sitting, revision, answers } = state;
  const header = { format_version: study.format_version, kind: "answers", study: study.id };
  return JSON.stringify({ ...header, participant, sitting, revision, answers }) + "\n";
}

function save() {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([answerText()], { type: "application/json" }));
  link.download = `answers-${state.participant}.json`;
  link.click();
  state.savedRevision = state.revision;
  remember();
  element("status").textContent = `Look for ${link.download} in your downloads.`;
}

function show() {
  const screen = !state ? "welcome" : state.number > total ? "end" : "question";
  for (const id of ["welcome", "question", "end"]) element(id).hidden = id !== screen;
  element("footer").hidden = screen === "welcome";
  element("save-early").hidden = screen !== "question";
  element("status").textContent = "";
  if (state) element("who").textContent = `Participant ${state.participant}`;
  if (screen === "question") showQuestion();
  if (screen === "end") element("text").value = answerText();
  element({ welcome: "participant", question: "caption", end: "thanks" }[screen]).focus();
  scrollTo(0, 0);
}

function showQuestion() {
  const { captions, photos } = study.questions[state.number - 1];
  const caption = captions[(state.participant - 1) % captions.length];
  element("position").textContent = `Question ${state.number} of ${total}`;
  element("caption").textContent = caption.trim() || "(This caption is empty.)";
  element("photos").replaceChildren(...photos.map((photo, place) => tile(photo, place + 1)));
  element("back").disabled = state.number === 1;
  showChoice();
}

function tile(address, photo) {
  const create = (tag, fields) => Object.assign(document.createElement(tag), fields);
  const button = create("button", { onclick: () => choose(photo) });
  button.setAttribute("aria-label", `Photo ${photo}`);
  button.append(create("img", { src: address, alt: "" }), create("span", { textContent: photo }));
  return button;
}

function showChoice() {
  [...element("photos").children].forEach((button, place) => {
    button.setAttribute("aria-pressed", place + 1 === chosen());
  });
  Object.assign(element("progress"), { max: total, value: Object.keys(state.answers).length });
  element("next").disabled = !chosen();
  element("save-early").disabled = !state.revision;
}

function onKey(event) {
  const { key, target } = event;
  if (!state || event.ctrlKey || event.metaKey || event.altKey || target.matches("textarea")) return;
  const photo = state.number <= total && element("photos").children[Number(key) - 1];
  // Enter presses the control that has the focus, unless that is the photo already chosen.
  const isOnControl = target.matches('button:not([aria-pressed="true"]), summary');
  if (photo) {
    choose(Number(key));
    photo.focus();
  } else if (key === "ArrowLeft") {
    move(-1);
  } else if (key === "ArrowRight" || (key === "Enter" && !isOnControl)) {
    move(1);
  } else {
    return;
  }
  event.preventDefault();
}

element("welcome").onsubmit = start;
element("back").onclick = element("review").onclick = () => move(-1);
element("next").onclick = () => move(1);
element("save").onclick = element("save-early").onclick = save;
element("restart").onclick = restart;
document.addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => {
  if (isForgetful && hasUnsaved()) event.preventDefault();
});
// A second tab follows the first, so that neither overwrites the other's answers.
addEventListener("storage", (event) => {
  if (event.key !== storageKey) return;
  state = recall();
  show();
});
show();
