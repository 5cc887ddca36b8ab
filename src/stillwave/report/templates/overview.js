// The table of all channels or sources, and the command that removes the ticked ones.
for (const table of document.querySelectorAll(".overview")) {
  const heads = [...table.tHead.rows[0].cells];
  heads.forEach((head, column) => {
    head.firstElementChild.onclick = () => {
      const falling = head.getAttribute("aria-sort") !== "descending";
      const key = (row) => row.cells[column].dataset.value ?? row.cells[column].textContent.trim();
      const order = (a, b) => (isNaN(a - b) ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", falling ? "descending" : "ascending");
      const rows = [...table.tBodies[0].rows].sort((a, b) => (falling ? -1 : 1) * order(key(a), key(b)));
      rows.forEach((row) => table.tBodies[0].append(row));
    };
  });
}

// A source that is drawn has two ticks: one in the table, and one beside its figure.
const ticks = [...document.querySelectorAll("input[type=checkbox]")];
function spellRemoval() {
  const [before, between, after] = data.removal;
  const chosen = [...new Set(ticks.filter((tick) => tick.checked).map((tick) => Number(tick.value)))].sort((a, b) => a - b);
  document.getElementById("removal").textContent = chosen.length
    ? before + chosen.join(between) + after
    : "Tick the sources to remove, and the command appears here.";
}
for (const tick of ticks) {
  tick.onchange = () => {
    ticks.filter((twin) => twin.value === tick.value).forEach((twin) => (twin.checked = tick.checked));
    spellRemoval();
  };
}
if (data.removal) spellRemoval();
