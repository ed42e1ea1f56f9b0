// Sorts a table when a column heading is clicked. Numeric cells sort by their exact data-value.

const collator = new Intl.Collator(undefined, { numeric: true });

/** @param {HTMLTableCellElement} heading */
function sortTableByColumn(heading) {
  const table = /** @type {HTMLTableElement} */ (heading.closest("table"));
  const rows = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, value: Number(cell.dataset.value ?? -1), text: cell.textContent ?? "" };
  });
  const isNumeric = heading.classList.contains("numeric");
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : isNumeric;
  rows.sort((a, b) => (descending ? -1 : 1) * (a.value - b.value || collator.compare(a.text, b.text)));
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
  table.tBodies[0].replaceChildren(...rows.map(({ row }) => row));
}

for (const heading of document.querySelectorAll("th")) {
  if (heading.querySelector("button")) heading.addEventListener("click", () => sortTableByColumn(heading));
}
