// The all-reduce's messages, its streams of items, and the greetings of a group's members.

#include <array>

#include <sys/socket.h>
#include <unistd.h>

#include "averaging/round.hpp"
#include "coordination/averaging/greetings.hpp"
#include "fuzz/harness.hpp"

namespace hivekad::fuzz {
namespace {

using namespace averaging;
namespace greetings = coordination::averaging;

constexpr std::size_t kPartSize = 9;

/// Two peers with two parts each.
AllReducePlan plan_for(std::size_t self, Compression compression = Compression::none) {
  return {
      .inputs = {{Tensor::zeros({4 * kPartSize}, DType::float32).value(), compression, kPartSize}},
      .peers = {{}, {}},
      .self = self,
      .group_id = "id"};
}

void read_part(std::string_view input) {
  const auto part = parse_part(input, kPartSize);
  if (!accepted(part)) return;
  const std::string again = write_head(*part) + std::string(part->data);
  const auto copy = parse_part(again, kPartSize);
  require(copy && copy->data == part->data && copy->weight == part->weight,
          "a part survives a round trip");
}

/// The input is all that the other peer says on one of the two streams.
void read_stream(std::string_view input) {
  const Role role = take_byte(input) % 2 == 0 ? Role::sender : Role::reducer;
  HivemindRound round = HivemindRound::create(plan_for(0)).value();
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there is a socket");
  const Descriptor far(ends[1]);
  const std::string_view bytes = input.substr(0, 1 << 15);
  require(write(far.get(), bytes.data(), bytes.size()) == std::ssize(bytes), "the input fits");
  shutdown(far.get(), SHUT_WR);
  round.add_stream(role, 1, Descriptor(ends[0]), "");
  round.fail_stream(role == Role::sender ? Role::reducer : Role::sender, 1, "there is none");
  const auto lines = round.run();
  require(lines && !lines->empty(), "the round ends, and names the stream that never came");
  for (const std::string& line : *lines) {
    const Error as_error{ErrorCode::malformed, line};
    accepted(&as_error);
  }
}

void read_greeting(std::string_view input) {
  if (const auto hello = greetings::parse_hello(input)) {
    require(greetings::parse_hello(greetings::write_hello(*hello))->round == hello->round,
            "a hello survives a round trip");
  }
  const auto weight = greetings::check_answer(input, 1, plan_for(0));
  if (accepted(weight)) require(is_weight(*weight), "a weight is in range");
}

std::string item_of(const std::string& message) {
  const auto size = static_cast<std::uint16_t>(message.size());
  return std::string(7, '\0') + char(size >> 8) + char(size) + message;
}

}  // namespace

std::vector<Parser> parsers() {
  std::vector<std::string> parts;
  std::vector<std::string> streams;
  for (int compression = 0; compression <= 5; ++compression) {
    Round sender(plan_for(1, Compression{compression}), std::nullopt, {});
    std::string from_sender(1, '\0');
    std::string from_reducer(1, '\1');
    while (const auto output = sender.link(Role::reducer, 0)->take_output()) {
      parts.push_back(output->head + std::string(output->data));
      from_sender += item_of(parts.back());
      PartMessage reply = parse_part(parts.back(), kPartSize).value();
      reply.code = Code::reply;
      from_reducer += item_of(write_head(reply) + std::string(reply.data));
    }
    streams.insert(streams.end(), {from_sender + '\1' + std::string(8, '\0'), from_reducer});
  }
  return {{read_part, parts},
          {read_stream, streams},
          {read_greeting,
           {greetings::write_hello({"0123", 1, 2, 3}), greetings::write_answer(plan_for(1)),
            greetings::write_refusal({ErrorCode::unreachable, "why"})}}};
}

}  // namespace hivekad::fuzz
