// Raw streams, and messages of many frames.

#include <future>
#include <mutex>
#include <optional>
#include <string>

#include <sys/types.h>

#include "node/swarm.hpp"
#include "support/handlers.hpp"

namespace {

thread_local int sends = 0;

}  // namespace

// The linker routes this program's calls of send() through here, to be counted.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" ssize_t __real_send(int socket, const void* data, size_t size, int flags);
extern "C" ssize_t __wrap_send(int socket, const void* data, size_t size, int flags) {
  ++sends;
  return __real_send(socket, data, size, flags);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace hivekad::test {
namespace {

/// The two ends of one stream, `near` on the first node and `far` on the second.
class Streams : public testing::Test {
 protected:
  Streams() {
    add_test_handlers(server);
    const auto hand_over = [this](const Caller& /*caller*/, Stream& stream) {
      accepted.set_value(std::move(stream));
    };
    server.add_stream_handler("stream", hand_over).value();
    near = client.open_stream(nodes[1].peer_id(), "stream").value();
    far = accepted.get_future().get();
  }

  std::promise<Stream> accepted;
  std::vector<Node> nodes = swarm_of(2);
  Endpoint client{nodes[0]};
  Endpoint server{nodes[1]};
  std::optional<Stream> near;
  std::optional<Stream> far;
};

std::string patterned(std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t i = 0; i < size; i += 997) bytes[i] = static_cast<char>(i);
  return bytes;
}

TEST_F(Streams, CarryBytesMessagesAndValuesInTurn) {
  near->write("raw").value();
  near->send_bytes("").value();
  near->send(Tuple{1, "x"}).value();
  EXPECT_EQ(far->read(2).value(), "ra");
  EXPECT_EQ(far->read(1).value(), "w");
  EXPECT_EQ(far->receive_bytes().value(), "");
  EXPECT_EQ(far->receive().value(), Value(Tuple{1, "x"}));
  EXPECT_EQ(far->peer(), nodes[0].peer_id());
}

TEST_F(Streams, FramesKeepTheirCountOrderAndTags) {
  const std::vector<std::vector<FrameView>> messages = {
      {}, {{""}, {"", 0}}, {{""}, {"a", 3}, {"", 1}, {"bc"}, {""}}};
  for (const auto& sent : messages) near->send_frames(sent).value();
  for (const auto& sent : messages) {
    const auto frames = far->receive_frames().value();
    ASSERT_EQ(frames.size(), sent.size());
    for (std::size_t i = 0; i < sent.size(); ++i) {
      EXPECT_EQ(frames[i].bytes(), sent[i].bytes);
      EXPECT_EQ(frames[i].device, sent[i].device);
    }
  }
}

TEST_F(Streams, AMessageUnder128KiBIsOneWrite) {
  const std::string part(1270, 'x');
  sends = 0;
  near->send_frames(std::vector<FrameView>(100, {part})).value();
  EXPECT_EQ(sends, 1);
  EXPECT_EQ(far->receive_frames()->size(), 100);
}

TEST_F(Streams, ADevicesFramesLandInTheBuffersOfItsAllocator) {
  const std::string large = patterned(5 << 20);
  std::string host(large.size(), '?');
  std::string device(large.size() + 100, '?');
  auto sent =
      std::async(std::launch::async, [&] { return near->send_frames({{large, 1}, {large}}); });
  const auto frames =
      far->receive_frames({.host = [&](std::size_t) { return Buffer{host}; },
                           .devices = {{1, [&](std::size_t) { return Buffer{device}; }}}})
          .value();
  EXPECT_TRUE(succeeds(sent.get()));
  EXPECT_EQ(frames.at(0).bytes().data(), device.data());
  EXPECT_EQ(frames.at(1).bytes().data(), host.data());
  EXPECT_TRUE(frames[0].bytes() == large && host == large);

  near->send_frames({{"abc"}}).value();
  EXPECT_TRUE(fails(far->receive_frames({.host = [](std::size_t) { return Buffer(); }}),
                    ErrorCode::local_failure, "0 bytes for a frame of 3"));
}

TEST_F(Streams, ALargeFramesMemoryIsUsedAgainOnlyOnceItIsDropped) {
  constexpr std::size_t kSize = 5 << 20;
  const auto carry = [&](const std::string& bytes) {
    auto sent = std::async(std::launch::async, [&] { return near->send_frames({{bytes}}); });
    Frame frame = far->receive_frames().value().at(0);
    EXPECT_TRUE(succeeds(sent.get()));
    EXPECT_TRUE(frame.bytes() == bytes);
    return frame;
  };
  const Frame first = carry(std::string(kSize, 'a'));
  const void* dropped = carry(std::string(kSize, 'b')).buffer.owner.get();
  const Frame third = carry(std::string(kSize, 'c'));
  EXPECT_EQ(third.buffer.owner.get(), dropped);
  carry(std::string(kSize, 'd'));
  carry(std::string(2 * kSize, 'e'));
  far.reset();
  EXPECT_TRUE(first.bytes() == std::string(kSize, 'a'));
  EXPECT_TRUE(third.bytes() == std::string(kSize, 'c'));
}

TEST_F(Streams, ClosingEndsPendingReadsOnBothSides) {
  auto here = std::async(std::launch::async, [&] { return near->receive_frames({.timeout = 1h}); });
  auto there = std::async(std::launch::async, [&] { return far->receive({.timeout = 1h}); });
  near->close();
  EXPECT_TRUE(fails(here.get(), ErrorCode::closed));
  EXPECT_TRUE(fails(there.get(), ErrorCode::closed));
  EXPECT_TRUE(fails(far->send(1), ErrorCode::closed));
}

TEST_F(Streams, ABrokenLinkIsNoOrderlyClose) {
  nodes[0].stop();
  EXPECT_TRUE(fails(far->receive_frames(), ErrorCode::unreachable));
}

TEST_F(Streams, NorIsAnEndInTheMiddleOfAMessage) {
  near->write(std::string("\0\0\0\0\0\0\0\5", 8)).value();
  near->close();
  EXPECT_TRUE(fails(far->receive_bytes(), ErrorCode::unreachable, "middle of a message"));
}

TEST_F(Streams, WhatWasSentBeforeAPeerLeftIsStillRead) {
  const std::string part = patterned(100'000);
  for (int i = 0; i < 4; ++i) near->send_bytes(part).value();
  near->close();
  nodes[0].stop();
  ASSERT_TRUE(eventually([&] { return server.wait_for_peers(0)->empty(); }));
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(far->receive_bytes().value() == part);
  EXPECT_TRUE(fails(far->receive_bytes(), ErrorCode::closed));
}

TEST_F(Streams, AReadThatTimesOutLosesNothing) {
  // One frame of two bytes, cut inside its head and inside its body.
  const std::string message("\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\2\0\0\0\0\0ab", 23);
  std::size_t sent = 0;
  for (const std::size_t cut : {0, 11, 22}) {
    near->write(message.substr(sent, cut - sent)).value();
    sent = cut;
    EXPECT_TRUE(fails(far->receive_frames({.timeout = 20ms}), ErrorCode::timed_out));
  }
  EXPECT_TRUE(fails(far->receive(), ErrorCode::invalid_argument, "another kind"));
  near->write(message.substr(sent)).value();
  EXPECT_EQ(far->receive_frames()->at(0).bytes(), "ab");
}

TEST_F(Streams, AHeaderOverTheLimitIsRefusedBeforeAnythingIsAllocated) {
  near->send_frames({{"123456"}, {"78901"}}).value();
  bool allocated = false;
  const auto allocate = [&](std::size_t) {
    allocated = true;
    return Buffer();
  };
  EXPECT_TRUE(fails(far->receive_frames({.host = allocate, .max_bytes = 10}), ErrorCode::refused,
                    "11 bytes is over the limit of 10"));
  EXPECT_FALSE(allocated);
  EXPECT_TRUE(fails(near->receive(), ErrorCode::unreachable, "reset"));
}

TEST_F(Streams, ASendThatNobodyReadsTimesOut) {
  EXPECT_TRUE(
      fails(near->write(std::string(32 << 20, 'x'), {.timeout = 50ms}), ErrorCode::timed_out));
}

TEST_F(Streams, SmallCallsGetThroughWhileAGibibyteIsUnderWay) {
  // The frames share one buffer on either side, which spares the test the memory.
  const std::string part = patterned(16 << 20);
  std::string place(part.size(), '\0');
  std::promise<void> begun;
  std::once_flag once;
  const auto allocate = [&](std::size_t) {
    std::call_once(once, [&] { begun.set_value(); });
    return Buffer{place};
  };
  auto sent = std::async(std::launch::async, [&] {
    return near->send_frames(std::vector<FrameView>(64, {part}), {.timeout = 1h});
  });
  auto received = std::async(
      std::launch::async, [&] { return far->receive_frames({.host = allocate, .timeout = 1h}); });

  begun.get_future().wait();
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(client.call(nodes[1].peer_id(), "square", 3, {.timeout = 1h}).value(), Value(9));
  }
  EXPECT_EQ(received.wait_for(0s), std::future_status::timeout) << "the calls came first";
  EXPECT_TRUE(succeeds(sent.get()));
  EXPECT_EQ(received.get()->size(), 64);
  EXPECT_TRUE(place == part);
}

}  // namespace
}  // namespace hivekad::test
