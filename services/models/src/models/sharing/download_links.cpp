// Which holders a fetch is linked to, and when it gives up.

#include <algorithm>

#include <hivekad/back_off.hpp>

#include "models/sharing/downloads.hpp"

namespace hivekad::models {
namespace {

using namespace std::chrono_literals;

constexpr Duration kReviewPeriod = 100ms;
/// After this long without a chunk, a fetcher stops sparing the holders of the whole model.
constexpr Duration kStarvation = 2s;
/// A holder that has had nothing for us for this long makes way for another.
constexpr Duration kLongestIdle = 10s;
/// A sharer counts as company from the start of its dial, but not if that drags on.
constexpr Duration kQuickDial = 1s;
constexpr Duration kBehindFor = 500ms;
constexpr Duration kPeersPeriod = 20s;
/// The pause between searches doubles while they bring no headway.
constexpr Duration kFirstSearchPause = 500ms;
constexpr Duration kLongestSearchPause = 4s;
/// Between searches while there is merely room for more holders.
constexpr Duration kIdleSearchPause = 10s;

}  // namespace

void Downloads::meet(const Contact& fetcher) {
  if (outcome_) return;
  holders_.learn(fetcher, false);
  const Holders::Entry* entry = holders_.find(fetcher.key(), transport_.now());
  if (entry != nullptr && links_.size() < options_.max_holders && !is_late()) link_to(*entry);
}

Task<Result<>> Downloads::keep_reviewing() {
  const auto self = shared_from_this();
  const WaitOptions pause{kReviewPeriod, ending_.get_token()};
  while (!outcome_) {
    review();
    const Result<> slept = co_await transport_.sleep(pause);
    if (!slept) end(slept);
  }
  co_return {};
}

void Downloads::review() {
  const bool is_idle = is_fetching_ && bytes_under_way_ == 0;
  if (is_idle && (transport_.now() - last_headway_ > kStarvation || is_late())) is_starving_ = true;
  drop_the_stalled();
  ask_for_manifest();
  ask_all();
  release_the_useless();
  seek_more_if_behind();
  add_links();
  look_for_more();
  give_up_if_stuck();
}

void Downloads::drop_the_stalled() {
  const Instant now = transport_.now();
  for (const LinkPtr& link : std::list(links_)) {
    if (!link->channel || (link->is_greeted && !link->owes())) continue;
    // Any part of a message counts, however slowly the whole of it comes.
    const std::uint64_t bytes = link->channel->bytes_received();
    if (std::exchange(link->bytes_heard, bytes) != bytes) link->last_heard = now;
    if (now - link->last_heard <= options_.stall_timeout) continue;
    drop(link, fail(ErrorCode::timed_out, "it sent nothing for {:g} s",
                    to_seconds(options_.stall_timeout)));
  }
}

void Downloads::release_the_useless() {
  const Instant now = transport_.now();
  bool may_replace = links_.size() >= links_to_seek_;
  for (const LinkPtr& link : std::list(links_)) {
    if (link->has.empty() || link->owes() || now < link->busy_until) continue;
    if (link->is_leaving) {
      if (is_only_source(*link)) continue;
      unlink(link);
      holders_.on_failed(link->contact.key(), now, transport_.random());
    } else if (may_replace &&
               now - link->last_useful > (is_starving_ ? kStarvation : kLongestIdle) &&
               holders_.choose(now, false, 0) != nullptr) {
      may_replace = false;
      unlink(link);
      holders_.on_released(link->contact.key(), now + kStarvation);
    }
  }
}

/// If nearly all holders are at work for us all the time, they are what limits the fetch.
void Downloads::seek_more_if_behind() {
  const auto at_work = static_cast<std::size_t>(
      std::ranges::count_if(links_, [](const LinkPtr& it) { return !it->pipeline.empty(); }));
  if (links_.size() < links_to_seek_ || at_work + 1 < links_.size())
    behind_since_ = transport_.now();
  if (transport_.now() - behind_since_ < kBehindFor) return;
  behind_since_ = transport_.now();
  links_to_seek_ = std::min(links_.size() + 1, options_.max_holders);
}

void Downloads::add_links() {
  while (!outcome_ && !is_late() && links_.size() < links_to_seek_) {
    const auto* holder = holders_.choose(transport_.now(), is_starving_, transport_.random());
    if (holder == nullptr) break;
    link_to(*holder);
  }
}

void Downloads::link_to(const Holders::Entry& holder) {
  holders_.on_linked(holder.contact.key());
  const auto link = links_.emplace_back(std::make_shared<Link>());
  link->contact = holder.contact;
  link->has_offer = holder.has_offer;
  link->opened = transport_.now();
  static_cast<void>(run(link));
}

void Downloads::look_for_more() {
  const Instant now = transport_.now();
  if (now - last_asked_for_peers_ > (is_starving_ ? kStarvation : kPeersPeriod)) {
    last_asked_for_peers_ = now;
    for (const LinkPtr& link : links_) {
      if (link->is_greeted) say(*link, message_of(Say::send_peers));
    }
  }
  const bool is_urgent = stuck_since_ && (links_.empty() || now - *stuck_since_ > kStarvation);
  if (outcome_ || is_searching_ || (!is_urgent && links_.size() >= links_to_seek_)) return;
  const Duration pause = is_urgent ? back_off(searches_in_vain_, kFirstSearchPause,
                                              kLongestSearchPause, transport_.random())
                                   : kIdleSearchPause;
  // The first waits for the holders to name their fetchers, which spares the DHT a crowd's reads.
  if (now - last_search_.value_or(began_) < (last_search_ ? pause : kFirstSearchPause)) return;
  static_cast<void>(search());
}

Task<Result<>> Downloads::search() {
  const auto self = shared_from_this();
  is_searching_ = true;
  const CallOptions limits{options_.timeout, ending_.get_token()};
  const std::vector<Contact> offers = co_await options_.search(limits);
  is_searching_ = false;
  last_search_ = transport_.now();
  ++searches_in_vain_;
  for (const Contact& holder : offers) holders_.learn(holder, true);
  add_links();
  co_return {};
}

void Downloads::give_up_if_stuck() {
  // Between the manifest and the first chunk, the caller prepares its output.
  if (!stock_->manifest.empty() && !is_fetching_) return stuck_since_.reset();
  const auto is_at_work = [&](const LinkPtr& it) {
    return it->owes() || transport_.now() < it->busy_until;
  };
  if (bytes_under_way_ > 0 || std::ranges::any_of(links_, is_at_work)) return;
  if (!stuck_since_) stuck_since_ = transport_.now();
  // A sharer that cannot be dialled is no reason to wait.
  const auto may_yet_work = [](const LinkPtr& it) { return it->has_offer && !it->is_greeted; };
  if (!is_late() || std::ranges::any_of(links_, may_yet_work)) return;
  const std::string last = last_drop_.empty() ? "" : "; the last was " + last_drop_;
  end(fail(ErrorCode::unreachable, "no holder is left{}{}",
           links_.empty() ? "" : " that has the rest of the model", last));
}

/// Whether there are sharers, with whom it is worth sparing the holders of the whole model.
bool Downloads::has_company() const {
  return stock_->door && std::ranges::any_of(links_, [&](const LinkPtr& it) {
           if (it->is_greeted) return !it->has_all && !it->is_leaving;
           return !it->has_offer && transport_.now() - it->opened < kQuickDial;
         });
}

/// Whether it has a chunk that we need, and that no holder has which is staying.
bool Downloads::is_only_source(const Link& link) const {
  Bits only_there = link.has & picker_.missing();
  for (const LinkPtr& other : links_) {
    if (!other->is_leaving && !other->has.empty()) only_there -= other->has;
  }
  return only_there.any();
}

bool Downloads::is_late() const {
  return stuck_since_ && transport_.now() - *stuck_since_ > options_.timeout;
}

/// False if it was closed already.
bool Downloads::unlink(const LinkPtr& link) {
  if (std::exchange(link->is_closed, true)) return false;
  links_.remove(link);
  count(*link, -1);
  for (const auto& request : link->pipeline.requests()) {
    picker_.on_lost(request.chunk);
    bytes_under_way_ -= stock_->shelf->size_of(request.chunk);
  }
  if (link->channel) link->channel->close();
  return true;
}

void Downloads::drop(const LinkPtr& link, const Error& why) {
  const bool has_lied = why.code == ErrorCode::malformed;
  const Contact::Key key = link->contact.key();
  // Its wrong chunk may be found out only after its link has ended.
  if (has_lied) holders_.ban(key.first);
  if (!unlink(link)) return;
  holders_.on_failed(key, transport_.now(), transport_.random());
  if (!stuck_since_) stuck_since_ = transport_.now();
  // It is no news that another fetcher has left, or cannot be dialled.
  if (link->has_offer || has_lied || (link->owes() && why.code == ErrorCode::timed_out)) {
    last_drop_ = key.first.to_string() + ": " + why.message;
    tally_.drops.emplace_back(key.first, why);
  }
  ask_all();
}

void Downloads::end(const Result<>& outcome) {
  if (outcome_) return;
  outcome_ = outcome;
  while (!links_.empty()) unlink(LinkPtr(links_.front()));
  ending_.request_stop();
  changed_.notify();
}

}  // namespace hivekad::models
