#include <gtest/gtest.h>

#include "core/varint.hpp"
#include "net/harness.hpp"
#include "net/rpc/pipeline_messages.hpp"
#include "net/thread_buffer.hpp"
#include "net/wire/identify.hpp"
#include "net/wire/upgrade.hpp"
#include "net/wire/yamux.hpp"
#include "support/results.hpp"

namespace hivekad::net {
namespace {

using test::fails;
using Kind = Yamux::Event::Kind;

/// One side of an upgrade, fed a byte at a time.
struct Side {
  Side(Role role, const NoiseIdentity& identity) : upgrade(role, identity, out) {}

  void take(Side& other) {
    for (char byte : std::exchange(other.out, {})) {
      if (result && !*result) result = upgrade.read({&byte, 1}, out);
    }
  }

  std::string out;
  Upgrade upgrade;
  Result<std::optional<Secured>> result = std::nullopt;
};

void shake(Side& dialler, Side& listener) {
  while (!dialler.out.empty()) {
    listener.take(dialler);
    dialler.take(listener);
  }
}

std::string bytes_of(const Frame& frame) {
  return {frame.encode().data(), Frame::kBytes};
}

/// The kind of the last event.
Result<Kind> feed(Yamux& session, std::string_view input, std::string* data = nullptr) {
  for (Kind last = Kind::none;;) {
    const auto event = session.next(input);
    if (!event) return event.error();
    if (event->kind == Kind::none) return last;
    last = event->kind;
    if (data != nullptr) *data += event->data;
  }
}

std::string output_of(const Yamux& session) {
  std::string output;
  session.visit_output([&](std::string_view part) { output += part; });
  return output;
}

TEST(Upgrade, SecuresALinkWithOrWithoutTheMuxerExtension) {
  const PrivateKey a = PrivateKey::generate();
  const PrivateKey b = PrivateKey::generate();
  for (const auto& [ours, theirs] :
       {std::pair{kYamuxProtocol, kYamuxProtocol}, {kYamuxProtocol, ""}, {"", kYamuxProtocol}}) {
    const NoiseIdentity first(a, ours);
    const NoiseIdentity second(b, theirs);
    Side dialler(Role::dialler, first);
    Side listener(Role::listener, second);
    shake(dialler, listener);
    EXPECT_EQ(dialler.result->value().peer, b.peer_id());
    EXPECT_EQ(listener.result->value().peer, a.peer_id());

    // The last record is short, so both cipher libraries take part.
    const std::string text = test::random_bytes(2 * SecureChannel::kMaxRecordText + 5);
    std::string scratch;
    std::string sealed(dialler.result->value().channel.seal(text, scratch));
    std::span<char> input = sealed;
    std::string opened;
    while (const auto piece = *listener.result->value().channel.open(input)) opened += *piece;
    EXPECT_TRUE(opened == text);
  }
}

TEST(Upgrade, RefusesAPayloadSignedForAnotherStaticKey) {
  const NoiseIdentity honest(PrivateKey::generate());
  NoiseIdentity impostor(PrivateKey::generate());
  impostor.payload = honest.payload;
  Side dialler(Role::dialler, impostor);
  Side listener(Role::listener, honest);
  shake(dialler, listener);
  EXPECT_TRUE(fails(listener.result, ErrorCode::malformed, "signature is wrong"));
}

TEST(Upgrade, TakesAesGcmOnlyIfBothSidesOfferIt) {
  for (const auto& [ours, theirs] : {std::pair{true, true}, {true, false}, {false, true}}) {
    const NoiseIdentity first(PrivateKey::generate(), kYamuxProtocol, {}, {}, ours);
    const NoiseIdentity second(PrivateKey::generate(), kYamuxProtocol, {}, {}, theirs);
    NoiseHandshake dialler(Role::dialler, first);
    NoiseHandshake listener(Role::listener, second);
    std::string message;
    dialler.start(message);
    for (NoiseHandshake* reader : {&listener, &dialler, &listener}) {
      std::string record = std::exchange(message, {});
      ASSERT_TRUE(reader->read(std::span(record).subspan(2), message));
    }
    const Aead expected = ours && theirs ? fastest_aead() : Aead::chacha20_poly1305;
    EXPECT_EQ(dialler.aead(), expected);
    EXPECT_EQ(listener.aead(), expected);

    std::string scratch;
    std::string sealed(listener.split().seal("hello", scratch));
    std::span<char> input = sealed;
    EXPECT_EQ(*dialler.split().open(input), "hello");
  }
}

TEST(Cipher, RefusesChangedAndReplayedRecords) {
  for (const Aead aead : {Aead::chacha20_poly1305, fastest_aead()}) {
    for (const std::size_t size : {10, 10000}) {
      std::string sealed(size + Cipher::kTagBytes, '\0');
      Cipher({}, aead).encrypt(std::string(size, 'x'), sealed.data());
      std::string changed = sealed;
      std::string replayed = sealed;
      changed[5] ^= 1;
      EXPECT_FALSE(Cipher({}, aead).decrypt(changed));
      Cipher reader({}, aead);
      EXPECT_EQ(reader.decrypt(sealed), std::string(size, 'x'));
      EXPECT_FALSE(reader.decrypt(replayed));
    }
  }
}

// The tags are from Python's cryptography package, for zeros under a key of zeros.
TEST(Cipher, HasNoisesNoncesAndRekeyForAesGcm) {
  if (fastest_aead() != Aead::aes_gcm) GTEST_SKIP() << "this processor has no AES instructions";
  Cipher sender({}, Aead::aes_gcm);
  Cipher receiver({}, Aead::aes_gcm);
  const auto pass = [&](std::size_t size) {
    std::string sealed(size + Cipher::kTagBytes, '\0');
    sender.encrypt(std::string(size, '\0'), sealed.data());
    std::string tag = sealed.substr(size);
    EXPECT_TRUE(receiver.decrypt(sealed));
    return tag;
  };
  // Both libraries take part, on either side of the change of key.
  EXPECT_EQ(to_hex(pass(10)), "76ad0d1a23bf977835e9e9ebe48949d8");
  EXPECT_EQ(to_hex(pass(1000)), "04878ee7de7e98f3f60992a159d25f38");
  for (std::uint64_t record = 2; record < Cipher::kRecordsPerAesKey; ++record) pass(0);
  EXPECT_EQ(to_hex(pass(1000)), "c98b9bbbe2d21d088769c1680d39738c");
  EXPECT_EQ(to_hex(pass(10)), "5664d977e78163494e99386937057c18");
}

TEST(Multistream, RefusesUntilItServesOneAndLeavesThePayload) {
  const std::string sent = Proposal("/tls/1.0.0").opening() + "\7/noise\npayload";
  std::string_view input = sent;
  std::string answer;
  EXPECT_EQ(*Selection().read(input, answer, [](auto name) { return name == "/noise"; }), "/noise");
  EXPECT_EQ(answer, "\x13/multistream/1.0.0\n\3na\n\7/noise\n");
  EXPECT_EQ(input, "payload");
}

TEST(Yamux, AnswersPingsAndRefusesViolations) {
  const Limits limits{.max_streams = 1};
  const std::string opening = bytes_of({Frame::kWindowUpdate, Frame::kSyn, 1});
  Yamux session(Role::listener, limits);
  EXPECT_EQ(*feed(session, bytes_of({Frame::kPing, Frame::kSyn, 0, 7})), Kind::none);
  EXPECT_EQ(output_of(session), bytes_of({Frame::kPing, Frame::kAck, 0, 7}));
  EXPECT_EQ(*feed(session, opening), Kind::opened);
  EXPECT_EQ(*feed(session, bytes_of({Frame::kData, Frame::kSyn, 3, 1}) + "x"), Kind::refused);
  EXPECT_TRUE(output_of(session).ends_with(bytes_of({Frame::kWindowUpdate, Frame::kRst, 3})));

  for (const Frame& bad : {Frame{Frame::kData, 0, 1, Yamux::kInitialWindow + 1}, Frame{4},
                           Frame{Frame::kData, Frame::kSyn, 1}, Frame{Frame::kData, Frame::kSyn, 2},
                           Frame{.version = 1}}) {
    Yamux fresh(Role::listener, limits);
    EXPECT_TRUE(fails(feed(fresh, opening + bytes_of(bad)), ErrorCode::malformed));
  }
}

TEST(Yamux, SendsNoMoreThanTheWindowAndStreamsTakeTurns) {
  const Limits limits;
  Yamux sender(Role::dialler, limits);
  Yamux receiver(Role::listener, limits);
  std::string received;
  const auto carry = [&] {
    for (sender.fill_output(); !output_of(sender).empty(); sender.fill_output()) {
      feed(receiver, output_of(sender), &received).value();
      sender.clear_output();
    }
  };
  const StreamId bulk = sender.open();
  const StreamId small = sender.open();
  sender.write(bulk, std::string(4 * Yamux::kInitialWindow, 'b'));
  carry();
  EXPECT_EQ(received.size(), Yamux::kInitialWindow);

  receiver.consume(bulk, std::exchange(received, {}).size());
  feed(sender, output_of(receiver)).value();
  sender.write(small, "s");
  carry();
  EXPECT_EQ(received.size(), 3 * Yamux::kInitialWindow + 1);
  EXPECT_EQ(received.find('s'), 0);
}

TEST(Yamux, WindowsFollowTheLinkWithinOneBound) {
  const Limits limits{.stream_window = 1 << 20, .max_extra_window = 4 << 20};
  Yamux sender(Role::dialler, limits);
  Yamux receiver(Role::listener, limits);
  // How much one round trip carries, once the window has stopped growing.
  const auto settled_window = [&](StreamId id) {
    std::size_t carried = 0;
    for (int trip = 0; trip < 8; ++trip) {
      sender.write(id, std::string((8 << 20) - sender.waiting(id), 'x'));
      for (sender.fill_output(); !output_of(sender).empty(); sender.fill_output()) {
        feed(receiver, output_of(sender)).value();
        sender.clear_output();
      }
      carried = (8 << 20) - sender.waiting(id);
      receiver.consume(id, carried);
      feed(sender, output_of(receiver)).value();
      receiver.clear_output();
    }
    return carried;
  };
  const StreamId first = sender.open();
  EXPECT_EQ(settled_window(first), 1 << 20);
  receiver.set_link_capacity(1 << 20);
  EXPECT_EQ(settled_window(first), 3 << 20);
  receiver.set_link_capacity(100 << 20);
  EXPECT_EQ(settled_window(first), 5 << 20);
  const StreamId second = sender.open();
  EXPECT_EQ(settled_window(second), 1 << 20);
  receiver.reset(first);
  EXPECT_EQ(settled_window(second), 5 << 20);
}

TEST(Yamux, OpensNoMoreStreamsThanGoYamuxLeavesUnacknowledged) {
  const Limits limits;
  Yamux opener(Role::dialler, limits);
  Yamux other(Role::listener, limits);
  std::size_t opened = 0;
  for (; opener.may_open(); ++opened) opener.open();
  EXPECT_LT(opened, 256);
  feed(other, output_of(opener)).value();
  feed(opener, output_of(other)).value();
  EXPECT_TRUE(opener.may_open());
}

TEST(Yamux, SendsLentBytesFromWhereTheyAreAndInOrder) {
  const Limits limits;
  const std::string loan = test::random_bytes(Yamux::kInitialWindow + 1000);
  for (const bool is_abandoned : {false, true}) {
    Yamux sender(Role::dialler, limits);
    Yamux receiver(Role::listener, limits);
    std::string received;
    std::string lent = loan;
    std::size_t in_place = 0;
    const auto carry = [&] {
      for (sender.fill_output(); sender.output_size() > 0; sender.fill_output()) {
        sender.visit_output([&](std::string_view part) {
          if (part.data() == &lent[in_place]) in_place += part.size();
        });
        feed(receiver, output_of(sender), &received).value();
        sender.clear_output();
      }
    };
    const StreamId id = sender.open();
    sender.write(id, "<");
    sender.lend(id, lent);
    carry();
    EXPECT_EQ(in_place, Yamux::kInitialWindow - 1);
    EXPECT_EQ(sender.waiting(id), 1001);
    EXPECT_EQ(sender.queued(), 0);

    // Either of these ends the loan.
    if (!is_abandoned) sender.write(id, ">");
    sender.finish(id);
    if (is_abandoned) sender.abandon(id);
    std::ranges::fill(lent, '?');
    receiver.consume(id, received.size());
    feed(sender, output_of(receiver)).value();
    carry();
    EXPECT_TRUE(received == "<" + loan + (is_abandoned ? "" : ">"));
    EXPECT_EQ(sender.queued(), 0);
  }
}

TEST(Identify, SplitsALongAnswerAndMergesIt) {
  IdentifyInfo sent{.agent = "agent", .listen_addresses = {*Multiaddr::parse("10.0.0.1:1")}};
  sent.protocols.assign(200, std::string(100, 'p'));
  const std::string bytes = encode_identity(sent, PrivateKey::generate().public_key());
  IdentifyInfo merged;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view message = take_prefixed(rest).value();
    EXPECT_LT(message.size(), 8192);
    merge_identity(message, merged).value();
  }
  EXPECT_EQ(merged.protocols, sent.protocols);
  EXPECT_EQ(merged.listen_addresses, sent.listen_addresses);
  EXPECT_TRUE(fails(merge_identity("\x12\x7f", merged), ErrorCode::malformed));
}

TEST(ThreadBuffer, ServesAnObjectThatOutlivesIt) {
  struct Late {
    ~Late() { seen->reset(&(thread_buffer<std::string, Late>() += "goodbye")); }
    std::unique_ptr<std::string>* seen;
  };
  std::unique_ptr<std::string> seen;
  std::thread([&] {
    thread_local const Late late{&seen};
    thread_buffer<std::string, Late>().assign(1000, 'x');
  }).join();
  EXPECT_EQ(*seen, "goodbye");
}

TEST(PipelineMessage, RefusesAnIdThatNoReplyCouldCarry) {
  const auto with_id = [](int id) {
    return PipelineMessage::decode(Value(List{0, id, Bytes("name"), Bytes()}).to_msgpack());
  };
  EXPECT_EQ(with_id(7).value().id, 7);
  EXPECT_FALSE(with_id(-1));
}

}  // namespace
}  // namespace hivekad::net
