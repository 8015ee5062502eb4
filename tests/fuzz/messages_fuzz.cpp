// Identify, kad, relay, AutoNAT and unary messages, and the framing of calls and streams.

#include <future>
#include <optional>

#include "core/varint.hpp"
#include "fuzz/harness.hpp"
#include "net/nat/autonat.hpp"
#include "net/nat/petals_check.hpp"
#include "net/relay/messages.hpp"
#include "net/rpc/pipeline_messages.hpp"
#include "net/rpc/unary.hpp"
#include "net/search/kad_messages.hpp"
#include "net/wire/fields.hpp"
#include "net/wire/identify.hpp"

namespace hivekad::fuzz {
namespace {

using namespace net;

constexpr Duration kPatience = std::chrono::minutes(1);
constexpr std::string_view kEcho = "echo";
constexpr std::string_view kRaw = "raw";
/// A longer message would be refused unread.
constexpr std::size_t kLongestMessage = 4096;

void read_identify(std::string_view input) {
  IdentifyInfo identity;
  if (!accepted(merge_identity(input, identity))) return;
  require(identity.protocols.size() <= kMaxPeerProtocols &&
              identity.listen_addresses.size() <= kMaxPeerAddresses,
          "a peer's lists are bounded");
  static const PublicKey key = fixed_key(1).public_key();
  const std::string encoded = encode_identity(identity, key);
  IdentifyInfo again;
  for (std::string_view rest = encoded; !rest.empty();) {
    merge_identity(take_prefixed(rest).value(), again).value();
  }
  require(again.agent == identity.agent && again.listen_addresses == identity.listen_addresses,
          "an identity comes back from its messages");
}

void read_kad(std::string_view input) {
  const auto message = decode_kad(input);
  if (!message) return;
  const auto again = decode_kad(encode_kad(*message));
  require(again && again->key == message->key && again->peers.size() == message->peers.size(),
          "a kad message comes back");
}

void read_relay(std::string_view input) {
  for (const RelayMessage& message : {decode_hop(input), decode_stop(input)}) {
    if (message.type == RelayMessage::Type::status) {
      const Error error = relay_error(message.status);
      accepted(&error);
    } else {
      require(message.status == RelayStatus::none, "only a status message has a status");
    }
    if (message.peer.empty()) continue;
    require(decode_hop(hop_connect(message.peer)).peer == message.peer, "a peer id comes back");
  }
}

void read_pipelined(std::string_view input) {
  const auto message = PipelineMessage::decode(input);
  if (!message) return;
  const auto again = PipelineMessage::decode(PipelineMessage(*message).encode());
  require(again && again->id == message->id && again->payload == message->payload,
          "a pipelined call comes back");
}

/// The other parsers are inside handlers, so they are reached between two hosts on loopback.
class Pair {
 public:
  using Done = std::function<void()>;

  Pair() {
    wait([this](const Done& done) {
      ours_.emplace(loop_, fixed_key(1));
      theirs_.emplace(loop_, fixed_key(2));
      // With no dial-back allowed, nothing that an input names is ever dialled.
      dial_backs_.emplace(loop_, DialBackLimits{.per_peer = 0, .in_all = 0});
      serve_autonat(loop_, *ours_, *dial_backs_, kAutoNatProtocol).value();
      serve_petals_check(loop_, *ours_, router_.emplace(loop_, *ours_), *dial_backs_).value();
      const auto echo = [](std::string_view payload, const UnaryReply& to) { to.send(payload); };
      add_unary_handler(*ours_, std::string(kEcho), echo).value();
      for (const std::string_view name : {kEcho, kAutoNatProtocol}) {
        theirs_->add_handler(std::string(name), std::bind_front(&Pair::answer, this)).value();
      }
      const auto send_raw = [this](Stream stream) {
        if (stream.write(reply_)) stream.close();
      };
      theirs_->add_handler(std::string(kRaw), send_raw).value();
      theirs_->connect(*ours_->listen(*Multiaddr::parse("127.0.0.1:0")),
                       [done](const Result<PeerId>& peer) {
                         require(accepted(peer), "the hosts connect");
                         done();
                       });
    });
  }

  ~Pair() {
    loop_.run([this] {
      call_.reset();
      theirs_.reset();
      ours_.reset();
      dial_backs_.reset();
    });
  }

  /// Our handler gets the message.
  void serve(std::string_view protocol, std::string_view message) {
    wait([&](const Done& done) {
      Stream stream = theirs_->open(ours_->id(), protocol);
      stream.write_message(message.substr(0, kLongestMessage)).value();
      read_first_message(loop_, std::move(stream), kPatience,
                         [done](const Result<std::string_view>& reply, Stream /*rest*/) {
                           require(accepted(reply) || reply.error().code != ErrorCode::timed_out,
                                   "a request is answered or dropped");
                           done();
                         });
    });
  }

  /// Our calls get the message as their reply.
  void call(std::string_view reply) {
    reply_ = reply.substr(0, kLongestMessage);
    wait([&](const Done& done) {
      ask_for_dial_back(loop_, *ours_, theirs_->id(), {}, [done](const DialReport&) { done(); });
    });
    wait([&](const Done& done) {
      call_.emplace(loop_, *ours_, theirs_->id(), kEcho, "", kPatience,
                    [done](const Result<std::string_view>& payload) {
                      accepted(payload);
                      done();
                    });
    });
  }

  /// One of framing.hpp's readers gets a stream with these bytes in it.
  template <class Reader>
  void read_framed(Reader reader, std::string_view bytes) {
    reply_ = bytes;
    std::shared_ptr<Channel> channel;
    wait([&](const Done& done) {
      channel = Channel::on(loop_, ours_->open(theirs_->id(), kRaw));
      reader(channel, kLongestMessage, [done](const auto& result) {
        accepted(result);
        done();
      });
    });
    loop_.run([&] { channel.reset(); });
  }

 private:
  void wait(const std::function<void(Done)>& start) {
    const auto over = std::make_shared<std::promise<void>>();
    auto future = over->get_future();
    loop_.run([&] { start([over] { over->set_value(); }); });
    future.wait();
  }

  /// A unary reply has to start with its call's random id.
  void answer(Stream stream) {
    const auto on_request = [this](const Result<std::string_view>& request, Stream asked) {
      const std::string_view id = Fields(*request).bytes(1);
      answer_and_close(std::move(asked), (id.empty() ? "" : bytes_field(1, id)) + reply_);
    };
    read_first_message(loop_, std::move(stream), kPatience, on_request);
  }

  // The loop logs an exception and goes on, but here that is a finding.
  Loop loop_{{[](LogLevel, std::string_view line) { require(false, line); }, LogLevel::error}};
  std::optional<DialBacks> dial_backs_;
  std::optional<Host> ours_;
  std::optional<Host> theirs_;
  std::optional<Router> router_;
  std::optional<UnaryCall> call_;
  std::string reply_;
};

Pair& pair() {
  static Pair hosts;
  return hosts;
}

std::string unary_request(std::string_view payload) {
  return bytes_field(1, std::string(16, 'i')) + bytes_field(3, bytes_field(3, payload));
}

}  // namespace

std::vector<Parser> parsers() {
  const PeerId peer = fixed_key(2).peer_id();
  const std::vector addresses = {*Multiaddr::parse("127.0.0.1:0")};
  const std::string identify =
      encode_identity({"agent", {"/a", "/b"}, addresses, addresses[0]}, fixed_key(2).public_key());
  std::string_view prefixed = identify;
  const std::string named = bytes_field(1, peer.bytes()) + bytes_field(2, addresses[0].bytes());
  const CircuitLimit limit{kPatience, 1000};
  return {{read_identify, {std::string(take_prefixed(prefixed).value())}},
          {read_pipelined, {PipelineMessage{0, 1, "name", "payload"}.encode()}},
          {[](std::string_view input) { pair().read_framed(read_message, input); },
           {big_endian(2) + "hi", encode_failure({ErrorCode::refused, "no"})}},
          {[](std::string_view input) { pair().read_framed(read_item, input); },
           {item_head(2) + "hi", encode_error_item("no")}},
          {[](std::string_view input) { pair().read_framed(read_frame_heads, input); },
           {encode_frame_heads(std::vector<FrameHead>{{1}, {2, 3}})}},
          {read_kad, {encode_kad({.key = "key", .peers = {{peer, pack_addresses(addresses)}}})}},
          {read_relay,
           {hop_reserve(), hop_connect(peer), hop_reserved(1e9, addresses, limit),
            stop_connect(peer, limit), stop_status(RelayStatus::over_limit)}},
          {[](std::string_view input) { pair().serve(kAutoNatProtocol, input); },
           {number_field(1, 0) + bytes_field(2, bytes_field(1, named))}},
          {[](std::string_view input) { pair().serve(kEcho, input); }, {unary_request("payload")}},
          {[](std::string_view input) { pair().serve(kPetalsCheck, unary_request(input)); },
           {bytes_field(2, named)}},
          {[](std::string_view input) { pair().call(input); },
           {bytes_field(4, bytes_field(1, "payload")), bytes_field(4, bytes_field(2, "error")),
            number_field(1, 1) +
                bytes_field(3, number_field(1, 0) + bytes_field(3, addresses[0].bytes()))}}};
}

}  // namespace hivekad::fuzz
