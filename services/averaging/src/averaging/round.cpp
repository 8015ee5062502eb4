#include "averaging/round.hpp"

#include <algorithm>

namespace hivekad::averaging {

Round::Round(AllReducePlan plan, std::optional<std::vector<Tensor>> means, Instant now)
    : Round(plan, partition(plan), means, now) {}

Round::Round(AllReducePlan& plan, std::vector<std::vector<Part>> parts,
             std::optional<std::vector<Tensor>>& means, Instant now)
    : workspace_(std::move(plan), std::move(means)),
      reducer_(workspace_, parts[workspace_.plan().self], now) {
  const std::size_t self = workspace_.plan().self;
  if (!workspace_.plan().peers[self].sends) return;
  for (std::size_t peer = 0; peer < parts.size(); ++peer) {
    if (peer != self) senders_.try_emplace(peer, workspace_, std::move(parts[peer]), now);
  }
}

Link* Round::link(Role role, std::size_t peer) {
  const auto find = [peer](auto& links) -> Link* {
    const auto found = links.find(peer);
    return found == links.end() ? nullptr : &found->second;
  };
  return role == Role::reducer ? find(senders_) : find(reducer_.inlets());
}

bool Round::step(Instant now) {
  for (auto& [peer, sender] : senders_) sender.expire(now);
  reducer_.expire(now);
  return reducer_.step(now);
}

Instant Round::deadline() const {
  Instant first = reducer_.deadline();
  for (const auto& [peer, sender] : senders_) first = std::min(first, sender.deadline());
  return first;
}

bool Round::is_settled() const {
  const auto is_over = [](const auto& entry) { return entry.second.is_over(); };
  return reducer_.is_done() && std::ranges::all_of(senders_, is_over);
}

std::vector<Loss> Round::losses() const {
  std::vector<Loss> losses;
  const auto note = [&](Role role, std::size_t peer, const Link& link, std::size_t got,
                        std::size_t parts) {
    if (!link.failure() || got == parts) return;
    losses.push_back({role, peer, parts - got, parts, *link.failure()});
  };
  for (const auto& [peer, inlet] : reducer_.inlets()) {
    note(Role::sender, peer, inlet, inlet.received(), reducer_.parts());
  }
  for (const auto& [peer, sender] : senders_) {
    note(Role::reducer, peer, sender, sender.replies(), sender.parts());
  }
  return losses;
}

}  // namespace hivekad::averaging
