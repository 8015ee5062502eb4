#include "net/wire/identify.hpp"

#include <utility>

#include <hivekad/errors.hpp>

#include "core/protobuf.hpp"
#include "core/varint.hpp"

namespace hivekad::net {
namespace {

enum Field : std::uint32_t {
  kPublicKey = 1,
  kListenAddress = 2,
  kProtocol = 3,
  kObservedAddress = 4,
  kProtocolVersion = 5,
  kAgent = 6,
};

constexpr std::size_t kLargestMessage = 8000;
constexpr std::size_t kLongestAgent = 256;

}  // namespace

std::string encode_identity(const IdentifyInfo& identity, const PublicKey& key) {
  std::string out;
  std::string message;
  const auto add = [&](Field field, std::string_view bytes) {
    if (bytes.empty()) return;
    if (message.size() + bytes.size() > kLargestMessage) {
      append_prefixed(out, std::exchange(message, {}));
    }
    append_varint(message, field << 3 | 2);  // length-delimited
    append_prefixed(message, bytes);
  };
  add(kPublicKey, key.to_protobuf());
  add(kProtocolVersion, "ipfs/0.1.0");
  add(kAgent, identity.agent);
  add(kObservedAddress, identity.observed_address.bytes());
  for (const Multiaddr& address : identity.listen_addresses) add(kListenAddress, address.bytes());
  for (const std::string& protocol : identity.protocols) add(kProtocol, protocol);
  append_prefixed(out, message);
  return out;
}

Result<> merge_identity(std::string_view message, IdentifyInfo& identity) {
  const bool sound =
      for_each_bytes_field(message, [&](std::uint32_t field, std::string_view bytes) {
        if (field == kAgent) identity.agent = bytes.substr(0, kLongestAgent);
        if (field == kProtocol && identity.protocols.size() < kMaxPeerProtocols) {
          identity.protocols.emplace_back(bytes);
        }
        if (field != kObservedAddress && field != kListenAddress) return;
        auto address = Multiaddr::from_bytes(bytes);
        if (!address) return;
        if (field == kObservedAddress) {
          identity.observed_address = std::move(*address);
        } else if (identity.listen_addresses.size() < kMaxPeerAddresses) {
          identity.listen_addresses.push_back(std::move(*address));
        }
      });
  if (!sound) return fail(ErrorCode::malformed, "the peer's identify message is not protobuf");
  return {};
}

}  // namespace hivekad::net
