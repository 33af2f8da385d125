// Tabs, sorting and searching. Without scripts, all tables show in the order of their reports.

function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const isNumber = heading.classList.contains("number");
    const keyOf = (row) => {
      const cell = row.cells[column];
      return isNumber ? Number(cell.dataset.value ?? NaN) : cell.textContent;
    };
    heading.addEventListener("click", () => {
      const descends = heading.ariaSort ? heading.ariaSort === "ascending" : isNumber;
      for (const each of headings) each.ariaSort = null;
      heading.ariaSort = descends ? "descending" : "ascending";
      const rows = [...table.tBodies[0].rows].map((row) => ({ row, key: keyOf(row) }));
      rows.sort(({ key: a }, { key: b }) => {
        // Blanks go last, whichever way it sorts.
        if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
        return (isNumber ? a - b : a.localeCompare(b, "en", { numeric: true })) * (descends ? -1 : 1);
      });
      table.tBodies[0].append(...rows.map(({ row }) => row));
    });
  });
}

function makeTabs(group) {
  const tabs = [...group.querySelectorAll("[role=tab]")];
  const show = (chosen) => {
    for (const tab of tabs) {
      tab.ariaSelected = tab === chosen;
      document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
    }
  };
  for (const tab of tabs) tab.addEventListener("click", () => show(tab));
  show(tabs[0]);
}

function makeSearchable(input) {
  input.addEventListener("input", () => {
    const wanted = input.value.toLowerCase();
    for (const row of input.closest("section").querySelectorAll("tbody tr")) {
      row.hidden = !row.textContent.toLowerCase().includes(wanted);
    }
  });
}

function setUpTables() {
  document.querySelectorAll("table.sortable").forEach(makeSortable);
  document.querySelectorAll("[role=tablist]").forEach(makeTabs);
  document.querySelectorAll("input.search").forEach(makeSearchable);
  for (const name of document.querySelectorAll("td .name")) {
    name.addEventListener("click", () => {
      if (getSelection().isCollapsed) name.classList.toggle("whole");
    });
  }
}
