// Filters the rows of every table by the words in the search box.

/** More matching rows than this stay folded, because laying them out is slow. */
const MAX_OPENED_ROWS = 500;

const box = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const found = /** @type {HTMLOutputElement} */ (document.getElementById("found"));

/** @type {{details: HTMLDetailsElement, wasOpen: boolean, rows: {row: HTMLElement, text: string}[]}[]} */
const groups = [...document.querySelectorAll("details")].map((details) => {
  const title = details.querySelector(".title")?.textContent;
  const rows = [...details.querySelectorAll("tr")].slice(1).map((row) => {
    const cells = [...row.cells].map((cell) => cell.textContent);
    return { row, text: [title, ...cells].join(" ").toLowerCase() };
  });
  return { details, wasOpen: details.open, rows };
});

/** @returns {void} */
function search() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  let total = 0;
  for (const { details, wasOpen, rows } of groups) {
    let shown = 0;
    for (const { row, text } of rows) {
      row.hidden = !words.every((word) => text.includes(word));
      shown += Number(!row.hidden);
    }
    total += shown;
    details.hidden = words.length > 0 && shown === 0;
    details.open = words.length > 0 ? total <= MAX_OPENED_ROWS : wasOpen;
  }
  found.value = words.length > 0 ? `${total} found` : "";
}

box.addEventListener("input", search);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.focus();
  }
});
