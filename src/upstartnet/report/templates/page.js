"use strict";
const diagram = document.getElementById("diagram");
const picture = diagram.querySelector("svg");

function mark(nodes, name) {
  for (const part of diagram.querySelectorAll(`.${name}`)) part.classList.remove(name);
  for (const node of nodes) {
    const parts = diagram.querySelectorAll(`[data-node="${node}"], [data-to="${node}"]`);
    for (const part of parts) part.classList.add(name);
  }
}

const card = (node) => diagram.querySelector(`[data-node="${node}"]`);
let openNumber = "0";

// Scrolls the diagram alone, so that the page stays where it is.
function centre(node) {
  const [box, frame] = [card(node).getBoundingClientRect(), diagram.getBoundingClientRect()];
  diagram.scrollBy(
    box.x + box.width / 2 - frame.x - frame.width / 2,
    box.y + box.height / 2 - frame.y - frame.height / 2,
  );
}

function openNode(node) {
  const panel = document.getElementById(`node-${node}`);
  for (const other of panel.parentElement.children) other.classList.toggle("open", other === panel);
  mark([(openNumber = node)], "open");
  centre(node);
  return panel;
}

// A factor of 0 fits the whole network. The open node stays in view.
function zoom(factor) {
  const { width, height } = picture.viewBox.baseVal;
  const fitting = Math.min(1, diagram.clientWidth / width, (0.7 * innerHeight) / height);
  const scale = Math.min(Math.max(picture.getScreenCTM().a * factor, fitting), 2);
  diagram.style.setProperty("--width", `${Math.floor(width * scale)}px`);
  centre(openNumber);
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("a, button, summary");
  if (!control) return;
  const address = control.getAttribute("href") ?? "";
  const path = control.closest("[data-path]")?.dataset.path.split(" ");
  if (path) mark(path, "lit");
  if (path && address) centre(path.filter(card).at(-1));
  if (control.dataset.zoom) zoom(Number(control.dataset.zoom));
  if (address.startsWith("#node-")) {
    event.preventDefault();
    history.replaceState({ node: openNumber }, "");
    history.pushState({ node: address.slice(6) }, "");
    const panel = openNode(address.slice(6));
    panel.focus({ preventScroll: true });
    panel.querySelector(".exits").scrollIntoView({ block: "nearest" });
    panel.querySelector("h3").scrollIntoView({ block: "nearest" });
  } else if (control.dataset.back) {
    event.preventDefault();
    centre(control.dataset.back);
    card(control.dataset.back).focus();
  }
});
addEventListener("popstate", ({ state }) => state && openNode(state.node));

const slider = document.getElementById("slider");
if (slider) {
  const { stops, totals, positive, cheapest } = JSON.parse(slider.dataset.slider);
  const [input, output] = [slider.querySelector("input"), slider.querySelector("output")];
  const percent = (part, whole) => (whole ? `${((100 * part) / whole).toFixed(1)}%` : "-");
  const follow = () => {
    const [threshold, hits, alarms] = stops[input.value];
    output.textContent =
      `A threshold of ${threshold}${Number(input.value) === cheapest ? ", the cheapest," : ""} ` +
      `flags ${percent(hits + alarms, totals[0] + totals[1])} of the rows, ` +
      `with a recall of ${percent(hits, totals[0])} and a precision of ${percent(hits, hits + alarms)}.`;
    input.setAttribute("aria-valuetext", output.textContent);
    const lines = document.querySelectorAll("#cutoffs .matrix tbody tr");
    let counts = [[totals[1] - alarms, alarms], [totals[0] - hits, hits]];
    if (!positive) counts = counts.reverse().map((line) => line.reverse());
    for (const i of lines.length ? [0, 1] : []) {
      const whole = counts[i][0] + counts[i][1];
      for (const k of [0, 1]) {
        lines[i].cells[k + 1].textContent = Math.round(counts[i][k]).toLocaleString("en");
        lines[i].cells[k + 1].style.setProperty("--share", (counts[i][k] / whole) ** 0.6);
      }
      lines[i].cells[3].textContent = percent(counts[i][i], whole);
      lines[2].cells[i + 1].textContent = percent(counts[i][i], counts[0][i] + counts[1][i]);
    }
  };
  input.addEventListener("input", follow);
  slider.querySelector("button").addEventListener("click", () => {
    input.value = cheapest;
    follow();
  });
  follow();
}

let closed = [];
addEventListener("beforeprint", () => {
  closed = document.querySelectorAll("details:not([open])");
  for (const details of closed) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of closed) details.open = false;
});
mark([0], "open");
