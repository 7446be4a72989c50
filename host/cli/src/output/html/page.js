// Lets each table be searched, filtered, sorted and opened. Only the rows that are shown are laid out.

/**
 * A row is a list of positions in `texts`.
 * @typedef {{title: string, names: string[], rows: number[][], alarms: number[], facet: number | null,
 *   opens: boolean, listsPods: boolean}} Table
 */

const FIRST_ROWS = 15;
const MORE_ROWS = 200;
const ROWS_WHEN_OPENED = 50;

/** @type {{texts: string[], tables: Table[]}} */
const { texts, tables } = JSON.parse(one(document, "#data").textContent ?? "");
const box = /** @type {HTMLInputElement} */ (one(document, "#search"));
const collator = new Intl.Collator("en", { numeric: true });
/** @type {string[] | undefined} */
let lowerCase;

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement}
 */
function one(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/**
 * Strings among the children become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {Table} table
 * @param {number[]} row
 * @returns {HTMLTableRowElement}
 */
function plainRow(table, row) {
  const cells = row.map((text, at) => {
    const cell = element("td", {}, texts[text]);
    cell.dataset.label = table.names[at];
    cell.classList.toggle("long", texts[text].length > 24);
    return cell;
  });
  return element("tr", {}, ...cells);
}

/**
 * The pods of every table that name a node or a workload.
 * @param {number} name
 * @returns {HTMLElement[]}
 */
function podsOf(name) {
  const parts = tables.filter((table) => table.listsPods).flatMap((table) => {
    const rows = table.rows.filter((row) => row.includes(name));
    if (rows.length === 0) {
      return [];
    }
    const cut = rows.length > ROWS_WHEN_OPENED ? `, of which the first ${ROWS_WHEN_OPENED} are here; search for all` : "";
    const head = element("tr", {}, ...table.names.map((text) => element("th", { scope: "col" }, text)));
    const body = rows.slice(0, ROWS_WHEN_OPENED).map((row) => plainRow(table, row));
    const caption = element("caption", {}, `${table.title}: ${rows.length}${cut}`);
    return [element("table", {}, caption, element("thead", {}, head), element("tbody", {}, ...body))];
  });
  return parts.length > 0 ? parts : [element("p", {}, "No pod here concerns it.")];
}

/**
 * Makes a row's first cell a button that lists its pods below it.
 * @param {HTMLTableRowElement} line
 * @param {number} name
 * @returns {void}
 */
function makeOpenable(line, name) {
  const button = element("button", { type: "button", ariaExpanded: "false" }, texts[name]);
  button.addEventListener("click", () => {
    const isOpen = button.ariaExpanded === "true";
    button.ariaExpanded = String(!isOpen);
    if (isOpen) {
      line.nextElementSibling?.remove();
    } else {
      line.after(element("tr", { className: "opened" }, element("td", { colSpan: line.cells.length }, ...podsOf(name))));
    }
  });
  line.cells[0].replaceChildren(button);
}

/** One table on the page, and what the reader has asked of it. */
class View {
  /**
   * @param {Table} table
   * @param {HTMLElement} section
   */
  constructor(table, section) {
    this.table = table;
    this.section = section;
    this.alarms = new Set(table.alarms.map((row) => table.rows[row]));
    this.sorted = table.rows;
    this.matching = table.rows;
    this.shown = FIRST_ROWS;
    /** The text that the facet must have, or -1 for any. */
    this.facet = -1;
    /** @type {Uint8Array[]} For each word of the search, which texts have it. */
    this.words = [];
    this.addSorting();
    this.addFacets();
  }

  /** @returns {void} */
  addSorting() {
    const headers = [...this.section.querySelectorAll("th")];
    for (const [column, header] of headers.entries()) {
      const button = element("button", { type: "button" }, this.table.names[column]);
      button.addEventListener("click", () => {
        const sign = header.ariaSort === "ascending" ? -1 : 1;
        for (const other of headers) {
          other.ariaSort = null;
        }
        header.ariaSort = sign === 1 ? "ascending" : "descending";
        const distinct = [...new Set(this.table.rows.map((row) => row[column]))];
        distinct.sort((a, b) => collator.compare(texts[a], texts[b]));
        const ranks = new Map(distinct.map((text, rank) => [text, sign * rank]));
        this.sorted = [...this.table.rows].sort((a, b) => (ranks.get(a[column]) ?? 0) - (ranks.get(b[column]) ?? 0));
        this.filter();
      });
      header.replaceChildren(button);
    }
  }

  /** @returns {void} */
  addFacets() {
    const { facet, rows, names } = this.table;
    if (facet === null) {
      return;
    }
    /** @type {Map<number, number>} */
    const counts = new Map();
    for (const row of rows) {
      counts.set(row[facet], (counts.get(row[facet]) ?? 0) + 1);
    }
    const options = [...counts].map(([text, count]) => element("option", { value: String(text) }, `${texts[text]} (${count})`));
    const select = element("select", {}, element("option", { value: "-1" }, "any"), ...options);
    select.addEventListener("change", () => {
      this.facet = Number(select.value);
      this.filter();
      tellFound();
    });
    one(this.section, ".controls").append(element("label", {}, names[facet], select));
  }

  /** @returns {void} */
  filter() {
    const column = this.table.facet ?? 0;
    this.matching = this.sorted.filter(
      (row) => (this.facet < 0 || row[column] === this.facet) && this.words.every((has) => row.some((text) => has[text])),
    );
    this.shown = FIRST_ROWS;
    // A table that its own filter has emptied must stay, or that could not be undone.
    this.section.hidden = this.matching.length === 0 && this.facet < 0;
    this.draw();
  }

  /** @returns {void} */
  draw() {
    const lines = this.matching.slice(0, this.shown).map((row) => {
      const line = plainRow(this.table, row);
      line.classList.toggle("alarm", this.alarms.has(row));
      if (this.table.opens) {
        makeOpenable(line, row[0]);
      }
      return line;
    });
    one(this.section, "tbody").replaceChildren(...lines);
    const total = this.table.rows.length;
    const found = this.matching.length;
    one(this.section, ".count").textContent = found === total ? String(total) : `${found} of ${total}`;
    const rest = one(this.section, ".rest");
    rest.replaceChildren();
    if (lines.length < found) {
      const more = element("button", { type: "button" }, `Show ${Math.min(MORE_ROWS, found - lines.length)} more`);
      more.addEventListener("click", () => {
        this.shown += MORE_ROWS;
        this.draw();
        rest.querySelector("button")?.focus({ preventScroll: true });
      });
      rest.append(`${lines.length} of ${found} are shown. `, more);
    }
  }
}

const views = [...document.querySelectorAll("section")].map((section, at) => new View(tables[at], section));

/** @returns {void} */
function tellFound() {
  const found = views.reduce((sum, view) => sum + view.matching.length, 0);
  one(document, "#found").textContent = box.value.trim() === "" ? "" : `${found} found`;
}

/** @returns {void} */
function search() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    lowerCase ??= texts.map((text) => text.toLowerCase());
    return Uint8Array.from(lowerCase, (text) => Number(text.includes(word)));
  });
  for (const view of views) {
    view.words = words;
    view.filter();
  }
  tellFound();
}

box.addEventListener("input", search);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.focus();
  }
});
one(document, "search").hidden = false;
search();
