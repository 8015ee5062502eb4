#include "net/host/dialler.hpp"

#include <hivekad/errors.hpp>

namespace hivekad::net {

Result<> Dialler::dial(const PeerId& peer, Waiter waiter) {
  if (peer.empty()) return fail(ErrorCode::invalid_argument, "cannot dial an empty peer id");
  const auto dial = join({peer, {}}, std::move(waiter));
  if (!dial) return dial.error();
  (*dial)->add(context_.book.addresses(peer));
  (*dial)->allow_search();
  return {};
}

Result<> Dialler::dial(const Multiaddr& address, Waiter waiter) {
  const auto peer = address.peer();
  const auto dial = join(peer ? Key{*peer, {}} : Key{{}, address}, std::move(waiter));
  if (!dial) return dial.error();
  if (const Multiaddr place = address.without_peer(); !place.empty()) {
    (*dial)->add({place});
  } else if (peer) {
    (*dial)->add(context_.book.addresses(*peer));
    (*dial)->allow_search();
  }
  return {};
}

Result<Dial*> Dialler::join(const Key& key, Waiter waiter) {
  if (context_.closed) return host_closed();
  if (key.first == context_.id) {
    return fail(ErrorCode::invalid_argument, "cannot dial {}: that is this node itself",
                context_.id.to_string());
  }
  if (!key.first.empty() && !context_.gater.allows(key.first)) return not_allowed(key.first);
  Job& job = jobs_[key];
  job.waiters.push_back(std::move(waiter));
  if (!job.dial) {
    // Peer routing makes dials of its own, which must not wait for the slot of the dial they serve.
    job.dial = std::make_unique<Dial>(
        context_, key.first, [this, &job] { free_place(job); },
        [this, key](Result<SecuredPipe> result) { finish(key, std::move(result)); });
    queued_.push_back(key);
    start_queued();
  }
  return job.dial.get();
}

void Dialler::finish(const Key& key, Result<SecuredPipe> result) {
  const std::vector<Waiter> waiters = take_waiters(key);
  if (result) return notify(waiters, adopt(std::move(*result)));
  // Out of descriptors: free one, so that the next try can work.
  if (result.error().code == ErrorCode::local_failure) connections_.evict_one();
  notify(waiters, result.error());
}

Dialler::Outcome Dialler::adopt(SecuredPipe pipe) {
  // The peer finished its side before we did ours, so it will not drop this one for our dial.
  const std::vector<Waiter> waiters = take_waiters({pipe.secured.peer, {}});
  Outcome outcome = connections_.add(std::move(pipe));
  notify(waiters, outcome);
  return outcome;
}

void Dialler::close() {
  queued_.clear();
  while (!jobs_.empty()) notify(take_waiters(Key(jobs_.begin()->first)), host_closed());
}

std::vector<Dialler::Waiter> Dialler::take_waiters(const Key& key) {
  auto job = jobs_.extract(key);
  if (!job) return {};
  free_place(job.mapped());
  return std::move(job.mapped().waiters);
}

void Dialler::notify(const std::vector<Waiter>& waiters, const Outcome& outcome) {
  for (const Waiter& waiter : waiters) context_.loop.catch_bugs([&] { waiter(outcome); });
}

void Dialler::free_place(Job& job) {
  if (std::exchange(job.counted, false)) --running_;
  start_queued();
}

void Dialler::start_queued() {
  for (; !queued_.empty() && running_ < context_.limits.max_dials; queued_.pop_front()) {
    const auto job = jobs_.find(queued_.front());
    if (job == jobs_.end() || job->second.dial->started()) continue;
    job->second.dial->start();
    job->second.counted = true;
    ++running_;
  }
}

}  // namespace hivekad::net
