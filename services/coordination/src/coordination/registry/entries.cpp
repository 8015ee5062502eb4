#include "coordination/registry/entries.hpp"

#include <hivekad/errors.hpp>

#include "coordination/launcher_run.hpp"
#include "service/shapes.hpp"

namespace hivekad::coordination {

Id dispatcher_key(const Membership& member, std::int64_t id) {
  return Id::of(List{"hivekad/registry", member.registry.name, member.epoch, "dispatcher", id});
}

Id workers_key(const Membership& member, std::int64_t dispatcher) {
  return Id::of(
      List{"hivekad/registry", member.registry.name, member.epoch, "workers", dispatcher});
}

Id shutdown_key(const RegistryOptions& registry) {
  return Id::of(List{"hivekad/registry", registry.name, "shutdown"});
}

Value entry_of(const Membership& member, ClaimState state, const std::string& address) {
  return List{static_cast<int>(state), address, member.registry.dispatchers,
              member.registry.workers, member.run};
}

void Entries::add(const Item& item) {
  is_shut_down_ = is_shut_down_ || item.subkey == shutdown_subkey_;
  const auto* number = item.subkey.get_if<std::int64_t>();
  const auto fields =
      service::shaped<std::int64_t, std::string, std::int64_t, std::int64_t, std::string>(
          item.value);
  if (number == nullptr || !fields) return;
  const auto& [state, address, dispatchers, workers, run] = *fields;
  if (state < 0 || state > static_cast<int>(ClaimState::registered)) return;
  Entry& entry = entries_[*number];
  if (item.expiration <= entry.expiration) return;
  entry = {static_cast<ClaimState>(state), address, dispatchers, workers, run, item.expiration};
}

void Entries::apply(const Change& change) {
  if (change.kind != Change::Kind::gone) return add(change.item);
  if (const auto* number = change.item.subkey.get_if<std::int64_t>()) entries_.erase(*number);
}

std::map<std::int64_t, Entries::Entry> Entries::current() const {
  // Of another launcher's runs, the present one is that which has renewed a lease last.
  std::map<std::string_view, const Entry*> latest_of_family;
  for (const auto& [number, entry] : entries_) {
    const Entry*& latest = latest_of_family[family_of(entry.run)];
    if (latest == nullptr || entry.expiration > latest->expiration) latest = &entry;
  }
  std::map<std::int64_t, Entry> current;
  for (const auto& [number, entry] : entries_) {
    const std::string_view family = family_of(entry.run);
    const std::string& present =
        family == family_of(member_.run) ? member_.run : latest_of_family[family]->run;
    if (entry.run == present) current.emplace_hint(current.end(), number, entry);
  }
  return current;
}

Result<> Entries::check() const {
  const RegistryOptions& registry = member_.registry;
  if (is_shut_down_) return was_shut_down();
  for (const auto& [number, entry] : current()) {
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
  for (const auto& [number, entry] : current()) {
    if (entry.state == state) addresses.insert(entry.address);
  }
  return addresses;
}

}  // namespace hivekad::coordination
