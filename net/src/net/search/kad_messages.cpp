#include "net/search/kad_messages.hpp"

#include "core/protobuf.hpp"
#include "core/varint.hpp"
#include "routing/contact.hpp"

namespace hivekad::net {
namespace {

enum MessageField : std::uint32_t { kType = 1, kKey = 2, kCloserPeers = 8 };
enum PeerField : std::uint32_t { kId = 1, kAddress = 2 };

constexpr std::size_t kMaxPeers = dht::kBucketSize + 2;

}  // namespace

std::string encode_kad(const KadMessage& message) {
  std::string out;
  protozero::pbf_writer writer(out);
  writer.add_uint64(kType, message.type);
  if (!message.key.empty()) writer.add_bytes(kKey, message.key);
  for (const KadPeer& peer : message.peers) {
    protozero::pbf_writer entry(writer, kCloserPeers);
    add_bytes(entry, kId, peer.id.bytes());
    for (std::string_view rest = peer.addresses; const auto address = take_prefixed(rest);) {
      add_bytes(entry, kAddress, *address);
    }
  }
  return out;
}

std::optional<KadMessage> decode_kad(std::string_view bytes) {
  KadMessage message{.type = 0};
  const auto read_peer = [&](std::string_view entry) {
    KadPeer peer;
    for (protozero::pbf_reader reader = reader_of(entry); reader.next();) {
      if (is_bytes(reader, kId)) {
        const auto id = PeerId::from_bytes(take_bytes(reader));
        if (id) peer.id = *id;
      } else if (is_bytes(reader, kAddress)) {
        append_prefixed(peer.addresses, take_bytes(reader));
      } else {
        reader.skip();
      }
    }
    if (!peer.id.empty()) message.peers.push_back(std::move(peer));
  };
  try {
    for (protozero::pbf_reader reader = reader_of(bytes); reader.next();) {
      if (is_varint(reader, kType)) {
        message.type = reader.get_uint64();
      } else if (is_bytes(reader, kKey)) {
        message.key = take_bytes(reader);
      } else if (is_bytes(reader, kCloserPeers) && message.peers.size() < kMaxPeers) {
        read_peer(take_bytes(reader));
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return message;
}

}  // namespace hivekad::net
