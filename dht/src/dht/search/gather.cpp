#include "dht/search/gather.hpp"

#include <algorithm>
#include <utility>

#include "dht/search/evidence.hpp"
#include "dht/wire/records.hpp"

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// A holder that pages on past this is lying. The quarter is for the records' framing.
constexpr std::size_t kMaxBytesFromHolder = kLargestKeyBytes + kLargestKeyBytes / 4;
/// As Find::room_for_large. Five such replies take a tenth of a second at 10 Mbit/s.
constexpr std::size_t kRoomForLarge = 32 << 10;
/// What an answer is taken to weigh before it is known.
constexpr std::size_t kUsualAnswerBytes = 256;
/// How long a holder sends a value alone, and then beside the others, before the fastest is picked.
constexpr Duration kShortestTrial = 300ms;
constexpr int kRoundTripsInLap = 6;

void add_to_summary(Copies::Copy& copy, const FindReply::Answer& answer) {
  Copies::Summary& summary = copy.summary ? *copy.summary : copy.summary.emplace(Copies::Summary{});
  // The last page of a large dictionary may be small enough to come whole.
  summary.digest += answer.withheld_bytes > 0 ? answer.digest : digest_of(answer.page.records);
  summary.page_bytes =
      std::max(summary.page_bytes, std::min(answer.withheld_bytes, Limits::kLargestMessageBytes));
  summary.is_complete = !answer.page.more;
}

/// Narrows the page to the slice, and leaves `more` set only if the holder has to be asked again.
/// Returns where that question is to go on from.
std::string take_slice(const Slice& slice, Page& page, const std::string& asked_after,
                       Copies::Copy& copy) {
  copy.end.clear();
  if (page.records.empty()) return page.more ? asked_after : "";
  std::string last = page.records.back().subkey;
  slice.narrow(page);
  if (!page.more) return {};
  if (!slice.is_reached_by(last)) return last;
  page.more = false;
  if (slice.subkey.empty() && !page.records.empty()) {
    copy.end = position_of(page.records.back().subkey);
  }
  return {};
}

}  // namespace

Find Gather::find_records_for(const Batch& batch) const {
  Find find = std::get<Find>(find_for(batch, Find::Want::records));
  const bool is_cheap = batch.peer == context_.self.peer || (owner_.requests.is_link_very_fast() &&
                                                             owner_.requests.is_near(batch.peer));
  if (batch.form == Form::usual && !is_cheap) find.room_for_large = kRoomForLarge;
  find.expected_bytes = batch.bytes + kUsualAnswerBytes * batch.questions.size();
  return find;
}

bool Gather::take_answer(Target& target, const Contact& from, const Batch& batch, Reply& reply,
                         std::size_t position) {
  FindReply::Answer& answer = std::get<FindReply>(reply.body).answers[position];
  auto& [records, more] = answer.page;
  Copies& copies = copies_of(target);
  Copies::Copy& copy = copies.of(from);
  const Question& question = batch.questions[position];
  const bool is_fetch = question.form == Form::whole;
  // The copy may have been completed from another holder's meanwhile.
  const bool is_outdated =
      is_fetch ? !copy.is_being_fetched : copy.is_whole && question.is_follow_up;
  if (is_outdated) return copy.is_whole;
  // A holder may be filled between two pages, so the phase at the first is the one that counts.
  if (!is_fetch && question.after.empty()) {
    if (copy.is_being_fetched) return false;
    copy = {from, reply.sender.phase};
  }
  std::erase_if(records, [&](const Record& record) { return record.key != keys_[target.index]; });
  const bool is_stuck = more && records.empty() && position == 0;
  std::string after = take_slice(copies.slice, answer.page, question.after, copy);

  const bool is_summary = !is_fetch && (answer.withheld_bytes > 0 || !question.after.empty());
  is_summary ? add_to_summary(copy, answer) : copies.add_page(copy, std::move(records));
  if (is_stuck || copy.bytes > kMaxBytesFromHolder) {
    copy.error = Error{ErrorCode::malformed, "its pages do not end"};
    target.lookup.failed(from.peer);
    return false;
  }
  if (more && (is_summary || (!is_fetch && after.empty()))) {
    ask(target, batch.peer, {target.index, std::move(after), true});
  } else if (more) {
    fetch(target, copy, std::move(after));
  } else if (!is_summary) {
    copy.is_whole = true;
    copy.is_being_fetched = false;
  }
  fetch_outstanding(target);
  return !more;
}

/// Asks for the holder's records from there on.
void Gather::fetch(Target& target, Copies::Copy& copy, std::string after) {
  copy.is_being_fetched = true;
  if (after.empty()) copy.pages.clear();
  const std::size_t bytes = copy.summary ? copy.summary->page_bytes : 0;
  ask(target, copy.holder.peer, {target.index, std::move(after), true, Form::whole, bytes});
}

bool Gather::fetch_outstanding(Target& target) {
  Copies& copies = copies_of(target);
  copies.match_summaries();
  bool has_to_wait = false;
  for (Copies::Copy* copy : copies.outstanding()) {
    if (!Evidence{target.lookup, copies}.needs(*copy)) continue;
    has_to_wait = true;
    if (!copies.is_worth_fetching(*copy)) continue;
    fetch(target, *copy, {});
    // The keys of a batch are spread over many holders already.
    if (keys_.size() == 1 && !next_lap_.is_set()) start_lap({copy->holder.peer});
  }
  return has_to_wait;
}

void Gather::stop_fetching() {
  next_lap_.cancel();
  withdraw_all();
}

void Gather::start_lap(const std::vector<PeerId>& senders) {
  meter_.lap(senders);
  const Duration round_trip = owner_.requests.round_trip_to(senders.front());
  next_lap_.set(std::max(kShortestTrial, kRoundTripsInLap * round_trip), [this] { end_lap(); });
}

/// The holder's link may be the slow one, so the others get a try, and the fastest goes on alone.
void Gather::end_lap() {
  Target& target = *find(0);
  Copies& copies = copies_of(target);
  const std::vector<PeerId> senders = busy_peers();
  if (senders.empty() || copies.has_whole_records()) return;
  const auto [rate, fastest] = meter_.lap(senders);
  if (senders.size() == 1 && rate >= RateMeter::kFastBytesPerSecond) return start_lap(senders);
  std::vector<PeerId> rivals;
  for (Copies::Copy* copy : copies.outstanding()) {
    const PeerId& peer = copy->holder.peer;
    if (senders.size() == 1) {
      rivals.push_back(peer);
      if (!copy->is_being_fetched) fetch(target, *copy, {});
    } else if (peer != fastest && !fastest.empty()) {
      withdraw(peer);
      copy->is_being_fetched = false;
    }
  }
  if (rivals.size() > 1) start_lap(rivals);
  resume({});
}

}  // namespace hivekad::dht
