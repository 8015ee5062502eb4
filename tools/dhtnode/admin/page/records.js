// The records on this node, a page at a time.

const RECORDS_ON_PAGE = 12;
/** A request may pass only removed or expired records. After this many, a page is left short. */
const MAX_REQUESTS_FOR_PAGE = 20;

/** The cursors of the pages up to the one that is wanted. */
let recordStarts = [""];
let recordPage = null;
let recordError = null;

async function readPage(starts) {
  const page = { starts, records: [], next: starts.at(-1) };
  for (let i = 0; i < MAX_REQUESTS_FOR_PAGE && page.next !== null && page.records.length < RECORDS_ON_PAGE; ++i) {
    const { records, next } = await ask(`api/records?limit=${RECORDS_ON_PAGE - page.records.length}&from=${page.next}`);
    page.records.push(...records.map((record) => withOrigin(record, `record ${record.key_id}`)));
    page.next = next;
  }
  const isPastTheEnd = page.records.length === 0 && page.next === null && starts.length > 1;
  return isPastTheEnd ? readPage(starts.slice(0, -1)) : page;
}

async function refreshRecords(starts = recordStarts) {
  recordStarts = starts;
  try {
    const page = await readPage(starts);
    // The reader has turned to another page meanwhile.
    if (recordStarts !== starts) return;
    [recordPage, recordStarts, recordError] = [page, page.starts, null];
  } catch (error) {
    recordError = error;
  }
  render();
}

function keyButton({ key_id }) {
  const lookUpThisKey = () => {
    byId("key").value = key_id;
    byId("form").value = "id";
    byId("lookup").scrollIntoView({ block: "center" });
    lookUpTypedKey();
  };
  return button(lookUpThisKey, { title: key_id }, key_id);
}

const RECORD_TABLE = {
  ...ITEM_TABLE,
  columns: [{ title: "Key id", kind: "code id", cell: keyButton }, ...ITEM_TABLE.columns],
};

function showRecords() {
  refill(byId("records-note"), recordError ? html("span", "bad", `are old: ${recordError.message}`) : "on this node");
  if (!recordPage) return;
  const { starts, records, next } = recordPage;
  showTable("records", RECORD_TABLE, records, starts.length === 1 && next === null ? "None" : "None on this page");
  const buttons = pageButtons(starts, next, refreshRecords);
  refill(byId("record-pages"), ...buttons, ...(buttons.length > 0 ? [html("span", "quiet", `Page ${starts.length}`)] : []));
}
