// Tables that sort, page, and pause while their text is selected.

/** For each table's id, the column that the reader has sorted it by, and the direction. */
const sortings = new Map();

function hasSelection(element) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(element);
}

/** Wraps a reader's action, which ends any pause so that its result can be seen. */
const acting = (action) => () => {
  getSelection().removeAllRanges();
  action();
  render();
};

/** Rows that have no value go last in either direction. */
function sorted(rows, { order }, direction) {
  return [...rows].sort((first, second) => {
    const [a, b] = [order(first) ?? null, order(second) ?? null];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * ((a > b) - (a < b));
  });
}

function headingOf(id, column) {
  const heading = html("th", column.kind.replace(/\bcode\b/, ""));
  if (!column.order) return fill(heading, {}, [column.title]);
  const sorting = sortings.get(id);
  const direction = sorting.column === column ? sorting.direction : 0;
  const sort = acting(() => sortings.set(id, { column, direction: direction > 0 ? -1 : 1 }));
  const attributes = direction === 0 ? {} : { "aria-sort": direction > 0 ? "ascending" : "descending" };
  return fill(heading, attributes, [button(sort, {}, column.title)]);
}

function cellOf({ title, kind, cell }, row) {
  const content = cell(row) ?? DASH;
  return fill(html("td", content === DASH ? `${kind} empty` : kind), { "data-title": title }, [content]);
}

/**
 * A column has a `title`, a `kind` (its classes), and a function `cell` from a row to its content.
 * One that sorts also has `order`, from a row to its rank; the first of these is the default.
 * `keyOf` tells rows apart, and `isPast` says whether a row is of something that is gone.
 */
function showTable(id, { columns, keyOf, isPast }, rows, ifEmpty) {
  const frame = byId(id);
  const oldTable = frame.querySelector("table");
  if (oldTable && hasSelection(oldTable)) {
    if (!frame.querySelector(".paused")) frame.append(html("span", "paused", "Paused while text is selected"));
    return;
  }
  if (rows.length === 0) return refill(frame, ...(ifEmpty ? [html("p", "quiet", ifEmpty)] : []));

  if (!sortings.has(id)) sortings.set(id, { column: columns.find(({ order }) => order), direction: 1 });
  const { column, direction } = sortings.get(id);
  const lines = (column ? sorted(rows, column, direction) : rows).map((row) =>
    fill(html("tr", isPast?.(row) ? "past" : ""), { "data-key": keyOf(row) }, columns.map((one) => cellOf(one, row))));
  const titles = html("tr", "", ...columns.map((one) => headingOf(id, one)));
  refill(frame, html("div", "scroll", html("table", "", html("thead", "", titles), html("tbody", "", ...lines))));
}

/**
 * The buttons of a table that has pages. `starts` has the start of each page up to the present one,
 * and `turnTo` is given the new such list. A button that is off keeps the keyboard's focus.
 */
function pageButtons(starts, next, turnTo) {
  if (starts.length === 1 && next === null) return [];
  return [
    ["First", starts.length > 1 && starts.slice(0, 1)],
    ["Previous", starts.length > 1 && starts.slice(0, -1)],
    ["Next", next !== null && [...starts, next]],
  ].map(([label, target]) => button(target ? acting(() => turnTo(target)) : null, { "aria-disabled": !target }, label));
}
