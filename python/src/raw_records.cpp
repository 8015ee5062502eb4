// Stores, reads and validators on bytes, for hivekad.hivemind.

#include <optional>
#include <unordered_set>

#include <hivekad/raw_records.hpp>

#include "call.hpp"
#include "node.hpp"

namespace hivekad::python {
namespace {

Id to_id(Arg key_id) {
  return Id::from_bytes(to_bytes(key_id, "a key's id")).value();
}

/// The fields of hivemind's DHTRecord.
nb::tuple row_of(const Record& record) {
  return nb::make_tuple(bytes_of(record.key.bytes()), bytes_of(record.subkey),
                        bytes_of(record.value), record.expiration);
}

Call store_raw(const NodeHandle& self, Arg rows, Arg timeout) {
  std::vector<Record> records;
  for (const Arg row : rows) {
    records.push_back({to_id(row[0]), to_bytes(row[1], "a subkey"), to_bytes(row[2], "a value"),
                       to_real(row[3], "expiration_time")});
  }
  Call call;
  raw::async_store(*self.get(), std::move(records),
                   {.timeout = to_timeout(timeout), .stop = call.token()},
                   call.finisher([](const std::vector<StoreResult>& results) {
                     return list_of(results, [](const StoreResult& result) {
                       return result.error ? exception_of(*result.error) : nb::none();
                     });
                   }));
  return call;
}

/// Each row is paired with the time until which readers see it.
nb::object rows_of(const raw::Records& records) {
  if (!records && records.error().code == ErrorCode::not_found) return nb::list();
  if (!records) return exception_of(records.error());
  return list_of(
      *records, [](const Record& record) { return nb::make_tuple(row_of(record), record.ends()); });
}

Call get_raw(const NodeHandle& self, Arg key_ids, Arg enough, Arg timeout) {
  std::vector<Id> keys;
  for (const Arg key_id : key_ids) keys.push_back(to_id(key_id));
  Call call;
  GetOptions options{.timeout = to_timeout(timeout), .stop = call.token()};
  if (!enough.is_none()) options.fresh_until = to_real(enough, "sufficient_expiration_time");
  raw::async_get(*self.get(), std::move(keys), options,
                 call.finisher([](const auto& results) { return list_of(results, rows_of); }));
  return call;
}

/// The function is called, and the GIL taken, only for those keys. None stands for all keys.
void add_validator(const NodeHandle& self, Arg function, Arg key_ids) {
  std::optional<std::unordered_set<Id>> keys;
  if (!key_ids.is_none()) {
    keys.emplace();
    for (const Arg key_id : key_ids) keys->insert(to_id(key_id));
  }
  const auto check = [function = keep(function), keys](const Record& record) -> Result<> {
    bool is_valid = keys && !keys->contains(record.key);
    if (!is_valid) {
      with_python(Place::loop, [&] { is_valid = to_flag(invoke(function.get(), row_of(record))); });
    }
    if (is_valid) return {};
    return Error{ErrorCode::refused, "a validator refused it"};
  };
  without_gil([&, &node = *self.get()] { raw::add_validator(node, check); });
}

}  // namespace

void bind_raw_records(nb::class_<NodeHandle>& node) {
  add(node, "node_id", [](const NodeHandle& self) { return bytes_of(self->node_id().bytes()); });
  add(node, "store_raw", store_raw);
  add(node, "get_raw", get_raw);
  add(node, "add_raw_validator", add_validator);
}

}  // namespace hivekad::python
