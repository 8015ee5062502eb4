#include "coordination/barrier/shortcut.hpp"

#include <utility>

namespace hivekad::coordination {
namespace {

using namespace std::chrono_literals;

/// An endpoint keeps no more calls of one peer waiting, and all ranks may share a node.
constexpr std::int64_t kMostRanksToGather = 2048;
constexpr Duration kTestTimeout = 4s;
constexpr Duration kFirstTestPause = 1s;
constexpr Duration kLongestTestPause = 5min;

/// A gathered round takes one round trip more than a round through the DHT, and saves about this.
Duration longest_round_trip(std::int64_t size) {
  return 2ms + size * 500us;
}

}  // namespace

std::optional<GathererAddress> Shortcut::serve() {
  if (options_.rank != 0 || options_.size > kMostRanksToGather) return std::nullopt;
  if (!gatherer_) {
    const auto gatherer = std::make_shared<Gatherer>(transport_, options_);
    const auto answer = [weak = std::weak_ptr(gatherer)](const Caller& caller,
                                                         const Value& request) {
      if (const auto alive = weak.lock()) return alive->answer(caller, request);
      return Task<Result<Value>>::from_callback([](const auto& reply) { reply(Value()); });
    };
    gatherer_id_ = static_cast<std::int64_t>(transport_.random() >> 1);
    if (!transport_.serve(GathererAddress{gatherer_id_}.handler(), answer)) return std::nullopt;
    gatherer_ = gatherer;
  }
  GathererAddress address{gatherer_id_, transport_.addresses()};
  return address.addresses.empty() ? std::nullopt : std::optional(std::move(address));
}

void Shortcut::adopt(Company company) {
  if (!company.gatherer || !company_.gatherer || company.gatherer->id != company_.gatherer->id) {
    link_ = std::make_shared<Link>();
  }
  company_ = std::move(company);
}

Task<Result<std::optional<std::vector<Value>>>> Shortcut::offer(Offer offer, WaitOptions wait) {
  auto offering =
      gatherer_ ? gatherer_->gather(std::move(offer), company_.occupants, wait) : call(offer, wait);
  const Result<Value> reply = co_await offering;
  if (!reply) co_return reply.error();
  co_return decode_values(*reply, options_.size);
}

void Shortcut::decline(std::uint64_t round) {
  if (gatherer_) return gatherer_->dismiss(round);
  const Instant began = transport_.now();
  const bool is_test_due = !link_->is_near && !link_->is_being_tested && began >= link_->next_test;
  if (!company_.gatherer || !(is_agreed() || is_test_due)) return;
  link_->is_being_tested = true;
  const auto note = [this, weak = std::weak_ptr(link_), began](const Result<Value>& reply) {
    const auto link = weak.lock();
    if (!link) return;
    const Instant now = transport_.now();
    link->is_being_tested = false;
    // One quick answer is enough, since the slow ones may have waited for a dial or a busy machine.
    link->is_near = reply && (link->is_near || now - began <= longest_round_trip(options_.size));
    link->failures = reply ? 0 : link->failures + 1;
    if (reply) return;
    link->next_test =
        now + back_off(link->failures, kFirstTestPause, kLongestTestPause, transport_.random());
  };
  service::when_done(call({round}, {kTestTimeout}), note);
}

Task<Result<Value>> Shortcut::call(const Offer& offer, const WaitOptions& wait) {
  const GathererAddress& gatherer = company_.gatherer.value();
  return transport_.call({company_.first_peer, gatherer.addresses}, gatherer.handler(),
                         offer.encode(), {wait.timeout, wait.stop});
}

}  // namespace hivekad::coordination
