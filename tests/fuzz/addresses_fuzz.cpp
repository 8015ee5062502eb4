// Addresses, peer ids, keys and key files.

#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "core/owner_key.hpp"
#include "core/swarm_key.hpp"
#include "fuzz/harness.hpp"
#include "net/address_book.hpp"

namespace hivekad::fuzz {
namespace {

using net::Multiaddr;

void check_address(const Multiaddr& address) {
  const auto again = Multiaddr::from_bytes(address.bytes());
  require(again && *again == address, "an address comes back from its bytes");
  const std::string text = address.to_string();
  require(printable(text) == text, "an address is safe to print");
  require(!address.is_loopback() || address.is_private(), "loopback is private");
  static const PeerId peer = fixed_key(1).peer_id();
  require(address.with_peer(peer).peer() == peer, "an address takes a peer id");
  require(!address.relay() || address.is_circuit(), "only a circuit has a relay");
  if (!address.tcp()) return;
  // What we can dial is saved, and passed between our parts, as text.
  const auto parsed = Multiaddr::parse(text);
  require(parsed && *parsed == address, "a TCP address comes back from its text");
}

void read_address_text(std::string_view input) {
  if (const auto address = Multiaddr::parse(input); accepted(address)) check_address(*address);
}

void read_address_bytes(std::string_view input) {
  if (const auto address = Multiaddr::from_bytes(input); accepted(address)) check_address(*address);
}

void read_address_list(std::string_view input) {
  const std::vector<Multiaddr> addresses = net::unpack_addresses(input);
  require(net::unpack_addresses(net::pack_addresses(addresses)) == addresses,
          "a list comes back from its packed form");
  static const PeerId peer = fixed_key(1).peer_id();
  net::AddressBook book(1);
  book.add_unverified(peer, input, net::Link::network);
  require(book.addresses(peer).size() <= net::AddressBook::kMaxUnverified, "hearsay is bounded");
}

void read_peer_id(std::string_view input) {
  for (const auto& peer : {PeerId::parse(input), PeerId::from_bytes(input)}) {
    if (!accepted(peer)) continue;
    const auto again = PeerId::parse(peer->to_string());
    require(again && *again == *peer, "a peer id comes back from its text");
  }
}

void read_public_key(std::string_view input) {
  if (const auto key = PublicKey::from_protobuf(input); accepted(key)) {
    require(PublicKey::from_protobuf(key->to_protobuf())->peer_id() == key->peer_id(),
            "a key comes back from its message");
    require(!key->verify("text", input), "a key is not its own signature");
  }
  if (const auto key = OwnerKey::from_openssh(input); accepted(key)) {
    require(key->openssh() == input && !fingerprint_of(input).empty(), "an owner has one spelling");
  }
}

void read_key_file(std::string_view input) {
  const auto path = scratch_file("key", input);
  if (const auto key = load_key(path); accepted(key)) {
    require(key->public_key().verify("text", key->sign("text")), "an identity can sign");
  }
  accepted(OwnerKey::load(path));
}

void read_swarm_key(std::string_view input) {
  const auto key = SwarmKey::parse(input);
  if (!accepted(key)) return;
  const auto padded = SwarmKey::parse(std::string(input) + " \r\n");
  require(padded && padded->secret() == key->secret(), "white space at the end changes nothing");
}

}  // namespace

std::vector<Parser> parsers() {
  const PrivateKey ed25519 = fixed_key(1);
  const PrivateKey rsa = PrivateKey::generate(KeyType::rsa);
  const std::string id = ed25519.peer_id().to_string();
  const std::vector<std::string> texts = {
      "host.example:4001", "[::1]:1/p2p/" + id,
      "/ip6zone/eth0/ip6/fe80::1/udp/1/quic-v1/webtransport", "/dns4/a.example/tcp/443/tls/ws",
      "/ip4/10.0.0.1/tcp/1/p2p/" + rsa.peer_id().to_string() + "/p2p-circuit/p2p/" + id};
  std::vector<Multiaddr> addresses;
  Parser binary{read_address_bytes};
  for (const std::string& text : texts) {
    if (const auto address = Multiaddr::parse(text)) addresses.push_back(*address);
  }
  for (const Multiaddr& address : addresses) binary.seeds.push_back(address.bytes());

  const std::string header = "/key/swarm/psk/1.0.0/\n";
  const std::string der = rsa.to_protobuf().substr(5);
  return {
      {read_address_text, texts},
      binary,
      {read_address_list, {net::pack_addresses(addresses)}},
      {read_peer_id, {id, rsa.peer_id().to_string(), std::string(ed25519.peer_id().bytes())}},
      {read_public_key,
       {ed25519.public_key().to_protobuf(), rsa.public_key().to_protobuf(),
        OwnerKey::generate().openssh()}},
      {read_key_file,
       {ed25519.to_protobuf(), rsa.to_protobuf(), der,
        "-----BEGIN PRIVATE KEY-----\r\n  MAA=\r\n-----END PRIVATE KEY-----\r\n"}},
      {read_swarm_key,
       {header + "/base16/\n" + std::string(64, 'a'), header + "/bin/\r\n" + std::string(32, 'k'),
        "\xef\xbb\xbf" + header + "/base64/\n" + std::string(43, 'A') + "=\n"}}};
}

}  // namespace hivekad::fuzz
