"use strict";
const diagram = document.getElementById("diagram");
const panel = document.getElementById("panel");

function clear(className) {
  for (const element of document.querySelectorAll(`.${className}`)) {
    element.classList.remove(className);
  }
}

function openPanel(id) {
  for (const section of panel.children) section.hidden = section.id !== id;
  panel.scrollTop = 0;
}

function chooseNode(card) {
  clear("open");
  card.classList.add("open");
  if (!card.classList.contains("lit")) unlight();
  openPanel(`node-${card.dataset.node}`);
}

function unlight() {
  clear("lit");
  clear("chosen");
  diagram.classList.remove("dimmed");
}

function chooseRow(row) {
  clear("open");
  unlight();
  row.classList.add("chosen");
  diagram.classList.add("dimmed");
  for (const node of row.dataset.path.split(" ")) {
    for (const part of diagram.querySelectorAll(`[data-node="${node}"], [data-to="${node}"]`)) {
      part.classList.add("lit");
    }
  }
  reveal([...diagram.querySelectorAll(".node.lit")].pop());
  openPanel(`row-${row.dataset.row}`);
}

// Scrolls the diagram alone, so that the list stays under the pointer.
function reveal(card) {
  const frame = diagram.getBoundingClientRect();
  const box = card.getBoundingClientRect();
  diagram.scrollTo(
    diagram.scrollLeft + box.right - frame.right + 32,
    diagram.scrollTop + box.bottom - frame.bottom + 32,
  );
}

function onPress(element, action) {
  element.tabIndex = 0;
  element.addEventListener("click", () => action(element));
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      action(element);
    }
  });
}

for (const card of diagram.querySelectorAll(".node")) onPress(card, chooseNode);
for (const row of document.querySelectorAll("[data-row]")) onPress(row, chooseRow);
diagram.querySelector('[data-node="0"]').classList.add("open");
