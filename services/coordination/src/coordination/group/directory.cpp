#include "coordination/group/directory.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::coordination::group {
namespace {

constexpr std::size_t kFirstProbes = 2;
constexpr std::size_t kProbesGrowth = 8;
/// For the swarm to answer a member that knows nobody yet.
constexpr Duration kFirstReadTimeout = std::chrono::seconds(10);

}  // namespace

Task<Directory::Findings> Directory::search(Head us, Lives attached) {
  Findings findings{.is_unrivalled = true};
  Lives passed = std::move(attached);
  passed.insert(us.contact.life);
  const auto not_yet_probed = [&](bool only_seniors) {
    std::vector<Contact> members = known();
    std::erase_if(members, [&](const Contact& it) {
      const bool is_senior = it.life < us.contact.life && history_.last().rank_of(it.life);
      return (only_seniors && !is_senior) || is_avoided(it.life) || !passed.insert(it.life).second;
    });
    return members;
  };

  // The swarm may be slow just now, having lost a node along with our coordinator.
  auto among_seniors = probe(us, not_yet_probed(true), findings);
  if (co_await among_seniors) co_return findings;
  auto refreshing = refresh(us.contact);
  if (const Result<> refreshed = co_await refreshing; !refreshed) {
    findings.error = refreshed.error();
    if (history_.last().number == 0) findings.is_unrivalled = false;
  }
  auto among_all = probe(us, not_yet_probed(false), findings);
  co_await among_all;
  co_return findings;
}

Task<Result<>> Directory::refresh(Contact us) {
  const Id key = key_of(options_);
  const Duration timeout = history_.last().number == 0 ? kFirstReadTimeout : options_.patience / 4;
  // Before the read, so that of two who start together at least one sees the other.
  if (!listing_) {
    const LeaseOptions settings{4 * options_.patience, us.life, timeout, false, stop_};
    auto listing = transport_.keep_alive(key, encode(us), settings);
    auto lease = co_await listing;
    if (!lease) co_return lease.error();
    if (!stop_.stop_requested()) listing_ = std::move(*lease);
  }
  auto reading = latest_in_swarm(transport_, key, {timeout, stop_});
  const GetResult found = co_await reading;
  if (!found) co_return found.error();
  listed_.clear();
  for (const Item& item : found->items) {
    if (auto contact = decode<Contact>(item.value)) listed_.push_back(std::move(*contact));
  }
  co_return Result<>();
}

Task<bool> Directory::probe(Head us, std::vector<Contact> members, Findings& findings) {
  const Value question = request(Kind::probe, encode(us));
  const RpcOptions settings{options_.patience / 4, stop_};
  Head best = us;
  auto next = members.begin();
  for (std::size_t count = kFirstProbes; next != members.end(); count *= kProbesGrowth) {
    std::vector<Task<Result<Value>>> calls;
    for (; next != members.end() && calls.size() < count; ++next) {
      calls.push_back(
          transport_.call(callee_of(*next), handler_of(next->life), question, settings));
    }
    for (auto& call : calls) {
      const Result<Value> reply = co_await call;
      const auto head = reply ? decode<Head>(*reply) : std::nullopt;
      if (!head || head->contact.life == us.contact.life) continue;
      if (head->is_running) findings.is_unrivalled = false;
      if (head->outranks(best) && !is_avoided(head->contact.life)) best = *head;
    }
    if (best.contact.life != us.contact.life) {
      findings.better = best;
      co_return true;
    }
  }
  co_return false;
}

std::vector<Contact> Directory::known() const {
  std::map<Life, const Contact*> by_life;
  for (const Contact& contact : listed_) by_life[contact.life] = &contact;
  for (const Roster* roster : history_.rosters()) {
    for (const Seat& seat : roster->seats) by_life[seat.contact.life] = &seat.contact;
  }
  std::vector<Contact> members;
  for (const auto& [life, contact] : by_life) {
    if (!history_.left().contains(life)) members.push_back(*contact);
  }
  return members;
}

void Directory::avoid(Life life) {
  std::erase_if(avoided_until_, [this](const auto& it) { return it.second <= transport_.now(); });
  avoided_until_[life] = transport_.now() + options_.patience / 2;
}

bool Directory::is_avoided(Life life) const {
  const auto avoided = avoided_until_.find(life);
  return avoided != avoided_until_.end() && transport_.now() < avoided->second;
}

}  // namespace hivekad::coordination::group
