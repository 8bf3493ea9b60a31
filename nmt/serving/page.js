"use strict";
const [text, source, target, translation, message, copy, choose, file, result, progress, problems, closer] = [
  "text", "source", "target", "translation", "message", "copy", "choose", "file", "result", "progress", "problems", "close",
].map(id => document.getElementById(id));
const PAUSE = 250, FIRST_RETRY = 1000, LAST_RETRY = 8000, PATIENCE = 4000;  // milliseconds
const NO_ANSWER = "The server does not answer. Is nmt serve still running?";
const FAILURES = {429: "The server is busy.", 500: "The server failed. Its log says why.", 503: "The server is stopping."};

// Text goes in as text nodes alone, so none of it can become markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The tab's storage may be blocked or full. The page then only forgets its text at a reload.
function stored(key, value) {
  try {
    return value === undefined ? sessionStorage.getItem(key) : sessionStorage.setItem(key, value);
  } catch {
    return null;
  }
}

// Asking the server

class Refusal extends Error {}  // asking again would not help
class Failure extends Error {}

async function ask(path, options = {signal: AbortSignal.timeout(PATIENCE)}) {
  const response = await fetch(path, options);
  if (response.ok) return response;
  if (response.status === 429 || response.status >= 500) throw new Failure(FAILURES[response.status] ?? NO_ANSWER);
  const answer = await response.json().catch(() => ({}));  // a proxy may answer with a page
  throw new Refusal(answer.error ?? `The server refused this, with status ${response.status}.`);
}

// This comes before every translation, since the server may have restarted with another model.
async function learnModel() {
  const [languages, settings] = await Promise.all(["languages", "frontend/settings"].map(async path => (await ask(path)).json()));
  const [from] = languages, wanted = target.value || stored("target");
  source.textContent = from.name;
  text.lang = from.code;
  if (from.targets.join() !== [...target.options].map(option => option.value).join()) {
    const nameOf = code => languages.find(one => one.code === code).name;
    target.replaceChildren(...from.targets.map(code => new Option(nameOf(code), code, false, code === wanted)));
    target.disabled = target.length < 2;
  }
  file.accept = settings.supportedFilesFormat;
  return settings;
}

// Work for the server, which is tried until it is done, refused or stopped. The server drops work that is stopped.
class Task {
  constructor(work, show, report) {
    Object.assign(this, {work, show, report});
  }

  start(delay = 0) {
    this.stop();
    this.timer = setTimeout(() => this.attempt(FIRST_RETRY), delay);
  }

  stop() {
    clearTimeout(this.timer);
    this.request?.abort();
    this.request = undefined;
  }

  async attempt(retry) {
    const request = this.request = new AbortController();
    const stillWorking = () => request === this.request && this.report("Still translating…");
    // Long work may take long, so it is given up only if the server answers nothing else either.
    const watching = setInterval(() => ask("health").then(stillWorking, () => request.abort()), PATIENCE);
    try {
      const answer = await this.work(await learnModel(), request.signal);
      if (request === this.request) this.show(answer);
    } catch (error) {
      if (request !== this.request) return;
      if (error instanceof Refusal) return this.report(error.message);
      this.report(`${error instanceof Failure ? error.message : NO_ANSWER} This page will keep trying.`);
      this.timer = setTimeout(() => this.attempt(Math.min(2 * retry, LAST_RETRY)), retry);
    } finally {
      clearInterval(watching);
      if (request === this.request) this.request = undefined;
    }
  }
}

// Text

const picked = new Map();  // the alternatives that the user chose, which outlast further typing
const typing = new Task(translateText, showText, note => showText([], note));

async function translateText({charLimit}, signal) {
  const characters = [...text.value.replaceAll("\n", "")].length;
  if (characters > charLimit) {
    const [given, most] = [characters, charLimit].map(count => count.toLocaleString("en"));
    throw new Refusal(`This is ${given} characters. Give at most ${most} characters at once, or translate a file.`);
  }
  const body = JSON.stringify({q: text.value, source: text.lang, target: target.value, alternatives: 3});
  const response = await ask("page/sentences", {method: "POST", headers: {"Content-Type": "application/json"}, body, signal});
  return (await response.json()).lines;
}

function showText(lines, note = "") {
  const times = new Map();  // a sentence that is repeated has its own choice each time
  function keyOf({choices: [best]}) {
    times.set(best.text, (times.get(best.text) ?? 0) + 1);
    return `${times.get(best.text)} ${best.text}`;
  }
  const line = sentences => element("div", {className: "line", dir: "auto"}, ...sentences.flatMap(one => sentence(one, keyOf(one))));
  translation.replaceChildren(...lines.map(line));
  translation.lang = target.value;
  translation.ariaBusy = false;
  copy.disabled = !plainText(translation.cloneNode(true)).trim();
  copy.textContent = "Copy";
  message.textContent = note;
  followText();
}

// A sentence, with its alternatives and its warnings just below it.
function sentence({before, choices}, key) {
  const shown = element("span", {className: "sentence"});
  const more = element("button", {className: "more", ariaLabel: "Alternatives", hidden: choices.length < 2});
  const others = element("ul", {className: "alternatives"});
  const warnings = element("ul", {className: "warnings", lang: "en", dir: "ltr"});

  function expand(isOpen) {
    others.hidden = !isOpen;
    more.ariaExpanded = isOpen;
    if (isOpen) others.scrollIntoView({block: "nearest"});
  }
  function display(choice) {
    shown.textContent = choice.text;
    shown.classList.toggle("flagged", choice.warnings.length > 0);
    warnings.replaceChildren(...choice.warnings.map(warning => element("li", {}, warning)));
    const button = other => element("button", {onclick: () => pick(other)}, other.text);
    others.replaceChildren(...choices.filter(other => other !== choice).map(other => element("li", {}, button(other))));
    expand(false);
  }
  function pick(choice) {
    picked.set(key, choice.text);
    display(choice);
    copy.textContent = "Copy";
    more.focus();
  }
  more.onclick = () => expand(others.hidden);
  display(choices.find(choice => choice.text === picked.get(key)) ?? choices[0]);
  return [before, shown, more, others, warnings];
}

// The translation is scrolled as far along as the text is.
function followText() {
  const room = box => box.scrollHeight - box.clientHeight;
  if (room(text) > 0) translation.scrollTop = room(translation) * text.scrollTop / room(text);
}

function changed() {
  translation.ariaBusy = copy.disabled = true;
  stored("text", text.value);
  typing.start(PAUSE);
}

text.addEventListener("input", changed);
text.addEventListener("scroll", followText);

// Copying

// Of a copy of the translation or of a part: the lines, without warnings and alternatives.
function plainText(part) {
  part.querySelectorAll("ul").forEach(list => list.remove());
  const lines = [...part.querySelectorAll(".line")];
  return lines.length ? lines.map(line => line.textContent).join("\n") : part.textContent;
}

// The alternative that has the focus; else what is selected in the translation; else all of it.
function textToCopy() {
  const selection = getSelection(), focused = document.activeElement;
  if (focused === text) return undefined;
  if (focused.closest(".alternatives")) return focused.textContent;
  if (!selection.isCollapsed && selection.getRangeAt(0).intersectsNode(translation)) {
    return plainText(selection.getRangeAt(0).cloneContents());
  }
  if (focused === copy || translation.contains(focused)) return plainText(translation.cloneNode(true));
}

document.addEventListener("copy", event => {
  const copied = textToCopy();
  if (copied === undefined) return;
  event.preventDefault();
  if (translation.ariaBusy === "true") message.textContent = "Nothing was copied: the translation is not ready yet.";
  else event.clipboardData.setData("text/plain", copied);
});
translation.addEventListener("keydown", event => {
  if (event.key !== "a" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  getSelection().selectAllChildren(translation);
});
copy.addEventListener("click", () => {
  copy.focus();
  getSelection().selectAllChildren(translation);
  // navigator.clipboard would need HTTPS on any machine but this one.
  copy.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
});

// Files

let given, download;
const uploading = new Task(translateFile, showFile, note => showProgress([note.startsWith(given.name) ? note : `${given.name}: ${note}`]));

async function translateFile({fileLimit}, signal) {
  if (given.size > fileLimit) {
    throw new Refusal(`A file may have at most ${fileLimit.toLocaleString("en")} bytes. Split it, or use nmt translate.`);
  }
  const content = await given.arrayBuffer().catch(() => { throw new Refusal("It cannot be read. Choose it again."); });
  const body = new FormData();
  body.set("file", new Blob([content]), given.name);
  body.set("source", text.lang);
  body.set("target", target.value);
  const answer = await (await ask("translate_file", {method: "POST", body, signal})).json();
  // It is fetched at once, since the server forgets it.
  const response = await ask(`download_file/${answer.translatedFileUrl.split("/").pop()}`, {signal});
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''").pop());
  return {name, blob: await response.blob(), warnings: answer.warnings};
}

function showFile({name, blob, warnings}) {
  URL.revokeObjectURL(download);
  download = URL.createObjectURL(blob);
  const count = warnings.length ? ` (${warnings.length.toLocaleString("en")} warning${warnings.length > 1 ? "s" : ""})` : "";
  showProgress([element("a", {href: download, download: name}, `Download ${name}`), count], warnings);
}

function showProgress(parts, warnings = []) {
  result.hidden = false;
  progress.replaceChildren(...parts);
  problems.replaceChildren(...warnings.map(warning => element("li", {}, warning)));
}

function take(chosen) {
  given = chosen;
  showProgress([`Translating ${given.name}…`]);
  uploading.start();
}

choose.addEventListener("click", () => file.click());
file.addEventListener("change", () => {
  if (file.files.length) take(file.files[0]);
  file.value = "";  // so that the same file can be chosen again
});
closer.addEventListener("click", () => {
  uploading.stop();
  given = undefined;
  result.hidden = true;
  choose.focus();
});
target.addEventListener("change", () => {
  stored("target", target.value);
  changed();
  if (given) take(given);
});

text.value = stored("text") ?? text.value;
changed();
