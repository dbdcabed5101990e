"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const runs = all(".run");
const chips = all(".chip[data-status]");
const cells = all(".cell button");
const search = document.querySelector("#filters input");
const clear = document.getElementById("clear");
const shown = document.getElementById("shown");
const unfiltered = shown.textContent;
let status = null;
let cell = null;
let texts = null;

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length) texts ??= runs.map((run) => run.textContent.toLowerCase());
  let count = 0;
  runs.forEach((run, place) => {
    run.hidden = !(
      (status === null || run.dataset.status === status) &&
      (cell === null || run.dataset.cell === cell) &&
      words.every((word) => texts[place].includes(word))
    );
    count += !run.hidden;
  });
  for (const each of chips) each.ariaPressed = each.dataset.status === status;
  for (const each of cells) each.ariaPressed = each.parentNode.dataset.cell === cell;
  clear.hidden = status === null && cell === null && !words.length;
  shown.textContent = clear.hidden ? unfiltered : `${count} of ${runs.length} fit.`;
}

function reset() {
  status = cell = null;
  search.value = "";
  filter();
}

function reveal(hash) {
  const run = document.getElementById(hash.slice(1));
  if (!runs.includes(run)) return;
  if (run.hidden) reset();
  run.open = true;
  run.scrollIntoView();
}

for (const chip of chips) {
  chip.onclick = () => {
    status = status === chip.dataset.status ? null : chip.dataset.status;
    filter();
  };
}
for (const button of cells) {
  button.onclick = () => {
    const chosen = button.parentNode.dataset.cell;
    cell = cell === chosen ? null : chosen;
    filter();
    if (cell !== null) document.getElementById("runs").scrollIntoView();
  };
}
for (const link of all(".dots a, .to-run")) link.onclick = () => reveal(link.hash);
search.oninput = filter;
clear.onclick = reset;
window.onhashchange = () => reveal(location.hash);
document.getElementById("filters").hidden = false;
reveal(location.hash);
