#include "node/links/seed_dialler.hpp"

#include <functional>
#include <utility>

namespace hivekad::node {

SeedDialler::SeedDialler(net::Loop& loop, net::Host& host, Network& network, std::size_t seeds,
                         Duration retry)
    : host_(host), network_(network), seeds_(seeds), retry_(retry), next_try_(loop) {
  if (seeds_ == 0) return;
  dial();
  schedule_retry();
}

void SeedDialler::join(Callback<Result<>> done) {
  if (seeds_ == 0 || (has_joined_ && host_.connection_count() > 0)) return done({});
  waiters_.push_back(std::move(done));
  dial();
}

void SeedDialler::dial() {
  if (dialling_ > 0) return;
  dialling_ = seeds_;
  failure_.reset();
  for (std::size_t index = 0; index < seeds_; ++index) {
    network_.dial_seed(index, std::bind_front(&SeedDialler::on_dialled, this));
  }
}

void SeedDialler::on_dialled(const Result<PeerId>& seed) {
  --dialling_;
  // A list of seeds may name this node too, which is neither a way in nor a failure.
  if (const net::PeerInfo* peer = seed ? host_.peer(*seed) : nullptr) {
    has_joined_ = true;
    network_.note_whereabouts(*peer);
    return conclude({});
  }
  if (!seed) {
    const auto& [code, why] = seed.error();
    if (!failure_)
      failure_ = Error{ErrorCode::unreachable, "cannot join the swarm: " + why};
    else
      failure_->message += "; " + why;
    if (code == ErrorCode::local_failure) failure_->code = code;
  }
  if (dialling_ == 0) conclude(failure_ ? Result<>(*failure_) : Result<>());
}

void SeedDialler::conclude(const Result<>& outcome) {
  for (const auto& done : std::exchange(waiters_, {})) done(outcome);
}

void SeedDialler::schedule_retry() {
  next_try_.start(retry_, [this] {
    schedule_retry();
    if (!has_joined_ || host_.connection_count() == 0) dial();
  });
}

}  // namespace hivekad::node
