// Stores, reads, leases and watches.

#include <array>

#include "call.hpp"
#include "node.hpp"

namespace hivekad::python {
namespace {

nb::object with_expiration(const nb::object& value, UnixTime expiration) {
  // Not a guarded static, whose guard could be held while another thread has the GIL.
  static PyObject* type = nullptr;
  if (type == nullptr) type = package("_results", "ValueWithExpiration").release().ptr();
  return named_tuple(type, nb::make_tuple(value, expiration));
}

nb::object found_of(const Found& found) {
  if (!found.is_dictionary()) return with_expiration(to_python(found.value), found.expiration);
  nb::dict items;
  for (const Item& item : found.items) {
    items[to_python_key(item.subkey)] = with_expiration(to_python(item.value), item.expiration);
  }
  return with_expiration(items, found.expiration);
}

/// hivemind says only False of a store that failed in the swarm. The rest is raised.
void require_swarms_answer(const Error& error) {
  const bool is_answer = error.code == ErrorCode::refused || error.code == ErrorCode::unreachable ||
                         error.code == ErrorCode::timed_out;
  if (!is_answer) throw Exception(error);
}

/// Converts results, as hivemind gives them or in detail.
struct Answer {
  bool is_detailed = false;
  /// A read of one subkey gives that item, and not a dictionary with one item.
  bool is_one_item = false;

  nb::object content_of(const Found& found) const {
    if (!is_one_item) return found_of(found);
    return with_expiration(to_python(found.items.front().value), found.expiration);
  }

  nb::object operator()(const StoreResult& result) const {
    if (!is_detailed) {
      if (result.error) require_swarms_answer(*result.error);
      return nb::bool_(!result.error);
    }
    const nb::object refusals = list_of(result.refusals, [](const Refusal& refusal) {
      return named("Refusal", peer_of(refusal.peer), text_of(to_string(refusal.verdict)),
                   text_of(refusal.detail));
    });
    return named("StoreOutcome", result.error ? exception_of(*result.error) : nb::none(),
                 result.replicas, result.local_only, result.expiration, refusals);
  }

  nb::object operator()(const GetResult& result) const {
    if (!is_detailed) {
      const bool is_absent = !result && result.error().code == ErrorCode::not_found;
      return is_absent ? nb::none() : content_of(result.value());
    }
    nb::dict owners;
    if (!result)
      return named("GetOutcome", exception_of(result.error()), nb::none(), owners, false);
    for (const Item& item : result->items) {
      if (!item.owner.empty()) owners[to_python_key(item.subkey)] = text_of(item.owner);
    }
    return named("GetOutcome", nb::none(), content_of(*result), owners, result->local_only);
  }

  template <class T>
  nb::object operator()(const std::vector<T>& results) const {
    return list_of(results, *this);
  }
};

/// `terms` is a Write or a WriteOptions.
void set_lifetime(auto& terms, Arg expiration, Arg ttl) {
  if (expiration.is_none() == ttl.is_none()) {
    throw nb::type_error("give either expiration_time or ttl");
  }
  if (ttl.is_none()) {
    terms.expiration = to_real(expiration, "expiration_time");
  } else {
    terms.ttl = to_duration(ttl, "ttl");
  }
}

/// `part` is None, or a subkey, a limit and the subkey to go on after.
GetOptions to_get_options(Arg latest, Arg enough, Arg part, Arg timeout, Call& call) {
  GetOptions options{
      .latest = to_flag(latest), .timeout = to_timeout(timeout), .stop = call.token()};
  if (!part.is_none()) {
    options.subkey = to_value(part[0]);
    options.limit = part[1].is_none() ? 0 : to_count(part[1], "limit");
    options.after = to_value(part[2]);
  }
  if (!options.latest && !enough.is_none()) {
    options.fresh_until = to_real(enough, "sufficient_expiration_time");
  }
  return options;
}

Result<Value> to_stored(const Node& node, Arg value) {
  return to_value(value, node.limits().max_value_bytes, "max_value_bytes");
}

/// What a node says of a record that it refuses by itself.
StoreResult refused_by(const Node& node, const Error& error) {
  return {.error = error, .refusals = {{node.peer_id(), Verdict::over_limit, error.message}}};
}

Call store(const NodeHandle& self, Arg key, Arg given, Arg expiration, Arg subkey, Arg ttl,
           Arg replace, Arg timeout, bool is_detailed) {
  WriteOptions options{
      .subkey = to_value(subkey), .timeout = to_timeout(timeout), .replace = to_flag(replace)};
  set_lifetime(options, expiration, ttl);
  Node& node = *self.get();
  const Key id = to_key_id(key);
  const auto value = to_stored(node, given);
  Call call;
  options.stop = call.token();
  const auto finish = call.finisher(Answer{is_detailed});
  value ? node.async_store(id, *value, options, finish) : finish(refused_by(node, value.error()));
  return call;
}

Call remove(const NodeHandle& self, Arg key, Arg subkey, Arg timeout, bool is_detailed) {
  Call call;
  self->async_remove(to_key_id(key), {to_value(subkey), to_timeout(timeout), call.token()},
                     call.finisher([is_detailed](const StoreResult& result) -> nb::object {
                       if (is_detailed) return Answer{true}(result);
                       if (result || result.error->code == ErrorCode::not_found)
                         return nb::bool_(!result.error);
                       throw Exception(*result.error);
                     }));
  return call;
}

Call get(const NodeHandle& self, Arg key, Arg latest, Arg enough, Arg part, Arg timeout,
         bool is_detailed) {
  Call call;
  const Key id = to_key_id(key);
  const GetOptions options = to_get_options(latest, enough, part, timeout, call);
  self->async_get(id, options, call.finisher(Answer{is_detailed, !options.subkey.is_none()}));
  return call;
}

/// A row is a key, a value, an expiration and a subkey.
Call store_many(const NodeHandle& self, Arg rows, Arg ttl, Arg replace, Arg timeout,
                bool is_detailed) {
  Node& node = *self.get();
  std::vector<Write> writes;
  std::vector<std::pair<std::size_t, StoreResult>> too_large;
  for (const Arg row : rows) {
    auto value = to_stored(node, row[1]);
    if (!value) {
      too_large.emplace_back(writes.size() + too_large.size(), refused_by(node, value.error()));
      continue;
    }
    writes.push_back(
        {.key = to_key_id(row[0]), .value = std::move(*value), .subkey = to_value(row[3])});
    set_lifetime(writes.back(), row[2], ttl);
  }
  Call call;
  const StoreManyOptions options{
      .timeout = to_timeout(timeout), .replace = to_flag(replace), .stop = call.token()};
  const auto on_stored =
      [too_large = std::move(too_large),
       finish = call.finisher(Answer{is_detailed})](std::vector<StoreResult> results) {
        for (const auto& [position, result] : too_large) {
          results.insert(results.begin() + static_cast<std::ptrdiff_t>(position), result);
        }
        finish(std::move(results));
      };
  // It may have many values to encode and sign.
  without_gil([&] { node.async_store_many(writes, options, on_stored); });
  return call;
}

Call get_many(const NodeHandle& self, Arg given, Arg latest, Arg enough, Arg part, Arg timeout,
              bool is_detailed) {
  std::vector<Key> keys;
  for (const Arg key : given) keys.emplace_back(to_key_id(key));
  Call call;
  const GetOptions options = to_get_options(latest, enough, part, timeout, call);
  self->async_get_many(keys, options,
                       call.finisher(Answer{is_detailed, !options.subkey.is_none()}));
  return call;
}

Call keep_alive(const NodeHandle& self, Arg key, Arg value, Arg subkey, Arg ttl, Arg linger,
                Arg timeout) {
  Call call;
  self->async_keep_alive(to_key_id(key), to_stored(*self.get(), value).value(),
                         {to_duration(ttl, "ttl"), to_value(subkey), to_timeout(timeout),
                          to_flag(linger), call.token()},
                         call.finisher([](Result<Lease>& lease) {
                           return handle_of(share(std::move(lease.value())));
                         }));
  return call;
}

Call update(const Handle<Lease>& self, const NodeHandle& node, Arg value, Arg timeout) {
  Call call;
  self->async_update(to_stored(*node.get(), value).value(), {to_timeout(timeout), call.token()},
                     call.finisher([](const StoreResult& result) {
                       if (result.error) throw Exception(*result.error);
                       return nb::none();
                     }));
  return call;
}

Call holders(const NodeHandle& self, Arg key, Arg timeout) {
  const auto holder_of = [](const Holder& holder) {
    return named("Holder", entry_of(holder.peer), Answer{true}(holder.version), holder.up_to_date);
  };
  Call call;
  self->async_holders(
      to_key_id(key), {to_timeout(timeout), call.token()},
      call.finisher([holder_of](const auto& found) { return list_of(found.value(), holder_of); }));
  return call;
}

/// Gives the records that readers see, and where the next page starts, or None.
nb::object page_of(const Result<Scan>& page) {
  const UnixTime now = unix_now();
  nb::list records;
  for (std::size_t i = 0; i < page->records.size(); ++i) {
    if (!is_listed(page->records, i, now)) continue;
    const Item item = to_item(page->records[i]);
    records.append(named("Record", bytes_of(page->records[i].key.bytes()), to_python(item.subkey),
                         to_python(item.value), item.expiration,
                         item.owner.empty() ? nb::none() : text_of(item.owner)));
  }
  const auto& next = page->next;
  return nb::make_tuple(records,
                        next ? bytes_of(std::string(next->key.bytes()) + next->after) : nb::none());
}

Call scan_page(const NodeHandle& self, Arg position) {
  const std::string bytes = to_bytes(position, "position");
  const Id key = Id::from_bytes(bytes.substr(0, Id::kSize)).value();
  Call call;
  self->async_scan({{key, bytes.substr(Id::kSize)}}, call.finisher(&page_of));
  return call;
}

nb::object watch(const NodeHandle& self, Arg given, Arg min_subkeys) {
  const Key key = to_key_id(given);
  const WatchOptions options{to_count(min_subkeys, "min_subkeys")};
  return handle_of(
      without_gil([&, &node = *self.get()] { return share(node.watch(key, options)); }));
}

nb::object change_of(const Change& change) {
  constexpr std::array kNames = {"added", "replaced", "renewed", "gone"};
  const Item& item = change.item;
  return named("Change", kNames.at(static_cast<std::size_t>(change.kind)), to_python(item.subkey),
               to_python(item.value), item.expiration,
               item.owner.empty() ? nb::none() : text_of(item.owner));
}

Call next_changes(const Handle<Watch>& self, Arg timeout) {
  Call call;
  // The wait keeps its watch alive.
  self->async_next({to_timeout(timeout), call.token()},
                   call.finisher([watch = self.get()](const Watch::Changes& changes) {
                     return list_of(changes.value(), change_of);
                   }));
  return call;
}

}  // namespace

void bind_records(nb::module_& module, nb::class_<NodeHandle>& node) {
  add(node, "store", store);
  add(node, "remove", remove);
  add(node, "get", get);
  add(node, "store_many", store_many);
  add(node, "get_many", get_many);
  add(node, "keep_alive", keep_alive);
  add(node, "holders", holders);
  add(node, "scan", scan_page);
  add(node, "watch", watch);

  nb::class_<Handle<Lease>> lease(module, "Lease");
  add(lease, "cancel",
      [](const Handle<Lease>& self) { without_gil([&it = *self.get()] { it.cancel(); }); });
  add(lease, "update", update);
  add(lease, "last_renewal",
      [](const Handle<Lease>& self) { return Answer{true}(self->last_renewal()); });

  nb::class_<Handle<Watch>> watch(module, "Watch");
  add(watch, "next", next_changes);
  add(watch, "cancel",
      [](const Handle<Watch>& self) { without_gil([&it = *self.get()] { it.cancel(); }); });
}

}  // namespace hivekad::python
