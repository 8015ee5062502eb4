#include "core/varint.hpp"
#include "net/hosts.hpp"
#include "support/survivable_bugs.hpp"

namespace hivekad::net {
namespace {

using test::fails;
using test::succeeds;

constexpr std::size_t kWindow = 256 * 1024;

class StreamTest : public test::Hosts {
 protected:
  void start(const Limits& limits = {}) {
    a = &add({.limits = limits});
    b = &add({.limits = limits});
    join(*a, *b);
  }
  /// The far end of the newest "hold" stream, once there are that many.
  Stream& far_end(std::size_t count = 1) {
    until([&] { return b->held.size() == count; });
    return b->held.back();
  }

  Node* a = nullptr;
  Node* b = nullptr;
};

TEST_F(StreamTest, EchoesMegabytesBothWaysAtOnce) {
  start();
  const std::string data = test::random_bytes(3 << 20);
  Call& back = open(*b, *a, "echo", data);
  EXPECT_TRUE(echoed(*a, *b, data) == data);
  until([&] { return back.data.size() == data.size(); });
  EXPECT_TRUE(back.data == data);
}

TEST_F(StreamTest, APausedReaderStopsTheWriterAndNoOtherStream) {
  start({.max_queued_bytes = 4 * kWindow});
  const std::string data = test::random_bytes(3 * kWindow);
  Call& call = open(*a, *b, "hold", data);
  Stream& reader = far_end();
  test::Transcript heard;
  loop.run([&] {
    reader.pause();
    reader.listen(heard.events());
  });
  until([&] { return call.stream.queued_bytes() <= 2 * kWindow + 100; });
  EXPECT_EQ(echoed(*a, *b, "past"), "past");
  loop.run([&] {
    EXPECT_GE(call.stream.queued_bytes(), 2 * kWindow);
    EXPECT_EQ(heard.data, "");
    EXPECT_FALSE(call.drained);
    EXPECT_TRUE(fails(call.stream.write(data), ErrorCode::refused, "max_queued_bytes, 1048576"));
    call.stream.close();
    reader.resume();
  });
  EXPECT_TRUE(succeeds(finished(heard)));
  EXPECT_TRUE(heard.data == data);
  loop.run([&] {
    EXPECT_TRUE(call.drained);
    reader.write("half open").value();
    reader.close();
  });
  EXPECT_TRUE(succeeds(finished(call)));
  EXPECT_EQ(call.data, "half open");
}

TEST_F(StreamTest, AClosedStreamIsSentInFullAfterItsHandleIsGone) {
  a = &add();
  b = &add();
  const std::string data = test::random_bytes(3 * kWindow);
  loop.run([&] {
    a->host->address_book().set_dialled(b->id, b->address);
    Stream stream = a->host->open(b->id, "hold");
    stream.write(data).value();
    stream.close();
  });
  test::Transcript heard;
  Stream& reader = far_end();
  loop.run([&] { reader.listen(heard.events()); });
  EXPECT_TRUE(succeeds(finished(heard)));
  EXPECT_TRUE(heard.data == data);
  loop.run([&] { reader.reset(); });
}

TEST_F(StreamTest, DroppingAnOpenStreamResetsIt) {
  start();
  Call& call = open(*a, *b, "hold");
  Stream& reader = far_end();
  loop.run([&] { reader = {}; });
  EXPECT_TRUE(fails(finished(call), ErrorCode::unreachable, "reset"));
}

TEST_F(StreamTest, FollowsHandlersAsTheyComeAndGo) {
  start();
  EXPECT_TRUE(fails(finished(open(*a, *b, "late", "x")), ErrorCode::unsupported, "'late'"));
  loop.run([&] {
    b->host->remove_handler("echo");
    b->host->add_handler("late", test::echo).value();
    EXPECT_TRUE(fails(b->host->add_handler("late", test::echo), ErrorCode::invalid_argument));
  });
  EXPECT_TRUE(fails(finished(open(*a, *b, "echo", "junk")), ErrorCode::unsupported));
  Call& call = open(*a, *b, "late", "x");
  until([&] { return call.data == "x"; });
  loop.run([&] {
    EXPECT_TRUE(a->host->peer(b->id)->supports("late"));
    EXPECT_FALSE(a->host->peer(b->id)->supports("echo"));
  });
}

TEST_F(StreamTest, DeliversWholeMessagesAndRefusesBadOnes) {
  start();
  const std::vector<std::string> sent{"one", "", test::random_bytes(2 * kWindow), "four"};
  std::string good;
  for (const std::string& message : sent) append_prefixed(good, message);
  std::size_t count = 0;
  for (const auto& [tail, why] :
       std::map<std::string, std::string>{{"\5ab", "in the middle of a message"},
                                          {std::string(Varint(1 << 30).bytes()),
                                           "1073741824 bytes is over the limit of 524288"}}) {
    Call& call = open(*a, *b, "hold", good + tail);
    Stream& reader = far_end(++count);
    std::vector<std::string> messages;
    test::Transcript heard;
    StreamEvents events = heard.events();
    events.max_message_bytes = 2 * kWindow;
    events.on_message = [&](std::string_view message) { messages.emplace_back(message); };
    loop.run([&] {
      call.stream.close();
      reader.listen(events);
    });
    EXPECT_TRUE(fails(finished(heard), ErrorCode::malformed, why));
    EXPECT_TRUE(messages == sent);
  }
  EXPECT_EQ(echoed(*a, *b, "fine"), "fine");
}

TEST_F(StreamTest, ACallbackMayDestroyItsStreamOrThrow) {
  const test::SurvivableBugs survivable;
  start();
  Stream stream;
  int calls = 0;
  loop.run([&] {
    stream = a->host->open(b->id, "echo", {.on_message = [&](std::string_view) {
                             stream = {};
                             ++calls;
                           }});
    stream.write_message("first").value();
    stream.write_message("second").value();
    b->host->add_handler("throw", [](Stream) { throw std::runtime_error("boom"); }).value();
  });
  EXPECT_TRUE(fails(finished(open(*a, *b, "throw")), ErrorCode::unreachable, "reset"));

  test::Transcript heard;
  StreamEvents events = heard.events();
  events.on_data = [](std::string_view) { throw std::runtime_error("boom"); };
  until([&] { return !stream; });
  loop.run([&] {
    stream = a->host->open(b->id, "echo", events);
    stream.write("x").value();
  });
  EXPECT_TRUE(fails(finished(heard), ErrorCode::local_failure, "threw"));
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(echoed(*a, *b, "fine"), "fine");
}

TEST_F(StreamTest, StreamsPastTheBoundWaitTheirTurn) {
  start({.max_streams = 2});
  for (int i = 0; i < 5; ++i) EXPECT_EQ(echoed(*a, *b, "x"), "x");
  open(*a, *b, "hold");
  open(*a, *b, "hold");
  const Call& third = open(*a, *b, "echo", "x");
  const Call& fourth = open(*a, *b, "echo", "y");
  Stream& held = far_end(2);
  loop.run([&] {
    EXPECT_EQ(third.data, "");
    held.reset();
  });
  until([&] { return third.data == "x"; });
  loop.run([&] { b->host->close(); });
  EXPECT_TRUE(fails(finished(fourth), ErrorCode::unreachable, "goodbye"));
}

TEST_F(StreamTest, BoundsUnreadBytes) {
  start({.max_unread_bytes = 1000});
  EXPECT_TRUE(
      fails(finished(open(*a, *b, "hold", std::string(1001, 'x'))), ErrorCode::unreachable));
  test::Transcript heard;
  Stream& reader = far_end();
  loop.run([&] { reader.listen(heard.events()); });
  EXPECT_TRUE(fails(finished(heard), ErrorCode::refused, "max_unread_bytes, 1000"));
}

}  // namespace
}  // namespace hivekad::net
