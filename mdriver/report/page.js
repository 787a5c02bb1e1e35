"use strict";
document.documentElement.classList.add("scripted");

document.addEventListener("DOMContentLoaded", () => {
  const ROWS_AT_FIRST = 500;
  const LONGEST_COMMAND = 2000;
  const body = document.querySelector("tbody");
  const headings = [...document.querySelectorAll("th")];
  const filter = document.getElementById("filter");
  const [extent, showAll] = document.getElementById("extent").children;
  const tip = document.getElementById("tip");
  const collator = new Intl.Collator("en", { numeric: true });

  const rows = [...body.rows];
  const byLink = new Map(rows.map((row) => [`#${row.id}`, row]));
  let sorted = rows;
  let limit = ROWS_AT_FIRST;

  function arrange() {
    // A flag and its value are one term, so that "-c 3" finds neither "-c 32" nor "-c 64 -y 3".
    const terms = filter.value.toLowerCase().match(/-\S+ +[^-\s]\S*|\S+/g) ?? [];
    const wanted = terms.map((term) => (term.includes(" ") ? ` ${term.replace(/ +/, " ")} ` : term));
    const matching = sorted.filter((row) => wanted.every((term) => textOf(row).includes(term)));
    const shown = document.createDocumentFragment();
    body.replaceChildren();
    for (const row of matching.slice(0, limit)) shown.append(row);
    [...shown.querySelectorAll("code")].slice(0, ROWS_AT_FIRST).forEach(keepFlagsWhole);
    body.append(shown);
    body.classList.add("arranged");
    const ofAll = matching.length < rows.length ? ` that match, of ${rows.length} in all` : "";
    extent.textContent = `Rows shown: ${body.rows.length} of ${matching.length}${ofAll}.`;
    showAll.hidden = matching.length <= limit;
  }

  // Browsers break a line after any hyphen.
  function keepFlagsWhole(code) {
    if (code.childElementCount || code.textContent.length > LONGEST_COMMAND) return;
    const pieces = code.textContent.split(/(?<= )(-\S{1,24}(?: [^-\s]\S{0,11})?)(?= |$)/);
    const flag = (textContent) => Object.assign(document.createElement("span"), { textContent });
    code.replaceChildren(...pieces.map((piece, place) => (place % 2 ? flag(piece) : piece)));
  }

  function textOf(row) {
    row.searchText ??= `${[...row.cells].map((cell) => cell.textContent).join(" ")} `.toLowerCase();
    return row.searchText;
  }

  function sortBy(heading) {
    const numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric && heading.cellIndex > 0;
    const compare = numeric ? (a, b) => a - b : collator.compare;
    const keyed = rows.map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: numeric ? cell.dataset.value : cell.textContent };
    });
    const filled = keyed.filter(({ key }) => key).sort((a, b) => (descending ? -1 : 1) * compare(a.key, b.key));
    sorted = [...filled, ...keyed.filter(({ key }) => !key)].map(({ row }) => row);
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    arrange();
  }

  function linkedRow(event) {
    const link = event.target.closest("a");
    return link && byLink.get(link.getAttribute("href") ?? link.getAttribute("xlink:href"));
  }

  function goToRow(event) {
    const row = linkedRow(event);
    if (!row) return;
    event.preventDefault();
    if (!row.isConnected) {
      filter.value = "";
      limit = Math.max(limit, sorted.indexOf(row) + 1);
      arrange();
    }
    for (const other of rows) other.classList.toggle("chosen", other === row);
    row.scrollIntoView({ block: "center" });
  }

  function describeDot(event) {
    const row = event.target.closest("svg") && linkedRow(event);
    tip.hidden = !row;
    if (!row) return;
    const figures = document.createElement("p");
    figures.textContent = [...row.cells]
      .filter((cell) => cell.textContent && !cell.matches(":first-child, .command"))
      .map((cell) => `${headings[cell.cellIndex].textContent} ${cell.textContent}`.replaceAll(" ", "\xa0"))
      .join(" · ");
    tip.replaceChildren(row.querySelector("code")?.cloneNode(true) ?? "", figures);
    placeTip(event);
  }

  function describeRun(event) {
    const trend = event.target.closest("svg[data-times]");
    if (!trend) return;
    const { left, width } = trend.getBoundingClientRect();
    const times = trend.dataset.times.split(" ");
    const run = Math.max(0, Math.min(times.length - 1, Math.floor((times.length * (event.clientX - left)) / width)));
    const time = times[run] === "-" ? "no time" : `${times[run]} ms`;
    tip.textContent = `${time} · ${document.getElementById("runs").children[run].textContent}`;
    tip.hidden = false;
    placeTip(event);
  }

  function placeTip(event) {
    const below = event.clientY + 16;
    tip.style.left = `${Math.max(0, Math.min(event.clientX, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : below - 32 - tip.offsetHeight}px`;
  }

  for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
  filter.addEventListener("input", arrange);
  showAll.addEventListener("click", () => {
    limit = Infinity;
    arrange();
  });
  document.addEventListener("click", goToRow);
  document.addEventListener("mouseover", describeDot);
  document.addEventListener("mousemove", describeRun);
  document.querySelectorAll("section > article code, .costliest code").forEach(keepFlagsWhole);
  arrange();
});
