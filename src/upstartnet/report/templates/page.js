"use strict";
const network = document.getElementById("network");
const diagram = document.getElementById("diagram");
const panel = document.getElementById("panel");

function cardOf(node) {
  return diagram.querySelector(`[data-node="${node}"]`);
}

// A node's card, the link into it, and its span in the overview.
function mark(node, className) {
  const parts = `[data-node="${node}"], [data-to="${node}"], [data-span="${node}"]`;
  for (const part of network.querySelectorAll(parts)) part.classList.add(className);
}

function clear(...classNames) {
  for (const name of classNames) {
    for (const element of document.querySelectorAll(`.${name}`)) element.classList.remove(name);
  }
}

function openPanel(id) {
  for (const section of panel.children) section.hidden = section.id !== id;
  panel.scrollTop = 0;
}

function chooseNode(node) {
  clear("open");
  if (!cardOf(node).classList.contains("lit")) clear("lit", "chosen", "dimmed");
  mark(node, "open");
  openPanel(`node-${node}`);
}

function chooseRow(row) {
  const path = row.dataset.path.split(" ").filter(cardOf);
  clear("open", "lit", "chosen");
  row.classList.add("chosen");
  network.classList.add("dimmed");
  for (const node of path) mark(node, "lit");
  reveal(path.at(-1));
  openPanel(`row-${row.dataset.row}`);
}

// Scrolls the diagram alone, so that what was clicked stays under the pointer.
function reveal(node) {
  const frame = diagram.getBoundingClientRect();
  const box = cardOf(node).getBoundingClientRect();
  diagram.scrollBy(box.right - frame.right + 24, box.bottom - frame.bottom + 24);
}

function onPress(element, action) {
  element.tabIndex = 0;
  element.addEventListener("click", action);
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      action();
    }
  });
}

for (const card of diagram.querySelectorAll("[data-node]")) {
  onPress(card, () => chooseNode(card.dataset.node));
}
for (const span of network.querySelectorAll("[data-span]")) {
  span.addEventListener("click", () => {
    chooseNode(span.dataset.span);
    reveal(span.dataset.span);
  });
}
for (const row of document.querySelectorAll("[data-row]")) onPress(row, () => chooseRow(row));
mark(0, "open");
