#include "coordination/registry/entries.hpp"

#include <hivekad/errors.hpp>

#include "service/shapes.hpp"

namespace hivekad::coordination {

Id dispatcher_key(const RegistryOptions& registry, std::int64_t id) {
  return Id::of(List{"hivekad/registry", registry.name, "dispatcher", id});
}

Id workers_key(const RegistryOptions& registry, std::int64_t dispatcher) {
  return Id::of(List{"hivekad/registry", registry.name, "workers", dispatcher});
}

Id shutdown_key(const RegistryOptions& registry) {
  return Id::of(List{"hivekad/registry", registry.name, "shutdown"});
}

Value entry_of(const RegistryOptions& registry, ClaimState state, const std::string& address) {
  return List{static_cast<int>(state), address, registry.dispatchers, registry.workers};
}

void Entries::add(const Item& item) {
  const auto* text = item.subkey.get_if<std::string>();
  is_shut_down_ = is_shut_down_ || (text != nullptr && *text == kShutdownSubkey);
  const auto* number = item.subkey.get_if<std::int64_t>();
  const auto fields =
      service::shaped<std::int64_t, std::string, std::int64_t, std::int64_t>(item.value);
  if (number == nullptr || !fields) return;
  const auto& [state, address, dispatchers, workers] = *fields;
  if (state < 0 || state > static_cast<int>(ClaimState::registered)) return;
  Entry& entry = entries_[*number];
  if (item.expiration <= entry.expiration) return;
  entry = {static_cast<ClaimState>(state), address, dispatchers, workers, item.expiration};
}

void Entries::apply(const Change& change) {
  if (change.kind != Change::Kind::gone) return add(change.item);
  if (const auto* number = change.item.subkey.get_if<std::int64_t>()) entries_.erase(*number);
}

Result<> Entries::check(const RegistryOptions& registry) const {
  if (is_shut_down_) return was_shut_down();
  for (const auto& [number, entry] : entries_) {
    if (entry.state == ClaimState::withdrawn) continue;
    if (entry.dispatchers == registry.dispatchers && entry.workers == registry.workers) continue;
    return fail(ErrorCode::refused,
                "members disagree on the dispatchers and workers: we have {} and {}, and another "
                "has {} and {}",
                registry.dispatchers, registry.workers, entry.dispatchers, entry.workers);
  }
  return {};
}

std::set<std::string> Entries::addresses(ClaimState state) const {
  std::set<std::string> addresses;
  for (const auto& [number, entry] : entries_) {
    if (entry.state == state) addresses.insert(entry.address);
  }
  return addresses;
}

}  // namespace hivekad::coordination
