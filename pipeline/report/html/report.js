"use strict";

// A browser lays out a few hundred rows at once, and thousands slowly. A search covers them all.
const MOST_ROWS = 500;

// `aten::mm`, `aten.mm.default` and `torch.ops.aten.mm` all find the same row.
function normalise(text) {
  return text.toLowerCase().replaceAll("::", ".").replaceAll("torch.ops.", "");
}

// Schemas are left out: most words would match one of them.
function wordsOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.localName === "aside") return "";
  return [node.dataset.search ?? "", ...Array.from(node.childNodes, wordsOf)].join(" ");
}

function searchText(row, isMatrix) {
  const text = isMatrix ? row.cells[0].textContent : wordsOf(row);
  return normalise(text.replace(/\w+::\w+(?![\w.])/g, "$& $&.default"));
}

function makeSearchable(box) {
  const input = box.querySelector("input[type=search]");
  const differences = box.querySelector(".differences input");
  const button = box.querySelector("button");
  const rows = Array.from(box.querySelector("tbody").rows);
  let texts = null;
  let most = MOST_ROWS;

  function update() {
    const words = normalise(input.value).split(/\s+/).filter(Boolean);
    if (words.length) texts ??= rows.map((row) => searchText(row, Boolean(differences)));
    let found = 0;
    rows.forEach((row, index) => {
      const matches =
        words.every((word) => texts[index].includes(word)) &&
        !(differences?.checked && row.classList.contains("shared"));
      row.hidden = !matches || ++found > most;
    });
    const [shown, total] = [found, rows.length].map((number) => number.toLocaleString("en"));
    box.querySelector("output").textContent =
      `${shown} of ${total}` + (found > most ? `, the first ${most} shown` : "");
    button.hidden = found <= most;
  }

  box.addEventListener("input", update);
  button.addEventListener("click", () => {
    most = Infinity;
    update();
  });
  box.querySelector(".controls").hidden = false;
  update();
}

document.querySelectorAll(".searchable").forEach(makeSearchable);

// A patch links to the diff of its file, which may be folded.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#diff-']");
  let panel = link && document.querySelector(`${link.hash} details`);
  for (; panel; panel = panel.parentElement.closest("details")) panel.open = true;
});
