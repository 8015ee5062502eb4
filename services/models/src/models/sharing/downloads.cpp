#include "models/sharing/downloads.hpp"

#include <algorithm>

#include <hivekad/back_off.hpp>

#include "models/content/manifest.hpp"

namespace hivekad::models {
namespace {

using namespace std::chrono_literals;

/// Bounds a fetch's memory, and is enough for 1 Gbit/s over 250 ms.
constexpr std::size_t kMaxBytesUnderWay = std::size_t{32} << 20;
constexpr std::size_t kManyLinks = 6;
constexpr Duration kBusyPause = 1s;
/// A busy holder is worth a long wait, but not an endless one.
constexpr int kTimeoutsForTheBusy = 20;
/// How long a holder may be silent about the manifest before another is asked as well.
constexpr Duration kManifestPatience = 1s;
constexpr Duration kLongestManifestWait = 10s;

Error broke_protocol() {
  return {ErrorCode::malformed, "it broke the protocol"};
}

}  // namespace

Downloads::Downloads(std::shared_ptr<Stock> stock, DownloadOptions options, Hooks hooks)
    : stock_(std::move(stock)),
      transport_(*stock_->transport),
      options_(std::move(options)),
      hooks_(std::move(hooks)),
      changed_(transport_),
      links_to_seek_((options_.max_holders + 1) / 2) {}

void Downloads::begin(const std::vector<Contact>& offers) {
  began_ = last_headway_ = last_asked_for_peers_ = transport_.now();
  spares_origin_until_ = began_ + jittered(kLongestManifestWait, transport_.random());
  for (const Contact& holder : offers) holders_.learn(holder, true);
  static_cast<void>(keep_reviewing());
}

void Downloads::fetch(const Bits& missing) {
  if (missing.none()) return end({});
  picker_ = Picker(missing, transport_.random());
  is_fetching_ = true;
  last_headway_ = transport_.now();
  stuck_since_.reset();
  for (const LinkPtr& link : links_) {
    if (link->is_greeted) start(*link);
  }
  ask_all();
}

Task<Result<>> Downloads::wait_for_manifest(const WaitOptions& options) {
  return wait([this] { return !stock_->manifest.empty(); }, options);
}

Task<Result<>> Downloads::wait_for_chunks(const WaitOptions& options) {
  return wait([] { return false; }, options);
}

Task<Result<>> Downloads::wait(std::function<bool()> is_met, WaitOptions options) {
  const auto self = shared_from_this();
  const std::function<bool()> is_over = [&] { return outcome_ || is_met(); };
  const Result<> waited = co_await changed_.wait(is_over, options);
  co_return outcome_.value_or(waited);
}

bool Downloads::is_known_to_have(const Contact::Key& holder, ChunkNumber chunk) const {
  return std::ranges::any_of(links_, [&](const LinkPtr& it) {
    return it->contact.door == holder.second && it->contact.peer == holder.first &&
           !it->has.empty() && it->has.test(chunk);
  });
}

Task<Result<>> Downloads::run(LinkPtr link) {
  const auto self = shared_from_this();
  const Contact& holder = link->contact;
  auto opening =
      transport_.open({holder.peer, holder.addresses}, handler_name(stock_->digest, holder.door),
                      {options_.stall_timeout, ending_.get_token()});
  const auto channel = co_await opening;
  if (!channel) {
    drop(link, channel.error());
    co_return channel.error();
  }
  link->channel = *channel;
  link->last_heard = transport_.now();
  std::vector<Contact> own;
  if (stock_->door) own.push_back({transport_.self(), *stock_->door, transport_.addresses()});
  say(*link, message_of(Say::hello, own));

  while (!link->is_closed) {
    Result<std::string> bytes = co_await link->channel->receive(kMaxMessageBytes);
    if (link->is_closed) break;
    const Result<> heeded = bytes ? heed(link, std::move(*bytes)) : bytes.error();
    heeded ? ask(*link) : drop(link, heeded.error());
  }
  link->channel->close();
  co_return {};
}

Result<> Downloads::heed(const LinkPtr& link, std::string bytes) {
  const auto message = Message::parse(bytes);
  if (!message) return broke_protocol();
  link->bytes_heard = link->channel->bytes_received();
  switch (message->kind) {
    case Say::has_all:
      if (link->is_greeted) return broke_protocol();
      link->has_all = true;
      return {};
    case Say::peers:
      on_peers(*link, message->contacts);
      return {};
    case Say::manifest:
      return on_manifest_part(*link, message->bytes);
    case Say::has_set: {
      const auto set = set_in(message->bytes, link->has.size());
      if (!set || link->has_all) return broke_protocol();
      count(*link, -1);
      link->has |= *set;
      count(*link, 1);
      return {};
    }
    case Say::has:
      return on_gained(*link, message->numbers);
    case Say::suggestions:
      for (const ChunkNumber chunk : message->numbers) {
        if (chunk >= link->has.size() || link->suggestions_awaited == 0) return broke_protocol();
        --link->suggestions_awaited;
        link->suggestions.push_back(chunk);
        link->has_suggested = true;
      }
      return {};
    case Say::choose:
      link->trust = 0;
      return {};
    case Say::chunk:
    case Say::busy:
      return on_reply(link, message->kind, std::move(bytes));
    case Say::leaving:
      link->is_leaving = true;
      return {};
    default:
      return {};
  }
}

void Downloads::on_peers(Link& link, const std::vector<Contact>& peers) {
  is_crowded_ = is_crowded_ || peers.size() == kMaxContacts;
  for (const Contact& peer : peers) {
    if (peer.peer != transport_.self()) holders_.learn(peer, false);
  }
  add_links();
  if (std::exchange(link.is_greeted, true)) return;
  link.pipeline.note_round_trip(transport_.now() - link.last_heard);
  link.last_useful = transport_.now();
  is_fetching_ ? start(link) : ask_for_manifest();
}

void Downloads::ask_for_manifest() {
  if (!stock_->manifest.empty()) return;
  const Instant now = transport_.now();
  const bool spares_origin = is_crowded_ && now < spares_origin_until_ && has_company();
  // A holder that only trickles gets company too, after a wait that doubles with each one asked.
  const auto asked = std::ranges::count_if(links_, [](auto& it) { return it->owes_manifest; });
  const bool drags_on = now - last_asked_for_manifest_ >
                        kLongestManifestWait * (1 << std::min<std::ptrdiff_t>(asked, 8));
  Link* best = nullptr;
  for (const LinkPtr& link : links_) {
    if (link->owes_manifest && now - link->last_heard < kManifestPatience && !drags_on) return;
    if (!link->is_greeted || link->owes_manifest || (link->has_all && spares_origin)) continue;
    if (best == nullptr || link->has_all) best = link.get();
  }
  if (best == nullptr) return;
  best->owes_manifest = true;
  best->last_heard = last_asked_for_manifest_ = now;
  say(*best, message_of(Say::send_manifest));
}

Result<> Downloads::on_manifest_part(Link& link, std::string_view part) {
  if (!link.owes_manifest || link.manifest.size() + part.size() > kMaxManifestBytes) {
    return broke_protocol();
  }
  link.last_heard = transport_.now();
  link.manifest += part;
  if (!part.empty()) return {};
  std::string whole = std::exchange(link.manifest, {});
  if (whole.empty() || hash_of(whole) != stock_->digest) {
    return Error{ErrorCode::malformed, "its manifest does not have the digest that it offered"};
  }
  link.owes_manifest = false;
  if (!stock_->manifest.empty()) return {};
  stock_->manifest = std::move(whole);
  stuck_since_.reset();
  hooks_.on_manifest();
  changed_.notify();
  return {};
}

Result<> Downloads::on_gained(Link& link, const std::vector<ChunkNumber>& chunks) {
  for (const ChunkNumber chunk : chunks) {
    if (chunk >= link.has.size()) return broke_protocol();
    if (!link.has.test_set(chunk)) picker_.count(chunk, 1);
  }
  return {};
}

Result<> Downloads::on_reply(const LinkPtr& link, Say kind, std::string bytes) {
  if (link->pipeline.empty()) return broke_protocol();
  const Instant now = transport_.now();
  const auto [chunk, asked] = link->pipeline.pop(now, links_.size() >= kManyLinks);
  link->last_heard = link->last_useful = now;
  if (kind == Say::busy) {
    bytes_under_way_ -= stock_->shelf->size_of(chunk);
    picker_.on_lost(chunk);
    if ((now - last_headway_) / kTimeoutsForTheBusy > options_.timeout) {
      return Error{ErrorCode::timed_out, "it was too busy to send anything"};
    }
    link->busy_until = now + jittered(kBusyPause, transport_.random());
    stuck_since_.reset();
    return {};
  }
  usual_wait_ = (7 * usual_wait_.value_or(now - asked) + (now - asked)) / 8;
  static_cast<void>(keep(link, chunk, std::move(bytes)));
  return {};
}

Task<Result<>> Downloads::keep(LinkPtr link, ChunkNumber chunk, std::string bytes) {
  const auto self = shared_from_this();
  Result<> kept;
  if (picker_.missing().test(chunk)) {
    auto writing = stock_->shelf->write(chunk, std::move(bytes));
    kept = co_await writing;
  }
  const std::size_t size = stock_->shelf->size_of(chunk);
  const bool was_full = bytes_under_way_ >= kMaxBytesUnderWay;
  bytes_under_way_ -= size;
  if (outcome_) co_return kept;
  if (!kept) {
    picker_.on_lost(chunk);
    kept.error().code == ErrorCode::malformed ? drop(link, kept.error()) : end(kept);
  } else if (picker_.on_checked(chunk)) {
    tally_.bytes += size;
    tally_.shares[link->contact.peer] += size;
    last_headway_ = transport_.now();
    stuck_since_.reset();
    searches_in_vain_ = 0;
    is_starving_ = is_starving_ && link->has_all;
    stock_->owned.set(chunk);
    hooks_.on_chunk(chunk);
    if (picker_.missing().none()) end({});
  }
  if (was_full) ask_all();
  co_return kept;
}

/// If this fails, so does the link's next receive.
void Downloads::say(Link& link, std::string message) {
  static_cast<void>(link.channel->send(std::move(message)));
}

void Downloads::start(Link& link) {
  link.has.resize(picker_.missing().size(), link.has_all);
  link.last_useful = transport_.now();
  say(link, message_of(Say::start, ~picker_.missing()));
}

void Downloads::ask(Link& link) {
  const Instant now = transport_.now();
  if (link.is_closed || link.has.empty() || now < link.busy_until) return;
  if (link.is_leaving && !is_only_source(link)) return;
  const bool may_choose = !link.has_all || link.trust == 0 || is_starving_ || !has_company();
  if (!link.owes()) link.last_heard = now;
  std::vector<ChunkNumber> chunks;
  // A holder that has nothing to do is always asked, so that slow ones cannot use up the budget.
  while (link.pipeline.has_room() &&
         (bytes_under_way_ < kMaxBytesUnderWay ||
          (link.pipeline.empty() && bytes_under_way_ < 2 * kMaxBytesUnderWay))) {
    const auto chunk = pick(link, may_choose);
    if (!chunk) break;
    picker_.on_asked(*chunk, now);
    link.pipeline.push(*chunk, now);
    bytes_under_way_ += stock_->shelf->size_of(*chunk);
    chunks.push_back(*chunk);
  }
  if (!chunks.empty()) say(link, message_of(Say::send_chunks, chunks));
  ask_for_suggestions(link, !may_choose);
}

void Downloads::ask_all() {
  for (const LinkPtr& link : links_) ask(*link);
}

std::optional<ChunkNumber> Downloads::pick(Link& link, bool may_choose) {
  while (!link.suggestions.empty()) {
    const ChunkNumber chunk = link.suggestions.front();
    link.suggestions.pop_front();
    const bool is_useful = picker_.unasked().test(chunk);
    if (link.trust > 0) link.trust = std::min(link.trust + (is_useful ? 1 : -1), kFullTrust);
    if (is_useful) return chunk;
  }
  if (!may_choose) return std::nullopt;
  if (link.has.intersects(picker_.unasked())) {
    return picker_.rarest(link.has & picker_.unasked(), link.has_all ? 0 : 1);
  }
  // An idle holder is asked for what a slow one owes.
  if (!link.pipeline.empty()) return std::nullopt;
  const Duration patience = usual_wait_ ? 3 * *usual_wait_ + 100ms : 2s;
  return picker_.overdue(link.has, transport_.now() - patience);
}

void Downloads::ask_for_suggestions(Link& link, bool wants_more) {
  const std::size_t in_hand = link.suggestions.size() + link.pipeline.requests().size();
  // Enough are kept in hand to fill the pipeline again.
  const std::size_t room = wants_more ? 2 * link.pipeline.depth() : 0;
  const auto more =
      static_cast<std::uint32_t>(room - std::min(room, in_hand + link.suggestions_awaited));
  // Others may be waiting for this peer's turn to end.
  if (more == 0 && !(link.has_suggested && in_hand == 0)) return;
  link.has_suggested = false;
  link.suggestions_awaited += more;
  say(link, message_of(Say::send_suggestions, std::vector{more}));
}

void Downloads::count(const Link& link, int change) {
  if (link.has_all) return;
  for (std::size_t i = link.has.find_first(); i != Bits::npos; i = link.has.find_next(i)) {
    picker_.count(static_cast<ChunkNumber>(i), change);
  }
}

}  // namespace hivekad::models
