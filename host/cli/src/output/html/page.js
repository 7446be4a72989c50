// Lets each table be searched, filtered, sorted and opened. Only the rows that are shown are laid out.
// What the reader has asked for stands in the address, so that a link shows the same.

/**
 * A row is a list of positions in `texts`, and so are the rows' namespaces.
 * @typedef {{names: string[], rows: number[][], namespaces: number[], alarms: number[], facet: number | null,
 *   opens: boolean, listings: [number, string][]}} Table
 */

const FIRST_ROWS = 15;
const MORE_ROWS = 200;
const ROWS_WHEN_OPENED = 50;

/** @type {{texts: string[], tables: Table[]}} */
const { texts, tables } = JSON.parse(one(document, "#data").textContent ?? "");
const bar = one(document, "search");
const box = /** @type {HTMLInputElement} */ (one(document, "#search"));
const namespaces = /** @type {HTMLSelectElement} */ (one(document, "#namespace"));
const collator = new Intl.Collator("en", { numeric: true });
let asked = new URLSearchParams();
let isPrinting = false;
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
 * @param {Table} table
 * @param {number} row
 * @returns {boolean}
 */
function isInNamespace(table, row) {
  const own = texts[table.namespaces[row]];
  return !own || namespaces.value === "" || own === namespaces.value;
}

/**
 * The rows of every table that name a node or a workload, apart for each part that it plays in them.
 * @param {number} name
 * @returns {HTMLElement[]}
 */
function podsOf(name) {
  const parts = tables.flatMap((table) => table.listings.flatMap(([cell, title]) => {
    const rows = table.rows.filter((row, at) => row[cell] === name && isInNamespace(table, at));
    if (rows.length === 0) {
      return [];
    }
    const shown = rows.slice(0, isPrinting ? rows.length : ROWS_WHEN_OPENED);
    const cut = shown.length < rows.length ? `, of which the first ${shown.length} are here; search for all` : "";
    const head = element("tr", {}, ...table.names.map((text) => element("th", { scope: "col" }, text)));
    const caption = element("caption", {}, `${title}: ${rows.length}${cut}`);
    const body = element("tbody", {}, ...shown.map((row) => plainRow(table, row)));
    return [element("table", {}, caption, element("thead", {}, head), body)];
  }));
  return parts.length > 0 ? parts : [element("p", {}, "No pod that is listed here concerns it.")];
}

/**
 * Notes one of the reader's choices in the address, and shows its result.
 * @param {string} key
 * @param {string} value Empty for none.
 * @returns {void}
 */
function ask(key, value) {
  if (value === "") {
    asked.delete(key);
  } else {
    asked.set(key, value);
  }
  show();
  try {
    history.replaceState(null, "", `#${asked}`);
  } catch {
    // A sandboxed frame has no address of its own.
  }
}

/** One table on the page. Its rows go by their positions in the table's. */
class View {
  /**
   * @param {Table} table
   * @param {HTMLElement} section
   */
  constructor(table, section) {
    this.table = table;
    this.section = section;
    this.id = one(section, "h2").id;
    this.headers = [...section.querySelectorAll("th")];
    this.alarms = new Set(table.alarms);
    this.order = "";
    this.sorted = [...table.rows.keys()];
    this.matching = this.sorted;
    this.shown = FIRST_ROWS;
    /** @type {Set<number>} */
    this.opened = new Set();
    this.addSorting();
    this.facets = this.addFacets();
  }

  /** @returns {void} */
  addSorting() {
    for (const [column, header] of this.headers.entries()) {
      const name = this.table.names[column];
      const button = element("button", { type: "button" }, name);
      button.addEventListener("click", () => ask(`${this.id}.sort`, header.ariaSort === "ascending" ? `-${name}` : name));
      header.replaceChildren(button);
    }
  }

  /** @returns {HTMLSelectElement | undefined} */
  addFacets() {
    const { facet, rows, names } = this.table;
    if (facet === null) {
      return undefined;
    }
    const values = [...new Set(rows.map((row) => texts[row[facet]]))];
    const select = element("select", {}, new Option("any", ""), ...values.map((value) => new Option(value, value)));
    select.addEventListener("change", () => ask(`${this.id}.only`, select.value));
    one(this.section, ".controls").append(element("label", {}, names[facet], select));
    return select;
  }

  /**
   * @param {string} order A column's name, after a minus for the greatest first.
   * @returns {void}
   */
  sort(order) {
    const { rows, names } = this.table;
    const sign = order.startsWith("-") ? -1 : 1;
    const column = names.indexOf(order.replace(/^-/, ""));
    for (const [at, header] of this.headers.entries()) {
      header.ariaSort = at !== column ? null : sign === 1 ? "ascending" : "descending";
    }
    this.order = order;
    this.sorted = [...rows.keys()];
    if (column >= 0) {
      const distinct = [...new Set(rows.map((row) => row[column]))];
      distinct.sort((a, b) => collator.compare(texts[a], texts[b]));
      const ranks = new Map(distinct.map((text, rank) => [text, sign * rank]));
      this.sorted.sort((a, b) => (ranks.get(rows[a][column]) ?? 0) - (ranks.get(rows[b][column]) ?? 0));
    }
  }

  /**
   * @param {Uint8Array[]} words For each word of the search, which texts have it.
   * @returns {void}
   */
  update(words) {
    const { table, facets } = this;
    const order = asked.get(`${this.id}.sort`) ?? "";
    if (order !== this.order) {
      this.sort(order);
    }
    this.matching = this.sorted.filter(
      (row) => isInNamespace(table, row) && words.every((has) => table.rows[row].some((text) => has[text])),
    );
    const wanted = facets ? choose(facets, asked.get(`${this.id}.only`)) : "";
    if (facets) {
      const valueIn = (/** @type {number} */ row) => texts[table.rows[row][table.facet ?? 0]];
      /** @type {Map<string, number>} */
      const counts = new Map();
      for (const row of this.matching) {
        counts.set(valueIn(row), (counts.get(valueIn(row)) ?? 0) + 1);
      }
      for (const option of [...facets.options].slice(1)) {
        option.text = `${option.value} (${counts.get(option.value) ?? 0})`;
      }
      this.matching = this.matching.filter((row) => wanted === "" || valueIn(row) === wanted);
    }
    // A table that its own filter has emptied must stay, or that could not be undone.
    this.section.hidden = this.matching.length === 0 && wanted === "";
    one(document, `nav li:has(a[href="#${this.id}"])`).hidden = this.section.hidden;
    this.draw();
  }

  /**
   * A row, and below it its pods if it has been opened.
   * @param {number} row
   * @returns {HTMLTableRowElement[]}
   */
  lines(row) {
    const cells = this.table.rows[row];
    const line = plainRow(this.table, cells);
    line.classList.toggle("alarm", this.alarms.has(row));
    if (!this.table.opens) {
      return [line];
    }
    const pods = () => element("tr", { className: "opened" }, element("td", { colSpan: cells.length }, ...podsOf(cells[0])));
    const button = element("button", { type: "button", ariaExpanded: String(this.opened.has(row)) }, texts[cells[0]]);
    button.addEventListener("click", () => {
      if (this.opened.delete(row)) {
        line.nextElementSibling?.remove();
      } else {
        this.opened.add(row);
        line.after(pods());
      }
      button.ariaExpanded = String(this.opened.has(row));
    });
    line.cells[0].replaceChildren(button);
    return this.opened.has(row) ? [line, pods()] : [line];
  }

  /** @returns {void} */
  draw() {
    const found = this.matching.length;
    const shown = isPrinting ? found : Math.min(this.shown, found);
    const body = one(this.section, "tbody");
    body.replaceChildren();
    for (const row of this.matching.slice(0, shown)) {
      body.append(...this.lines(row));
    }
    const total = this.table.rows.length;
    one(this.section, ".count").textContent = found === total ? String(total) : `${found} of ${total}`;
    const rest = one(this.section, ".rest");
    rest.replaceChildren();
    if (shown < found) {
      const more = element("button", { type: "button" }, `Show ${Math.min(MORE_ROWS, found - shown)} more`);
      more.addEventListener("click", () => {
        this.shown = shown + MORE_ROWS;
        this.draw();
        // The first new row stands where the button stood.
        const next = /** @type {HTMLElement} */ (body.querySelectorAll(":scope > tr:not(.opened)")[shown]);
        next.tabIndex = -1;
        next.focus({ preventScroll: true });
      });
      rest.append(`${shown} of ${found} are shown. `, more);
    }
  }
}

/**
 * Selects the option, or the first if a link names one that this page lacks.
 * @param {HTMLSelectElement} select
 * @param {string | null} value
 * @returns {string}
 */
function choose(select, value) {
  select.value = value ?? "";
  select.selectedIndex = Math.max(select.selectedIndex, 0);
  return select.value;
}

const views = [...document.querySelectorAll("section")].map((section, at) => new View(tables[at], section));

/** @returns {void} */
function show() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    lowerCase ??= texts.map((text) => text.toLowerCase());
    return Uint8Array.from(lowerCase, (text) => Number(text.includes(word)));
  });
  const namespace = choose(namespaces, asked.get("namespace"));
  for (const view of views) {
    view.update(words);
  }
  const found = views.reduce((sum, view) => sum + view.matching.length, 0);
  const said = [words.length > 0 && `${found} found`, namespace && "rows that cover several namespaces, such as nodes, stay whole"];
  one(document, "#found").textContent = said.filter(Boolean).join("; ");
}

/** @returns {void} */
function followAddress() {
  asked = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
  box.value = asked.get("search") ?? "";
  show();
}

const known = [...new Set(tables.flatMap((table) => table.namespaces))].map((text) => texts[text]).filter(Boolean);
namespaces.append(...known.sort(collator.compare).map((name) => new Option(name, name)));
one(bar, "label:has(select)").hidden = known.length < 2;
bar.hidden = views.length === 0;
new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`)).observe(bar);

box.addEventListener("input", () => ask("search", box.value));
namespaces.addEventListener("change", () => ask("namespace", namespaces.value));
window.addEventListener("hashchange", followAddress);
for (const name of ["beforeprint", "afterprint"]) {
  window.addEventListener(name, () => {
    isPrinting = name === "beforeprint";
    show();
  });
}
// Following the link would take the reader's choices out of the address.
for (const link of document.querySelectorAll("a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const heading = one(document, link.hash);
    heading.scrollIntoView();
    heading.focus({ preventScroll: true });
  });
}
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.focus();
  }
});
followAddress();
