#include <algorithm>
#include <random>

#include "beside.hpp"
#include "features.hpp"
#include "plain_link.hpp"

namespace hivekad::bench {
namespace {

void time_small_records(Node& writer, Node& reader) {
  const auto store = [&] { return store_small(writer); };
  const auto store_and_remove = [&] {
    const std::string key = new_name();
    return writer.store(key, 1) && writer.remove(key);
  };
  const auto lease = [&] {
    writer.keep_alive(new_name(), 1).value().cancel();
    return true;
  };
  const auto watch_one_change = [&] {
    const std::string key = new_name();
    Watch watch = reader.watch(key);
    writer.store(key, 1).value();
    std::vector<Change> changes;
    while (changes.empty()) changes = watch.next().value();
    return changes[0].item.value == Value(1);
  };
  beside("A store and its removal", store_and_remove, "a store", store);
  beside("A lease, begun and ended", lease, "a store", store);
  beside("A new watch and its first change", watch_one_change, "a store", store);
}

void time_signed_record(Node& client) {
  const SigningKey owner = SigningKey::generate();
  client.add_signing_key(owner);
  const WriteOptions options{.subkey = owner.owner_tag()};
  beside(
      "A signed store", [&] { return static_cast<bool>(client.store(new_name(), 1, options)); },
      "a store and an RSA signature",
      [&] { return store_small(client) && !owner.sign("1").empty(); });
}

void time_large_record(Node& writer, Node& client) {
  const std::string bytes = random_bytes(5 * kMegabyte);
  const Value value = Bytes(bytes);
  PlainLink link(bytes, 1);
  const auto transfer_five_times = [&] {
    for (int i = 0; i < 5; ++i) link.send_burst();
    return true;
  };
  const auto read = [&] {
    return client.get("large", {.latest = true}).value().value.as<Bytes>().str().size() ==
           bytes.size();
  };
  beside(
      "Storing 5 MB", [&] { return static_cast<bool>(writer.store("large", value)); },
      "five plain TCP transfers", transfer_five_times);
  beside("Reading 5 MB", read, "a plain TCP transfer", [&] { return link.send_burst(); });
}

void time_subkeys(Node& client) {
  constexpr int kSubkeys = 100'000;
  constexpr int kPage = 100;
  const Value value = Bytes(random_bytes(100));
  client.store("plain", value).value();
  for (const auto& [key, count] : {std::pair("page", kPage), std::pair("many", kSubkeys)}) {
    std::vector<Write> writes(count, {key, value});
    for (int i = 0; i < count; ++i) writes[i].subkey = i;
    for (const StoreResult& stored : client.store_many(writes)) stored.value();
  }
  std::minstd_rand random(1);
  const auto any_subkey = [&] { return random() % (kSubkeys - kPage); };
  const auto items_in = [&](const char* key, const GetOptions& options) {
    return std::ranges::count(client.get(key, options).value().items, value, &Item::value);
  };
  beside(
      "One subkey of 100,000", [&] { return items_in("many", {.subkey = any_subkey()}) == 1; },
      "a small read", [&] { return client.get("plain").value().value == value; });
  beside(
      "A page of 100 of them",
      [&] { return items_in("many", {.limit = kPage, .after = any_subkey()}) == kPage; },
      "reading a key of 100", [&] { return items_in("page", {}) == kPage; });
}

}  // namespace

void time_records(Node& writer, Node& reader) {
  Node client = Node::start({.initial_peers = writer.addresses(), .listen = {}}).value();
  time_small_records(writer, reader);
  time_signed_record(client);
  time_large_record(writer, client);
  time_subkeys(client);
}

}  // namespace hivekad::bench
