// The all-reduce under hivemind's averager.

#include <hivekad/hivemind_round.hpp>

#include "tensors.hpp"
#include "values.hpp"

namespace hivekad::python {
namespace {

using Role = HivemindRound::Role;

Role to_role(Arg is_reducer) {
  return to_flag(is_reducer) ? Role::reducer : Role::sender;
}

HivemindRound create_round(Arg inputs, Arg peers, Arg options) {
  const auto read = [&](auto convert, const char* name) { return convert(options[name], name); };
  AllReducePlan plan{.self = read(to_count, "self"),
                     .group_id = read(to_bytes, "group_id"),
                     .weight = read(to_real, "weight"),
                     .alpha = read(to_real, "alpha"),
                     .widen_bfloat16 = to_flag(options["widen_bfloat16"]),
                     .sender_timeout = to_timeout(options["sender_timeout"]),
                     .reducer_timeout = to_timeout(options["reducer_timeout"])};
  for (const Arg input : inputs) {
    plan.inputs.push_back({to_tensor_in_place(input[0], plan.inputs.size()),
                           static_cast<Compression>(to_count(input[1], "compression")),
                           to_count(input[2], "a part's size")});
  }
  for (const Arg peer : peers)
    plan.peers.push_back({to_real(peer[0], "a share"), to_flag(peer[1])});
  return HivemindRound::create(std::move(plan)).value();
}

}  // namespace

void bind_averaging(nb::module_& module) {
  add(module, "create_hivemind_round", create_round);
  nb::class_<HivemindRound> type(module, "HivemindRound");
  add(type, "reducers", [](const HivemindRound& self) {
    return list_of(self.reducers(), [](std::size_t peer) { return nb::int_(peer); });
  });
  add(type, "add_stream",
      [](HivemindRound& self, Arg is_reducer, Arg peer, Arg socket, Arg received) {
        Descriptor owned(static_cast<int>(to_integer(socket, "socket")));
        self.add_stream(to_role(is_reducer), to_count(peer, "peer"), std::move(owned),
                        to_bytes(received, "received"));
      });
  add(type, "fail_stream", [](HivemindRound& self, Arg is_reducer, Arg peer, Arg reason) {
    self.fail_stream(to_role(is_reducer), to_count(peer, "peer"), to_text(reason, "reason"));
  });
  add(type, "run", [](HivemindRound& self) {
    return texts_of(without_gil([&] { return self.run(); }).value());
  });
  add(type, "owes_replies",
      [](const HivemindRound& self) { return without_gil([&] { return self.owes_replies(); }); });
  add(type, "deliver_replies",
      [](HivemindRound& self) { without_gil([&] { self.deliver_replies(); }); });
  add(type, "cancel", [](HivemindRound& self) { without_gil([&] { self.cancel(); }); });
}

}  // namespace hivekad::python
