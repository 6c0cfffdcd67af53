document.addEventListener("click", (event) => {
  const head = event.target.closest("th:has(button)");
  if (!head) return;
  const sign = head.ariaSort === "ascending" ? -1 : 1;
  for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const words = new Intl.Collator(undefined, { numeric: true });
  const byText = (a, b) => sign * words.compare(a.textContent, b.textContent);
  // Rows without a number go last, whichever way the column runs.
  const byNumber = (a, b) => {
    const [x, y] = [Number(a.dataset.number), Number(b.dataset.number)];
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
  };
  const order = head.classList.contains("number") ? byNumber : byText;
  const body = head.closest("table").tBodies[0];
  const column = head.cellIndex;
  body.append(...[...body.rows].sort((a, b) => order(a.cells[column], b.cells[column])));
});
