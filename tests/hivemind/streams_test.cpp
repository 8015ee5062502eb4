// Streams between a peer and a client.

#include <future>
#include <random>

#include "hivemind/client.hpp"

namespace hivekad::test {
namespace {

/// More than every buffer and window between the two ends.
constexpr std::size_t kMoreThanBuffers = 64 << 20;

std::string noise(std::size_t size) {
  std::mt19937 random(7);
  std::string block(65521, '\0');
  for (char& byte : block) byte = static_cast<char>(random());
  std::string bytes;
  while (bytes.size() < size) bytes += block;
  bytes.resize(size);
  return bytes;
}

std::string read_to_the_end(Stream& stream) {
  std::string all;
  while (const auto bytes = stream.read(1 << 20, {kPatience})) all += *bytes;
  return all;
}

class ControlStreams : public Controlled {
 protected:
  ControlStreams() { EXPECT_EQ(verdict_of(ask(add_stream_handler(listener_, "name"))), "ok"); }

  Stream open() { return remote_.open_stream(node_.peer_id(), "name").value(); }

  static Client accept_from(const Listener& listener) {
    Client client = listener.accept();
    client.receive();
    return client;
  }

  Listener listener_{folder_ / "listener"};
};

TEST_F(ControlStreams, AClientOpensOneUnderTheFirstNameThatThePeerHas) {
  remote_
      .add_stream_handler("echo",
                          [](const Caller&, Stream& stream) {
                            while (const auto bytes = stream.read(100))
                              stream.write(*bytes).value();
                          })
      .value();
  const Client client(path_);
  std::string bytes;
  append_prefixed(bytes, request(2, 3,
                                 bytes_field(1, peer_.peer_id().bytes()) + bytes_field(2, "other") +
                                     bytes_field(2, "echo")));
  client.write(bytes + "early");
  const std::string reply = client.receive();
  const Fields info = Fields(reply).message(3);
  EXPECT_EQ(info.bytes(1), peer_.peer_id().bytes());
  EXPECT_EQ(Address::from_bytes(info.bytes(2))->text,
            Address::parse(peer_.addresses().at(0))->location);
  EXPECT_EQ(info.bytes(3), "echo");
  EXPECT_EQ(client.read(5), "early");
}

TEST_F(ControlStreams, FailuresToOpenHaveTheDaemonsTexts) {
  EXPECT_EQ(verdict_of(ask(open_stream(peer_.peer_id(), "none"))),
            "failed to negotiate protocol: protocols not supported: [none]");
  EXPECT_EQ(verdict_of(ask(open_stream(node_.peer_id(), "name"))),
            "failed to dial: dial to self attempted");
  EXPECT_EQ(verdict_of(ask(add_stream_handler(listener_, "name"))),
            "handler for protocol name already set");
}

TEST_F(ControlStreams, AnIncomingOneSaysWhoOpenedIt) {
  const Stream stream = open();
  const std::string info = listener_.accept().receive();
  EXPECT_EQ(Fields(info).bytes(1), peer_.peer_id().bytes());
  EXPECT_TRUE(Address::from_bytes(Fields(info).bytes(2))->is_loopback);
  EXPECT_EQ(Fields(info).bytes(3), "name");
}

TEST_F(ControlStreams, AClientThatDoesNotReadHoldsThePeerBack) {
  Stream stream = open();
  const Client client = accept_from(listener_);
  const std::string bytes = noise(kMoreThanBuffers);
  auto writing = std::async(std::launch::async, [&] {
    EXPECT_TRUE(succeeds(stream.write(bytes, {kPatience})));
    stream.close();
  });
  EXPECT_EQ(writing.wait_for(500ms), std::future_status::timeout);
  EXPECT_LT(node_.metrics().bytes_received, kMoreThanBuffers / 2);
  EXPECT_TRUE(client.read(bytes.size() + 1) == bytes);
}

TEST_F(ControlStreams, APeerThatDoesNotReadHoldsTheClientBack) {
  Stream stream = open();
  Client client = accept_from(listener_);
  const std::string bytes = noise(kMoreThanBuffers);
  auto writing = std::async(std::launch::async, [&] {
    EXPECT_EQ(client.write(bytes), bytes.size());
    client.close();
  });
  EXPECT_EQ(writing.wait_for(500ms), std::future_status::timeout);
  EXPECT_LT(node_.metrics().bytes_sent, kMoreThanBuffers / 2);
  EXPECT_TRUE(read_to_the_end(stream) == bytes);
}

TEST_F(ControlStreams, AClientsLastBytesArriveThoughItLeftThePeersUnread) {
  Stream stream = open();
  Client client = accept_from(listener_);
  stream.write("never read").value();
  const std::string bytes = noise(100'000);
  client.write(bytes);
  client.close();
  EXPECT_TRUE(read_to_the_end(stream) == bytes);
}

TEST_F(ControlStreams, AClientThatKeepsWritingGetsThePeersLastBytesAndThenFails) {
  Stream stream = open();
  const Client client = accept_from(listener_);
  stream.write("goodbye").value();
  stream.close();
  EXPECT_EQ(client.read(100), "goodbye");
  EXPECT_TRUE(eventually([&] { return client.write("more") == 0; }));
}

TEST_F(ControlStreams, BalancedHandlersTakeTurnsAndDeadOnesAreSkipped) {
  Listener second(folder_ / "second");
  ASSERT_EQ(verdict_of(ask(add_stream_handler(second, "name", true))), "ok");
  const auto goes_to = [&](const Listener& listener) {
    Stream stream = open();
    accept_from(listener).write("x");
    return read_to_the_end(stream) == "x";
  };
  for (const Listener* next : {&listener_, &second, &listener_}) EXPECT_TRUE(goes_to(*next));
  second.close();
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(goes_to(listener_));
  listener_.close();
  EXPECT_TRUE(fails(open().read(1), ErrorCode::closed));
}

TEST_F(ControlStreams, StreamsWaitForRoomInTheClientsBacklog) {
  const Listener narrow(folder_ / "narrow", 0);
  ASSERT_EQ(verdict_of(ask(add_stream_handler(narrow, "narrow"))), "ok");
  std::vector<Stream> streams;
  while (streams.size() < 5) {
    streams.push_back(remote_.open_stream(node_.peer_id(), "narrow").value());
  }
  for (std::size_t i = 0; i < streams.size(); ++i) accept_from(narrow).write("x");
  for (Stream& stream : streams) EXPECT_EQ(read_to_the_end(stream), "x");
}

TEST_F(ControlStreams, RemovingTheHandlerLeavesItsStreamsOpen) {
  Stream stream = open();
  const Client client = accept_from(listener_);
  const std::string remove =
      request(10, 9, bytes_field(1, listener_.address()) + bytes_field(2, "name"));
  EXPECT_EQ(verdict_of(ask(remove)), "ok");
  EXPECT_EQ(verdict_of(ask(remove)), "this client has no handler for protocol name");
  EXPECT_TRUE(fails(remote_.open_stream(node_.peer_id(), "name"), ErrorCode::unsupported));
  stream.write("x").value();
  EXPECT_EQ(client.read(1), "x");
}

}  // namespace
}  // namespace hivekad::test
