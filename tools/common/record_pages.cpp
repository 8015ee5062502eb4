#include "common/record_pages.hpp"

#include <utility>

#include <hivekad/text.hpp>

namespace hivekad::tools {
namespace {

Result<Record> from_row(const Value& value) {
  const Error misshapen{ErrorCode::malformed, "a record is not three byte strings and a float"};
  const auto* fields = value.get_if<List>();
  if (fields == nullptr || (fields->size() != 4 && fields->size() != 6)) return misshapen;
  const auto* key = (*fields)[0].get_if<Bytes>();
  const auto* subkey = (*fields)[1].get_if<Bytes>();
  const auto* content = (*fields)[2].get_if<Bytes>();
  const auto* expiration = (*fields)[3].get_if<double>();
  if (!key || !subkey || !content || !expiration) return misshapen;
  const auto id = Id::from_bytes(key->str());
  if (!id) return id.error();
  Record record{*id, subkey->str(), content->str(), *expiration};
  if (fields->size() == 4) return record;
  const auto* time = (*fields)[4].get_if<double>();
  const auto* signature = (*fields)[5].get_if<Bytes>();
  if (!time || !signature) return Error{ErrorCode::malformed, "a cutoff is not a float and bytes"};
  record.cutoff = Cutoff{*time, signature->str()};
  return record;
}

}  // namespace

List to_rows(std::vector<Record> records) {
  List rows;
  for (Record& record : records) {
    List fields;
    fields.emplace_back(Bytes(std::string(record.key.bytes())));
    fields.emplace_back(Bytes(std::move(record.subkey)));
    fields.emplace_back(Bytes(std::move(record.value)));
    fields.emplace_back(record.expiration);
    if (record.cutoff) {
      fields.emplace_back(record.cutoff->time);
      fields.emplace_back(Bytes(std::move(record.cutoff->signature)));
    }
    rows.emplace_back(std::move(fields));
  }
  return rows;
}

Result<std::vector<Record>> from_rows(const Value& rows) {
  const auto* list = rows.get_if<List>();
  if (list == nullptr) return Error{ErrorCode::malformed, "a list of records was expected"};
  std::vector<Record> records;
  for (const Value& row : *list) {
    auto record = from_row(row);
    if (!record) return record.error();
    records.push_back(std::move(*record));
  }
  return records;
}

std::string cursor_of(const ScanPosition& position) {
  return position.key.hex() + to_hex(position.after);
}

Result<ScanPosition> parse_cursor(std::string_view text) {
  if (text.empty()) return ScanPosition();
  const auto bytes = Bytes::from_hex(text);
  if (!bytes) return bytes.error();
  const auto key = Id::from_bytes(bytes->str().substr(0, Id::kSize));
  if (!key) return key.error();
  return ScanPosition{*key, bytes->str().substr(Id::kSize)};
}

std::string encode_page(ExportPage page) {
  Map members = {{"node_id", page.node_id.hex()},
                 {"next", page.scan.next ? Value(cursor_of(*page.scan.next)) : Value()}};
  members.emplace_back("records", to_rows(std::move(page.scan.records)));
  return Value(std::move(members)).to_msgpack();
}

Result<ExportPage> decode_page(std::string_view bytes) {
  const Error misshapen{ErrorCode::malformed, "its answer is not a page of records"};
  const auto document = Value::from_msgpack(bytes);
  const Map* members = document ? document->get_if<Map>() : nullptr;
  if (members == nullptr) return misshapen;
  const Value* node = members->find("node_id");
  const Value* next = members->find("next");
  const Value* rows = members->find("records");
  if (!node || !next || !rows || !node->get_if<std::string>()) return misshapen;

  const auto id = Id::from_hex(node->as<std::string>());
  auto records = from_rows(*rows);
  if (!id || !records) return misshapen;
  ExportPage page{*id, {std::move(*records)}};
  if (next->is_none()) return page;
  if (!next->get_if<std::string>()) return misshapen;
  const auto position = parse_cursor(next->as<std::string>());
  if (!position) return misshapen;
  page.scan.next = *position;
  return page;
}

}  // namespace hivekad::tools
