#include "averaging/sender.hpp"

#include <array>

#include <hivekad/errors.hpp>

namespace hivekad::averaging {

std::size_t Sender::max_input_bytes() const {
  return is_over() ? 0 : max_message_bytes(parts_[replies_].size);
}

void Sender::receive(SharedBytes message, Instant now) {
  if (is_over()) return;
  const Part& part = parts_[replies_];
  const auto reply = parse_part(*message, part.size);
  if (!reply) return fail(reply.error().message);
  if (reply->code != Code::reply || replies_ == taken_) return fail("it replied out of turn");
  apply(part, workspace_.decode(*reply, std::move(message)).floats);
  ++replies_;
  waiting_since_ = now;
}

void Sender::apply(const Part& part, const Floats& reply) {
  if (workspace_.is_exact()) return tensor::convert(workspace_.mean(part), reply);
  const MutableFloats ours = workspace_.input(part);
  tensor::combine(ours, std::array<Term, 2>{{{ours}, {reply, workspace_.plan().alpha}}});
}

std::optional<Outgoing> Sender::take_output() {
  if (is_over() || taken_ == parts_.size()) return std::nullopt;
  const AllReducePlan& plan = workspace_.plan();
  const bool is_first = taken_ == 0;
  const Part& part = parts_[taken_++];
  const Floats ours = workspace_.input(part);
  PartMessage message = message_for(part, is_first ? Code::first_part : Code::next_part, ours.dtype,
                                    plan.inputs[part.tensor].compression);
  if (is_first) message.group_id = plan.group_id;
  message.weight = plan.weight;
  message.data = ours.bytes;
  SharedBytes owner;
  if (message.compression != Compression::none ||
      (ours.dtype == DType::bfloat16 && plan.widen_bfloat16)) {
    owner = workspace_.encode(message, DType::float32, std::array{Term{ours}});
  }
  return Outgoing{write_head(message), message.data, std::move(owner), taken_ == parts_.size()};
}

void Sender::on_sent(Instant now) {
  // A client gets no reply until it has sent everything, so till then sending counts as progress.
  const AllReducePlan& plan = workspace_.plan();
  if (plan.peers[plan.self].share == 0) waiting_since_ = now;
}

Instant Sender::deadline() const {
  if (is_over()) return Instant::max();
  return deadline_after(waiting_since_, workspace_.plan().reducer_timeout);
}

void Sender::expire(Instant now) {
  if (now < deadline()) return;
  fail(fmt::format("no reply came for {:g} s", to_seconds(workspace_.plan().reducer_timeout)));
}

}  // namespace hivekad::averaging
