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

function openNode(panel) {
  for (const other of panel.parentElement.children) other.classList.toggle("open", other === panel);
  mark([panel.id.replace("node-", "")], "open");
  panel.focus({ preventScroll: true });
  panel.scrollIntoView({ block: "nearest" });
}

// A factor of 0 fits the whole network; any other keeps the middle of the view where it is.
function zoom(factor) {
  const middle = [
    (diagram.scrollLeft + diagram.clientWidth / 2) / diagram.scrollWidth,
    (diagram.scrollTop + diagram.clientHeight / 2) / diagram.scrollHeight,
  ];
  const scale = Math.min(picture.getScreenCTM().a * factor, 2);
  diagram.classList.remove("zoomed");
  if (scale <= picture.getScreenCTM().a * 1.01) return;
  diagram.classList.add("zoomed");
  diagram.style.setProperty("--width", `${picture.viewBox.baseVal.width * scale}px`);
  diagram.scrollTo(
    middle[0] * diagram.scrollWidth - diagram.clientWidth / 2,
    middle[1] * diagram.scrollHeight - diagram.clientHeight / 2,
  );
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("a, button, summary");
  if (!control) return;
  const address = control.getAttribute("href") ?? "";
  const mistake = control.closest("[data-path]");
  if (mistake) mark(mistake.dataset.path.split(" "), "lit");
  if (control.dataset.zoom) zoom(Number(control.dataset.zoom));
  if (address.startsWith("#node-")) {
    event.preventDefault();
    openNode(document.querySelector(address));
  } else if (control.dataset.back) {
    event.preventDefault();
    diagram.querySelector(`[data-node="${control.dataset.back}"]`).focus();
  }
});

let closed = [];
addEventListener("beforeprint", () => {
  closed = document.querySelectorAll("details:not([open])");
  for (const details of closed) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of closed) details.open = false;
});
mark([0], "open");
