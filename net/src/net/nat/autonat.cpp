#include "net/nat/autonat.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "net/wire/fields.hpp"

namespace hivekad::net {
namespace {

enum Field : std::uint32_t { kType = 1, kDial = 2, kResponse = 3 };
enum DialField : std::uint32_t { kPeer = 1 };
enum PeerField : std::uint32_t { kId = 1, kAddress = 2 };
enum ResponseField : std::uint32_t { kStatus = 1, kText = 2, kReachedAt = 3 };
enum Type : std::uint64_t { kAsks = 0, kAnswers = 1 };
enum Status : std::uint64_t { kOk = 0, kDialError = 100, kRefused = 101, kBadRequest = 200 };

constexpr std::size_t kMaxPorts = 4;
constexpr std::size_t kMaxAddressesSent = 8;
constexpr Duration kRequestTimeout = std::chrono::seconds(10);
/// A stock peer dials for 15 s.
constexpr Duration kAnswerTimeout = std::chrono::seconds(30);

void respond(Stream stream, Status status, ResponseField field, std::string_view detail) {
  const std::string response = number_field(kStatus, status) + bytes_field(field, detail);
  answer_and_close(std::move(stream),
                   number_field(kType, kAnswers) + bytes_field(kResponse, response));
}

/// The asker's ports on the address that it is seen from. None if it came through a relay.
std::vector<Multiaddr> targets_of(const Fields& asker, const Multiaddr& observed) {
  std::vector<Multiaddr> targets;
  auto target = observed.tcp();
  for (const std::string_view bytes : asker.repeated(kAddress)) {
    const auto named = Multiaddr::from_bytes(bytes);
    if (!target || !named || !named->tcp() || targets.size() == kMaxPorts) continue;
    target->port = named->tcp()->port;
    if (std::ranges::count(targets, Multiaddr(*target)) == 0) targets.emplace_back(*target);
  }
  return targets;
}

void serve(DialBacks& dial_backs, const Fields& request, Stream stream) {
  const PeerId peer = stream.peer();
  const Fields asker = request.message(kDial).message(kPeer);
  if (request.number(kType).value_or(kAsks) != kAsks || asker.bytes(kId) != peer.bytes()) {
    return respond(std::move(stream), kBadRequest, kText, "expected a request to dial its sender");
  }
  std::vector<Multiaddr> targets = targets_of(asker, stream.remote_address());
  if (targets.empty()) return respond(std::move(stream), kRefused, kText, "no address to dial");
  const auto held = std::make_shared<Stream>(std::move(stream));
  dial_backs.check(peer, peer, std::move(targets), [held](const Result<Multiaddr>& reached) {
    if (reached) return respond(std::move(*held), kOk, kReachedAt, reached->bytes());
    if (reached.error().code == ErrorCode::refused)
      return respond(std::move(*held), kRefused, kText, reached.error().message);
    // Not how it failed, which would tell what else listens behind a shared address.
    respond(std::move(*held), kDialError, kText, "dial failed");
  });
}

DialReport read_report(const Fields& answer) {
  const Fields response = answer.message(kResponse);
  const auto status = response.number(kStatus);
  if (answer.number(kType) != kAnswers) return {};
  if (status == kDialError) return {DialReport::Outcome::failed};
  if (status != kOk) return {};
  const auto address = Multiaddr::from_bytes(response.bytes(kReachedAt));
  return {DialReport::Outcome::reached, address ? address->without_peer() : Multiaddr()};
}

}  // namespace

Result<> serve_autonat(Loop& loop, Host& host, DialBacks& dial_backs,
                       std::string_view discerning_protocol) {
  const auto on_request = [&host, &dial_backs, protocol = std::string(discerning_protocol)](
                              const Result<std::string_view>& request, Stream stream) {
    if (!request) return;
    const Multiaddr& seen_at = stream.remote_address();
    const bool is_neighbour =
        seen_at.is_private() || has_ip(host.own_addresses().interfaces(), seen_at);
    if (is_neighbour && !host.peer(stream.peer())->supports(protocol)) {
      return respond(std::move(stream), kRefused, kText, "refusing to dial a neighbour");
    }
    serve(dial_backs, Fields(*request), std::move(stream));
  };
  return host.add_handler(std::string(kAutoNatProtocol), [&loop, on_request](Stream stream) {
    read_first_message(loop, std::move(stream), kRequestTimeout, on_request);
  });
}

void ask_for_dial_back(Loop& loop, Host& host, const PeerId& peer,
                       std::span<const Multiaddr> addresses,
                       std::function<void(const DialReport&)> done) {
  std::string us = bytes_field(kId, host.id().bytes());
  for (const Multiaddr& address : addresses.first(std::min(addresses.size(), kMaxAddressesSent))) {
    us += bytes_field(kAddress, address.bytes());
  }
  Stream stream = host.open(peer, kAutoNatProtocol);
  const std::string request =
      number_field(kType, kAsks) + bytes_field(kDial, bytes_field(kPeer, us));
  if (!stream.write_message(request)) stream.close();  // the reading then fails
  auto on_answer = [done = std::move(done)](const Result<std::string_view>& answer,
                                            Stream answered) {
    answered.close();
    done(answer ? read_report(Fields(*answer)) : DialReport{});
  };
  read_first_message(loop, std::move(stream), kAnswerTimeout, std::move(on_answer));
}

}  // namespace hivekad::net
