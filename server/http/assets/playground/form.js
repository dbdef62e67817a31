// The form: a field for each of the server's parameters, in groups that show one at a time.
import {$, element, note} from "dom.js";
import {applies, defaultOf, parameters} from "parameters.js";

/** @typedef {import("parameters.js").Parameter} Parameter */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

const INITIAL_VALUES = {width: "640"};
const SUGGESTIONS = {
  gravity: ["center", "n", "ne", "e", "se", "s", "sw", "w", "nw"],
  background: ["ffffff", "000000", "transparent"],
};

/** @type {HTMLFormElement} */
const form = $("parameters");
/** @type {Map<string, Control>} */
const controls = new Map();
/** @type {{radio: HTMLInputElement, title: HTMLElement, panel: HTMLElement}[]} */
const tabs = [];
/** The fields that hold the page's own initial value, and not one that the user typed. */
let untouched = new Set(Object.keys(INITIAL_VALUES));

/** @param {KeyboardEvent} event */
function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  form.requestSubmit();
}

/** @type {(parameter: Parameter) => Control} */
function makeControl({name, type, choices}) {
  if (choices) return element("select", {}, new Option("", ""), ...choices.map((each) => new Option(each)));
  const typed = {defaultValue: INITIAL_VALUES[name] ?? "", autocapitalize: "off", spellcheck: false};
  if (type === "array") return element("textarea", {...typed, rows: 1, onkeydown: submitOnEnter});
  return element("input", {...typed, inputMode: type === "integer" ? "numeric" : "text"});
}

/** @param {Parameter} parameter */
function labelAndControl(parameter) {
  const {name, type} = parameter;
  const control = Object.assign(makeControl(parameter), {name, id: `field-${name}`, autocomplete: "off"});
  controls.set(name, control);
  const nodes = [element("label", {htmlFor: control.id}, name),
    type === "array" ? element("div", {className: "grows"}, control) : control];
  if (!SUGGESTIONS[name]) return nodes;
  control.setAttribute("list", `suggestions-${name}`);
  return [...nodes, element("datalist", {id: `suggestions-${name}`},
    ...SUGGESTIONS[name].map((each) => new Option(each)))];
}

/**
 * Parameters with the same description, such as width and height, share it.
 * @param {Parameter[]} list
 */
function makeFields(list) {
  return [...new Set(list.map((each) => each.description))].map((description) => {
    const members = list.filter((each) => each.description === description);
    const help = Object.assign(note(description), {id: `help-${members[0].name}`});
    const field = element("div", {className: "field"}, ...members.flatMap(labelAndControl), help);
    for (const {name} of members) controls.get(name).setAttribute("aria-describedby", help.id);
    return field;
  });
}

/** @type {(group: string, members: Parameter[]) => void} */
function addTab(group, members) {
  const radio = element("input", {type: "radio", name: "tab", className: "unseen", checked: !tabs.length});
  radio.onchange = () => { $("groups").scrollTop = 0; };
  const title = element("span", {}, group);
  const panel = element("div", {className: "group"}, ...makeFields(members));
  tabs.push({radio, title, panel});
  $("tabs").append(element("label", {}, radio, title));
  $("groups").append(panel);
}

// The groups appear in the order in which the parameters first name them. The preset changes the
// defaults in all of them, so it stands above.
export function build() {
  $("preset").replaceChildren(...makeFields([parameters.get("preset")]));
  const others = [...parameters.values()].filter(({name}) => name !== "preset");
  for (const group of new Set(others.map((each) => each.group))) {
    addTab(group, others.filter((each) => each.group === group).sort((a, b) => a.position - b.position));
  }
  redraw();
}

/** @returns {import("parameters.js").Values} */
export function values() {
  const entries = [...controls].map(([name, control]) => [name, control.value.trim()]);
  const filled = Object.fromEntries(entries.filter(([, text]) => text));
  return Object.fromEntries(Object.entries(filled).filter(([name]) => applies(filled, name)));
}

/** @param {import("parameters.js").Values} changes */
export function set(changes) {
  for (const [name, text] of Object.entries(changes)) controls.get(name).value = text;
  redraw();
}

// Shows each default under the chosen preset, and marks the fields and groups that are set.
function redraw() {
  const current = values();
  for (const [name, control] of controls) {
    const unset = defaultOf(current, name);
    control.classList.toggle("set", name in current);
    control.closest(".field").toggleAttribute("hidden", !applies(current, name));
    if (control instanceof HTMLSelectElement) control.options[0].text = `(${unset})`;
    else control.placeholder = unset;
    if (control instanceof HTMLTextAreaElement) control.parentElement.dataset.text = control.value || unset;
  }
  for (const {radio, title, panel} of tabs) {
    panel.hidden = !radio.checked;
    title.classList.toggle("set", panel.querySelector(".set") !== null);
    title.classList.toggle("invalid", panel.querySelector("[aria-invalid=true]") !== null);
  }
}

/**
 * Marks the field at fault, which is the first that the message of a 400 names.
 * @param {Error & {status?: number}} [error]
 */
export function showFault(error) {
  const faulty = error?.status === 400 && error.message.split(/\W+/).find((word) => controls.has(word));
  for (const [name, control] of controls) control.setAttribute("aria-invalid", String(name === faulty));
  redraw();
}

// The page's own initial values would override a preset's.
function dropInitialValues() {
  for (const name of untouched) controls.get(name).value = "";
}

/**
 * `onEdit` follows each keystroke, `onCommit` each finished change, and `onRun` the Run button.
 * @param {{onEdit: () => void, onCommit: () => void, onRun: () => void}} handlers
 */
export function listen({onEdit, onCommit, onRun}) {
  form.oninput = ({target}) => {
    untouched.delete(/** @type {Control} */ (target).name);
    redraw();
    onEdit();
  };
  form.onchange = ({target}) => {
    if (target === controls.get("preset") && values().preset) dropInitialValues();
    redraw();
    onCommit();
  };
  form.addEventListener("focusout", onCommit);
  form.onreset = (event) => {
    event.preventDefault(); // it would also reset the tabs
    untouched = new Set(Object.keys(INITIAL_VALUES));
    set(Object.fromEntries([...controls.keys()].map((name) => [name, INITIAL_VALUES[name] ?? ""])));
    onCommit();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    onRun();
  };
}
