#include "dht/search/evidence.hpp"

#include <algorithm>
#include <span>

#include <hivekad/errors.hpp>

namespace hivekad::dht {
namespace {

using State = Lookup<Id>::State;

bool is_witness(const Copies& copies, const PeerId& peer) {
  const Copies::Copy* copy = copies.find(peer);
  return copy != nullptr && copy->is_witness();
}

Error could_not_tell(const Copies::Copy* failed) {
  const Error error{ErrorCode::unreachable, "could not tell whether the key is there"};
  if (failed == nullptr) return fail(error.code, "{}: its holders do not answer", error.message);
  return fail(error.code, "{}: {}: {}", error.message, failed->holder.peer.to_string(),
              failed->error->message);
}

}  // namespace

bool Evidence::has_candidate(State state) const {
  return std::ranges::count(lookup.candidates(), state, &Lookup<Id>::Candidate::state) != 0;
}

bool Evidence::has_witness() const {
  std::size_t answered = 0;
  for (const auto& candidate : lookup.candidates()) {
    if (candidate.state != State::answered) continue;
    if (is_witness(copies, candidate.contact.peer)) return true;
    if (++answered == lookup.width()) break;
  }
  return false;
}

bool Evidence::is_among_nearest(const PeerId& peer, std::size_t count) const {
  std::size_t nearer = 0;
  for (const auto& candidate : lookup.candidates()) {
    if (candidate.contact.peer == peer) break;
    if (candidate.state != State::failed && candidate.state != State::slow) ++nearer;
  }
  return nearer < count;
}

bool Evidence::needs(const Copies::Copy& copy) const {
  return copy.is_outstanding() &&
         (!copies.has_whole_records() || is_among_nearest(copy.holder.peer, lookup.width()));
}

bool Evidence::do_holders_agree(std::size_t replicas) const {
  return std::ranges::all_of(copies.all(), [&](const Copies::Copy& copy) {
    return !copy.is_whole || copies.is_up_to_date(copy) ||
           (copy.pages.empty() && !is_among_nearest(copy.holder.peer, replicas));
  });
}

bool Evidence::has_asked_everybody() const {
  return lookup.width() == kBucketSize && lookup.candidates().size() < kBucketSize;
}

bool Evidence::awaits_peer_nearer_than_witness() const {
  for (const auto& candidate : lookup.candidates()) {
    if (candidate.state == State::slow) return true;
    if (candidate.state == State::answered && is_witness(copies, candidate.contact.peer)) break;
  }
  return false;
}

std::optional<Error> Evidence::doubt() const {
  for (const Copies::Copy& copy : copies.all()) {
    if (copy.is_whole || !copy.error) continue;
    // A holder that broke off was sending records, and one that cannot read the key may have some.
    if (copy.summary || !copy.pages.empty() || copy.error->code == ErrorCode::refused)
      return could_not_tell(&copy);
  }
  return std::nullopt;
}

Error Evidence::absence(std::size_t replicas) const {
  const Copies::Copy* failed = nullptr;
  const std::span candidates(lookup.candidates());
  for (const auto& candidate : candidates.first(std::min(candidates.size(), replicas))) {
    const Copies::Copy* copy = copies.find(candidate.contact.peer);
    if (copy == nullptr) continue;
    if (copy->is_whole) return no_such_record();
    if (failed == nullptr && copy->error) failed = copy;
  }
  return could_not_tell(failed);
}

std::vector<ReadOutcome::Version> Evidence::versions() const {
  std::vector<ReadOutcome::Version> versions;
  std::size_t live = 0;
  for (const auto& candidate : lookup.candidates()) {
    const Copies::Copy* copy = copies.find(candidate.contact.peer);
    if (copy != nullptr && copy->error) versions.push_back({copy->holder, *copy->error});
    if (copy == nullptr || !copy->is_whole) continue;
    versions.push_back({copy->holder, copy->records()});
    if (++live == lookup.width()) break;
  }
  return versions;
}

}  // namespace hivekad::dht
