// Unary calls in both directions, on persistent connections.

#include <atomic>
#include <future>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "hivemind/client.hpp"

namespace hivekad::test {
namespace {

using testing::HasSubstr;

std::string id_field(int number) {
  return bytes_field(1, fmt::format("call-{:011}", number));
}

std::string call(int id, const PeerId& peer, std::string_view name, std::string_view payload) {
  return id_field(id) + bytes_field(3, bytes_field(1, peer.bytes()) + bytes_field(2, name) +
                                           bytes_field(3, payload));
}

std::string add_handler(std::string_view name, bool is_balanced = false) {
  return id_field(0) + bytes_field(2, bytes_field(1, name) + number_field(2, is_balanced ? 1 : 0));
}

/// `field` is 1 for a payload, and 2 for an error.
std::string answer(std::string_view incoming, std::uint32_t field, std::string_view content) {
  return bytes_field(1, Fields(incoming).bytes(1)) + bytes_field(4, bytes_field(field, content));
}

std::string daemon_error(std::string_view message) {
  return std::string(Fields(message).message(4).bytes(1));
}

class ControlCalls : public Controlled {
 protected:
  ControlCalls() {
    const auto echo = [](const Caller&, std::string_view bytes) {
      if (bytes == "boom") throw std::runtime_error("ValueError('boom')");
      return std::string(bytes);
    };
    remote_.add_unary_handler("echo", echo).value();
    const auto wait = [this](const Caller& caller, std::string_view) {
      ++waiting_;
      eventually([&] { return caller.stop.stop_requested(); });
      --waiting_;
      return std::string();
    };
    remote_.add_unary_handler("wait", wait).value();
    EXPECT_EQ(client_.ask(add_handler("name")), id_field(0));
  }
  ~ControlCalls() override { remote_.close(); }

  std::future<Result<std::string>> call_client(std::string request, std::stop_token stop = {}) {
    const auto promise = std::make_shared<std::promise<Result<std::string>>>();
    remote_.async_call_unary(
        node_.peer_id(), "name", std::move(request), {kPatience, std::move(stop)},
        [promise](Result<std::string> reply) { promise->set_value(std::move(reply)); });
    return promise->get_future();
  }

  void start_waiting_call() {
    client_.send(call(1, peer_.peer_id(), "wait", ""));
    ASSERT_TRUE(eventually([&] { return waiting_ == 1; }));
  }

  std::atomic<int> waiting_ = 0;
  Client client_ = open_session();
};

TEST_F(ControlCalls, CallsGetPayloadsAndHandlersErrors) {
  const auto outcome = [](std::uint32_t field, std::string_view content) {
    return id_field(1) + bytes_field(2, bytes_field(field, content));
  };
  for (const std::string& payload : {std::string(), std::string(3 << 20, 'x')}) {
    EXPECT_TRUE(client_.ask(call(1, peer_.peer_id(), "echo", payload)) == outcome(1, payload));
  }
  EXPECT_EQ(client_.ask(call(1, peer_.peer_id(), "echo", "boom")),
            outcome(2, "ValueError('boom')"));
}

TEST_F(ControlCalls, FailuresHaveTheDaemonsTexts) {
  const auto error_of = [&](std::string_view message) {
    return daemon_error(client_.ask(message));
  };
  EXPECT_EQ(error_of(call(1, peer_.peer_id(), "none", "")), "protocol not supported");
  EXPECT_EQ(error_of(call(1, node_.peer_id(), "name", "")),
            "failed to dial: dial to self attempted");
  EXPECT_EQ(error_of(call(1, Node::start()->peer_id(), "echo", "")), "routing: not found");
  EXPECT_EQ(error_of(add_handler("name")), "handler for protocol name already set");
}

TEST_F(ControlCalls, AnswersComeInAnyOrderAndACancelReachesThePeer) {
  start_waiting_call();
  EXPECT_TRUE(client_.ask(call(2, peer_.peer_id(), "echo", "")).starts_with(id_field(2)));
  EXPECT_THAT(daemon_error(client_.ask(call(1, peer_.peer_id(), "echo", ""))),
              HasSubstr("under way"));
  const std::string cancel = id_field(1) + bytes_field(5, "");
  EXPECT_EQ(client_.ask(cancel), cancel);
  EXPECT_TRUE(eventually([&] { return waiting_ == 0; }));
}

TEST_F(ControlCalls, AHandlerAnswersFailsOrIsCancelled) {
  auto replied = call_client("question");
  const std::string incoming = client_.receive();
  const Fields passed = Fields(incoming).message(3);
  EXPECT_EQ(passed.bytes(1), peer_.peer_id().bytes());
  EXPECT_EQ(passed.bytes(2), "name");
  EXPECT_EQ(passed.bytes(3), "question");
  client_.send(answer(incoming, 1, "answer"));
  EXPECT_EQ(replied.get().value(), "answer");

  auto failed = call_client("");
  client_.send(answer(client_.receive(), 2, "KeyError('x')"));
  EXPECT_EQ(failed.get().error().message, "KeyError('x')");

  std::stop_source stop;
  auto cancelled = call_client("", stop.get_token());
  const std::string abandoned = client_.receive();
  stop.request_stop();
  EXPECT_TRUE(fails(cancelled.get(), ErrorCode::cancelled));
  EXPECT_EQ(client_.receive(), bytes_field(1, Fields(abandoned).bytes(1)) + bytes_field(5, ""));
}

TEST_F(ControlCalls, AClientThatDiesFailsItsCallersAndCancelsItsCalls) {
  start_waiting_call();
  auto reply = call_client("");
  client_.receive();
  client_.close();
  EXPECT_TRUE(fails(reply.get(), ErrorCode::handler_failed, "the handler's process has gone"));
  EXPECT_TRUE(eventually([&] { return waiting_ == 0; }));
  EXPECT_TRUE(fails(call_client("").get(), ErrorCode::unsupported));
}

TEST_F(ControlCalls, ClosingTheServerFailsTheClientsCalls) {
  start_waiting_call();
  server_.close();
  EXPECT_EQ(daemon_error(client_.receive()), "the control socket has closed");
}

TEST_F(ControlCalls, BalancedHandlersTakeTurnsUntilOneIsRemoved) {
  Client second = open_session();
  ASSERT_EQ(second.ask(add_handler("name", true)), id_field(0));
  const auto goes_to = [&](const Client& client) {
    auto reply = call_client("");
    client.send(answer(client.receive(), 1, ""));
    return succeeds(reply.get());
  };
  for (const Client* next : {&client_, &second, &client_}) EXPECT_TRUE(goes_to(*next));
  EXPECT_EQ(second.ask(id_field(0) + bytes_field(6, bytes_field(1, "name"))), id_field(0));
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(goes_to(client_));
}

TEST_F(ControlCalls, AnOversizedMessageFailsOnlyItsOwnCall) {
  const std::string huge(4 << 20, 'x');
  EXPECT_THAT(daemon_error(client_.ask(call(1, peer_.peer_id(), "echo", huge))),
              HasSubstr("over the limit of 4194304"));
  auto reply = call_client("");
  client_.send(answer(client_.receive(), 1, huge));
  EXPECT_TRUE(fails(reply.get(), ErrorCode::refused, "over the limit of 4194304"));
  EXPECT_EQ(daemon_error(client_.ask(id_field(1))), "the message is of no known kind");
}

TEST_F(ControlCalls, AMessageWithNoCallIdEndsTheSession) {
  client_.send(bytes_field(1, "short") + bytes_field(5, ""));
  EXPECT_TRUE(client_.has_ended());
}

TEST_F(ControlCalls, PeersCannotFillTheMemoryOfAClientThatDoesNotRead) {
  // A call that is cancelled leaves the node's own quotas, though its request is still queued.
  const std::string request(3 << 20, 'x');
  std::size_t sent = 0;
  for (bool is_refused = false; !is_refused; sent += request.size()) {
    ASSERT_LT(sent, 200 << 20);
    std::stop_source stop;
    auto reply = call_client(request, stop.get_token());
    ASSERT_TRUE(eventually([&] { return node_.metrics().bytes_received > sent + request.size(); }));
    if (reply.wait_for(20ms) == std::future_status::timeout) stop.request_stop();
    is_refused = fails(reply.get(), ErrorCode::handler_failed, "is not taking calls");
  }
  EXPECT_GT(sent, 64 << 20);
}

}  // namespace
}  // namespace hivekad::test
