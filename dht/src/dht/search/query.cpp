#include "dht/search/query.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

#include "core/check.hpp"
#include "dht/peers/references.hpp"
#include "dht/reentry.hpp"

namespace hivekad::dht {
namespace {

/// Kademlia's alpha.
constexpr std::size_t kParallelism = 3;
/// A large batch is worked through a window, which bounds its memory and its queued bytes.
constexpr std::size_t kWindowKeys = 512;
/// So that one batch is being sent while the answer to another is on its way.
constexpr std::size_t kBatchesInWindow = 4;
/// Lying peers can go on naming nearer ones for ever. An honest lookup asks a few dozen at most.
constexpr std::size_t kMaxQuestionsForKey = 200;
/// A settled lookup needs only enough contacts to notice a newcomer and replace a failure or two.
constexpr std::size_t kSpareNeighbours = 2;

const std::vector<Contact>& nearest_in(const Reply::Body& reply, std::size_t position) {
  if (const auto* found = std::get_if<FindReply>(&reply)) return found->answers[position].nearest;
  return std::get<PutReply>(reply).answers[position].nearest;
}

}  // namespace

void Queries::launch(std::shared_ptr<Query> query, Duration timeout) {
  enrol(query, timeout);
  query->start();
}

void Queries::launch_when_released(std::shared_ptr<Query> query, Duration timeout,
                                   const std::stop_token& stop) {
  enrol(query, timeout);
  if (stop.stop_possible()) {
    // Through the alarm, since the stop may be requested from inside a hook.
    query->on_stop_.emplace(stop, [raw = query.get()] {
      raw->deadline_.set({}, [raw] { raw->shared_from_this()->abort(call_cancelled()); });
    });
  }
  if (stop.stop_requested()) return;
  holding_ ? held_.push_back(query) : query->start();
}

void Queries::release() {
  holding_ = false;
  for (const auto& held : std::exchange(held_, {})) {
    if (const auto query = held.lock(); query && !query->ended_) query->start();
  }
}

void Queries::abort_all(const Error& error) {
  is_aborting_ = true;
  while (!running_.empty()) std::shared_ptr(*running_.begin())->abort(error);
  is_aborting_ = false;
}

std::size_t Queries::neighbourhood_depth() const {
  // The size of a swarm that fills a seed's answer is not known before the join is over.
  return introduced.size() >= kBucketSize ? kBits<Id> : contacts.table().depth();
}

void Queries::enrol(const std::shared_ptr<Query>& query, Duration timeout) {
  running_.insert(query);
  query->deadline_.set(timeout, [raw = query.get(), timeout] {
    raw->shared_from_this()->abort(
        fail(ErrorCode::timed_out, "timed out after {:.6g} s", to_seconds(timeout)));
  });
}

Query::Query(Queries& owner, std::vector<Id> keys, std::size_t width)
    : owner_(owner),
      context_(owner.context),
      keys_(std::move(keys)),
      width_(width),
      deadline_(owner.context.schedule),
      next_part_(owner.context.schedule) {}

void Query::on_open(Target& target) {
  const Contacts::Table& table = owner_.contacts.table();
  const Id& key = target.lookup.target();
  for (const Contact& contact : table.nearest(key, kBucketSize)) target.lookup.offer(contact);
  if (owner_.contacts.has_leavers()) {
    for (const Contact& contact :
         owner_.contacts.nearest(key, kBucketSize, Contacts::Kind::staying))
      target.lookup.offer(contact);
  }
  for (const Contact& contact : owner_.introduced) target.lookup.offer(contact);
  if (context_.takes_records()) target.lookup.offer(context_.self);
  if (shared_bits(key, context_.self.id) >= owner_.neighbourhood_depth()) settle(target);
}

std::size_t Query::parallelism(const Target& target) const {
  const Lookup<Id>& lookup = target.lookup;
  return target.settled || lookup.reach() > lookup.width() ? lookup.reach() : kParallelism;
}

Request::Body Query::find_for(const Batch& batch, Find::Want want) const {
  Find find{want, neighbours_for(batch)};
  find.keys.reserve(batch.questions.size());
  for (const Question& question : batch.questions) {
    find.keys.push_back({keys_[question.index], question.after});
  }
  return find;
}

std::size_t Query::neighbours_for(const Batch& batch) const {
  if (batch.peer == context_.self.peer) return 0;
  const std::size_t width = std::max(batch.width, context_.config.replicas);
  return batch.settled ? std::min(width + kSpareNeighbours, kBucketSize) : kBucketSize;
}

void Query::ask(Target& target, const PeerId& peer, Question question) {
  auto batch = std::find_if(unsent_.rbegin(), unsent_.rend(), [&](const Batch& unsent) {
    return unsent.peer == peer && unsent.settled == target.settled && unsent.form == question.form;
  });
  if (batch == unsent_.rend() || batch->questions.size() == kBatchKeys ||
      batch->bytes >= std::min(kBatchBytes, window_bytes() / kBatchesInWindow)) {
    unsent_.push_back({peer, target.settled, question.form});
    batch = unsent_.rbegin();
  }
  batch->bytes += weight(target.index) + question.after.size() + question.reply_bytes;
  batch->width = std::max(batch->width, target.lookup.reach());
  batch->questions.push_back(std::move(question));
}

void Query::settle(Target& target) {
  if (std::exchange(target.settled, true)) return;
  on_settled(target);
  wake(target);
}

void Query::wake(Target& target) {
  if (!std::exchange(target.is_woken, true)) woken_.push_back(target.index);
}

void Query::resume(const std::vector<std::size_t>& indexes) {
  for (const std::size_t index : indexes) {
    Target* target = find(index);
    if (target == nullptr) continue;
    target->is_paused = false;
    wake(*target);
  }
  shared_from_this()->advance();
}

std::vector<PeerId> Query::busy_peers() const {
  std::vector<PeerId> peers;
  for (const auto& sent : transfers_) {
    if (std::ranges::count(peers, sent->batch.peer) == 0) peers.push_back(sent->batch.peer);
  }
  return peers;
}

std::vector<Query::Question> Query::withdraw(const PeerId& peer) {
  std::vector<Question> questions;
  std::erase_if(transfers_, [&](const auto& sent) {
    if (sent->batch.peer != peer) return false;
    owner_.requests.cancel(sent->id);
    questions.insert(questions.end(), sent->batch.questions.begin(), sent->batch.questions.end());
    return true;
  });
  return questions;
}

void Query::withdraw_all() {
  for (const auto& sent : std::exchange(transfers_, {})) owner_.requests.cancel(sent->id);
}

void Query::start() {
  if (prepare()) return advance();
  next_part_.set({}, [this] { shared_from_this()->start(); });
}

void Query::advance() {
  // Our own server may answer before send() returns.
  const Reentry reentry(is_advancing_);
  if (reentry.is_inner()) return;
  while (!ended_) {
    for (const std::size_t index : std::exchange(enough_, {})) close(index, nullptr);
    open_more();
    if (!enough_.empty()) continue;
    if (open_.empty()) return end();
    if (woken_.empty() && unsent_.empty()) break;

    for (const std::size_t index : std::exchange(woken_, {})) {
      if (Target* target = find(index)) step(*target);
    }
    for (Batch& batch : std::exchange(unsent_, {})) send(std::move(batch));
  }
}

void Query::open_more() {
  // Refilled in parts, so that requests stay large while keys finish one by one.
  if (opened_ == keys_.size()) return;
  const std::size_t window = window_bytes();
  if (open_.size() > kWindowKeys / 2 || open_bytes_ > window - window / kBatchesInWindow) return;
  while (opened_ < keys_.size() && open_.size() < kWindowKeys && open_bytes_ < window) {
    const std::size_t index = opened_++;
    Target& target = open_.emplace(index, Target{index, {keys_[index], width_}}).first->second;
    open_bytes_ += weight(index);
    wake(target);
    on_open(target);
  }
}

void Query::step(Target& target) {
  target.is_woken = false;
  if (target.is_paused) return;
  while (const auto contact = target.lookup.next(parallelism(target))) {
    if (failed_.contains(contact->peer) || owner_.contacts.is_avoided(contact->peer) ||
        ++target.questions > kMaxQuestionsForKey) {
      target.lookup.failed(contact->peer);
    } else {
      ask(target, contact->peer, question_for(target, contact->peer));
    }
  }
  const Progress progress = target.lookup.progress();
  if (progress != Progress::working && on_exhausted(target, progress)) close(target.index, nullptr);
}

/// The contacts that the peer will name if it knows the same ones near the keys as we do. A failed
/// one is left out, so that we hear of it again, perhaps with a new address.
ContactsDigest Query::known_contacts(const Batch& batch) {
  if (!batch.settled) return 0;
  const std::size_t neighbours = neighbours_for(batch);
  ContactsDigest sum = 0;
  for (const Question& question : batch.questions) {
    const Target* target = find(question.index);
    if (target == nullptr) return 0;
    std::size_t count = 0;
    for (const auto& [gap, contact, state] : target->lookup.candidates()) {
      if (count == neighbours) break;
      if (contact.peer == batch.peer || contact.peer == context_.self.peer ||
          state == Lookup<Id>::State::failed)
        continue;
      sum += digest_of(keys_[question.index], contact);
      ++count;
    }
  }
  return sum;
}

void Query::send(Batch batch) {
  batch.sent = context_.environment.now();
  Request::Body request = request_for(batch);
  auto* put = std::get_if<Put>(&request);
  (put != nullptr ? put->known : std::get<Find>(request).known) = known_contacts(batch);
  const auto sent = std::make_shared<Sent>(Sent{weak_from_this(), std::move(batch)});
  const auto on_outcome = [sent](Result<Reply> reply) {
    const auto query = sent->query.lock();
    if (!query) return;
    if (sent->id != 0) std::erase(query->transfers_, sent);
    if (reply) {
      query->take_reply(sent->batch, *reply);
    } else {
      query->take_failure(sent->batch, reply.error());
    }
    query->advance();
  };
  if (const PeerId& self = context_.self.peer; sent->batch.peer == self) {
    if (const auto* find = std::get_if<Find>(&request)) {
      return on_outcome(owner_.server.find(self, context_.sender(), *find, kBatchBytes));
    }
    return owner_.server.put(self, context_.sender(), std::get<Put>(std::move(request)),
                             on_outcome);
  }
  const auto when_overdue = [&sent](bool is_moving) {
    return [sent, is_moving] {
      const auto query = sent->query.lock();
      if (!query) return;
      query->take_slowness(sent->batch, is_moving);
      query->advance();
    };
  };
  const Batch& asked = sent->batch;
  Requests::Handlers handlers{on_outcome, when_overdue(false)};
  if (asked.bytes >= kBulkBytes || asked.questions.size() > 1)
    handlers.on_progress = when_overdue(true);
  if (asked.form == Form::reference) {
    return send_by_reference(context_, owner_.requests, asked.peer,
                             std::get<Put>(std::move(request)), std::move(handlers),
                             patience_with(asked));
  }
  const bool is_transfer = asked.bytes >= kBulkBytes &&
                           (asked.form == Form::whole || std::holds_alternative<Put>(request));
  const RequestId id = owner_.requests.send(asked.peer, std::move(request), std::move(handlers));
  if (is_transfer) transfers_.emplace_back(sent)->id = id;
}

void Query::take_reply(const Batch& batch, Reply& reply) {
  // Only our own reply can lack an id, if we have just stopped holding records.
  const Contact from{reply.sender.node_id.value_or(context_.self.id), batch.peer};
  const std::size_t depth = owner_.neighbourhood_depth();
  for (std::size_t position = 0; position < batch.questions.size(); ++position) {
    Target* target = find(batch.questions[position].index);
    if (target == nullptr) continue;
    wake(*target);
    for (const Contact& contact : nearest_in(reply.body, position)) {
      if (contact.peer != context_.self.peer) target->lookup.offer(contact);
    }
    const auto* found = std::get_if<FindReply>(&reply.body);
    if (found != nullptr && !found->answers[position].refusal.empty()) {
      target->lookup.failed(from.peer);
      on_failure(*target, batch, {ErrorCode::refused, found->answers[position].refusal});
    } else if (on_answer(*target, from, batch, reply, position) && awaits(*target, batch)) {
      const bool is_leaving = reply.sender.phase == Phase::leaving;
      is_leaving ? target->lookup.failed(from.peer) : target->lookup.answered(from);
    }
    // Ids are random, so the swarm is as dense around the key as it is around us.
    if (shared_bits(target->lookup.target(), from.id) >= depth) settle(*target);
  }
}

void Query::take_failure(const Batch& batch, const Error& error) {
  // A peer that refuses one batch, as too large, may well take the next.
  if (error.code != ErrorCode::refused) failed_.insert(batch.peer);
  for (const Question& question : batch.questions) {
    Target* target = find(question.index);
    if (target == nullptr) continue;
    target->lookup.failed(batch.peer);
    on_failure(*target, batch, error);
    wake(*target);
  }
}

void Query::take_slowness(const Batch& batch, bool is_moving) {
  for (const Question& question : batch.questions) {
    Target* target = find(question.index);
    // A peer that is part of the way through its answer is worth the wait.
    if (target == nullptr || question.is_follow_up) continue;
    if (is_moving && !can_do_without_straggler(*target)) continue;
    target->lookup.slow(batch.peer);
    wake(*target);
  }
}

void Query::close(std::size_t index, const Error* error) {
  Target* target = find(index);
  if (target == nullptr) return;
  HIVEKAD_CHECK(open_bytes_ >= weight(index));
  open_bytes_ -= weight(index);
  on_close(index, target, error);
  open_.erase(index);
}

void Query::abort(const Error& error) {
  if (ended_) return;
  withdraw_all();
  while (!open_.empty()) close(open_.begin()->first, &error);
  while (opened_ < keys_.size()) on_close(opened_++, nullptr, &error);
  end();
}

void Query::end() {
  HIVEKAD_CHECK(!ended_ && open_.empty());
  ended_ = true;
  deadline_.cancel();
  next_part_.cancel();
  owner_.running_.erase(shared_from_this());
  on_end();
}

Query::Target* Query::find(std::size_t index) {
  const auto found = open_.find(index);
  return found == open_.end() ? nullptr : &found->second;
}

}  // namespace hivekad::dht
