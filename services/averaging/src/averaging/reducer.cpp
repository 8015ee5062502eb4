#include "averaging/reducer.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <hivekad/errors.hpp>

namespace hivekad::averaging {
namespace {

/// How many parts, and how many replies, may wait for each sender. Beyond either its stream is not
/// read, so a sender that takes no replies becomes late.
constexpr std::size_t kMaxArrivals = 1;
constexpr std::size_t kMaxReplies = 4;

/// Scales the weights so that their sum, which it returns, is in (1/2, 1]. The weighted sum of the
/// elements then cannot overflow. The factor is a power of two, so it rounds nothing.
double normalize(std::vector<Term>& terms) {
  double total = 0;
  for (const Term& term : terms) total += term.weight;
  if (total == 0) return 0;
  int exponent = 0;
  if (std::frexp(total, &exponent) == 0.5) --exponent;
  for (Term& term : terms) term.weight = std::ldexp(term.weight, -exponent);
  return std::ldexp(total, -exponent);
}

}  // namespace

std::size_t Inlet::max_input_bytes() const {
  if (is_over() || has_input_ended_) return 0;
  if (received_ == parts_.size()) return max_message_bytes(0);
  const bool is_backed_up = !holds_replies_ && replies_.size() >= kMaxReplies;
  if (is_backed_up || arrivals_.size() >= kMaxArrivals) return 0;
  return max_message_bytes(parts_[received_].size);
}

void Inlet::receive(SharedBytes message, Instant /*now*/) {
  if (is_over()) return;
  if (received_ == parts_.size()) return fail("it sent more parts than there are");
  auto part = parse_part(*message, parts_[received_].size);
  if (!part) return fail(part.error().message);
  if (received_ == 0 &&
      (part->code != Code::first_part || part->group_id != workspace_.plan().group_id)) {
    return fail("its first part is not for this round");
  }
  arrivals_.push_back({std::move(*part), std::move(message)});
  ++received_;
}

void Inlet::end_input() {
  if (received_ < parts_.size()) fail("it ended its parts early");
  has_input_ended_ = true;
}

std::optional<Outgoing> Inlet::take_output() {
  const bool is_holding = holds_replies_ && received_ < parts_.size();
  if (is_over() || is_holding || replies_.empty()) return std::nullopt;
  Outgoing reply = std::move(replies_.front());
  replies_.pop_front();
  return reply;
}

std::optional<Inlet::Arrival> Inlet::take_arrival() {
  if (arrivals_.empty()) return std::nullopt;
  Arrival arrival = std::move(arrivals_.front());
  arrivals_.pop_front();
  return arrival;
}

Reducer::Reducer(Workspace& workspace, std::vector<Part> parts, Instant now)
    : workspace_(workspace), parts_(std::move(parts)), waiting_since_(now) {
  const AllReducePlan& plan = workspace.plan();
  for (std::size_t peer = 0; peer < plan.peers.size(); ++peer) {
    if (peer == plan.self || !plan.peers[peer].sends) continue;
    inlets_.try_emplace(peer, workspace, parts_, plan.peers[peer].share == 0);
  }
}

Instant Reducer::deadline() const {
  if (is_done()) return Instant::max();
  return deadline_after(waiting_since_, workspace_.plan().sender_timeout);
}

void Reducer::expire(Instant now) {
  if (now < deadline()) return;
  for (auto& [peer, inlet] : inlets_) {
    if (!inlet.is_awaited()) continue;
    inlet.fail(
        fmt::format("no part came for {:g} s", to_seconds(workspace_.plan().sender_timeout)));
  }
}

bool Reducer::step(Instant now) {
  if (is_done()) return false;
  for (const auto& [peer, inlet] : inlets_) {
    if (workspace_.is_exact() ? inlet.received() == reduced_ : inlet.is_awaited()) return false;
  }
  const Part& part = parts_[reduced_++];
  const Sum sum = gather(part);
  workspace_.is_exact() ? reply_with_mean(part, sum) : reply_with_differences(part, sum);
  waiting_since_ = now;
  return true;
}

Reducer::Sum Reducer::gather(const Part& part) {
  const AllReducePlan& plan = workspace_.plan();
  Sum sum;
  if (plan.peers[plan.self].sends) {
    sum.contributions.push_back({nullptr, Compression::none, nullptr});
    sum.terms.push_back({workspace_.input(part), plan.weight});
  }
  for (auto& [peer, inlet] : inlets_) {
    auto arrival = inlet.take_arrival();
    if (!arrival) continue;
    OwnedFloats theirs = workspace_.decode(arrival->message, std::move(arrival->bytes));
    sum.contributions.push_back({&inlet, arrival->message.compression, std::move(theirs.owner)});
    sum.terms.push_back({theirs.floats, arrival->message.weight});
  }
  sum.weight = normalize(sum.terms);
  return sum;
}

void Reducer::reply_with_differences(const Part& part, const Sum& sum) {
  const MutableFloats ours = workspace_.input(part);
  const DType dtype = ours.dtype == DType::float64 ? DType::float64 : DType::float32;
  const SharedBytes bytes = workspace_.buffer(part.size * element_size(dtype));
  const MutableFloats mean{dtype, *bytes};
  // With no weight there is no mean. hivemind answers NaN, and we answer that nothing changes.
  const double change = sum.weight == 0 ? 0 : 1;
  if (change != 0) tensor::combine(mean, sum.terms, sum.weight);

  for (std::size_t i = 0; i < sum.terms.size(); ++i) {
    const auto& [inlet, compression, owner] = sum.contributions[i];
    if (inlet == nullptr) {
      const double alpha = change * workspace_.plan().alpha;
      tensor::combine(ours, std::array<Term, 2>{{{ours, 1 - alpha}, {mean, alpha}}});
    } else if (!inlet->is_over()) {
      PartMessage reply = message_for(part, Code::reply, dtype, compression);
      const std::array<Term, 2> difference{{{mean, change}, {sum.terms[i].values, -change}}};
      SharedBytes data = workspace_.encode(reply, dtype, difference);
      inlet->reply({write_head(reply), reply.data, std::move(data)});
    }
  }
}

void Reducer::reply_with_mean(const Part& part, const Sum& sum) {
  const MutableFloats mean = workspace_.mean(part);
  const Compression compression = workspace_.plan().inputs[part.tensor].compression;
  PartMessage reply = message_for(part, Code::reply, mean.dtype, compression);
  SharedBytes data;
  if (compression == Compression::none) {
    tensor::combine(mean, sum.terms, sum.weight);
    reply.data = Floats(mean).bytes;
  } else {
    data = workspace_.encode(reply, mean.dtype, sum.terms, sum.weight);
    // Our own copy must lose what the others' copies lose.
    tensor::convert(mean, workspace_.decode(reply, data).floats);
  }
  const std::string head = write_head(reply);
  for (auto& [peer, inlet] : inlets_) inlet.reply({head, reply.data, data});
}

}  // namespace hivekad::averaging
