// The swarm key's layer, multistream-select and Noise.

#include <utility>

#include "fuzz/harness.hpp"
#include "net/wire/swarm_cipher.hpp"
#include "net/wire/upgrade.hpp"

namespace hivekad::fuzz {
namespace {

using namespace net;

const NoiseIdentity& ours() {
  static const NoiseIdentity identity(fixed_key(1));
  return identity;
}

/// With a voucher, so that every field of the payload is there.
const NoiseIdentity& theirs() {
  static const NoiseIdentity identity(fixed_key(2), kYamuxProtocol, fixed_key(3));
  return identity;
}

/// What a listener chooses and answers when the input comes in pieces of that size.
std::string selected(std::string_view input, std::size_t piece_bytes) {
  Selection selection;
  std::string out;
  for (std::size_t start = 0; start < input.size(); start += piece_bytes) {
    std::string_view piece = input.substr(start, piece_bytes);
    const auto chosen = selection.read(piece, out, [](auto name) { return name == "/noise"; });
    if (!accepted(chosen)) return out + " failed";
    if (*chosen) return out + " chose " + **chosen;
  }
  return out;
}

void read_multistream(std::string_view input) {
  require(selected(input, 1) == selected(input, input.size()), "it does not matter how bytes come");
  accepted(Proposal("/noise").read(input));
}

template <Role kRole>
void read_stranger(std::string_view input) {
  std::string out;
  Upgrade upgrade(kRole, ours(), out);
  for (const Step& step : steps_of(input)) {
    std::string piece(step.bytes);
    const auto secured = upgrade.read(piece, out);
    if (!accepted(secured)) return;
    require(!*secured, "no handshake ends without the keys");
  }
}

/// Mutations cannot get past the cipher, so a real handshake carries the input as its payload.
void read_payload(std::string_view input) {
  NoiseIdentity caller = theirs();
  caller.payload = input.substr(0, 60000);
  std::string to_listener;
  std::string to_dialler;
  Upgrade dialler(Role::dialler, caller, to_listener);
  Upgrade listener(Role::listener, ours(), to_dialler);
  std::string first = std::exchange(to_listener, {});
  listener.read(first, to_dialler).value();
  std::string second = std::exchange(to_dialler, {});
  dialler.read(second, to_listener).value();
  const auto secured = listener.read(to_listener, to_dialler);
  if (!accepted(secured) || !*secured) return;
  static const PeerId sponsor = fixed_key(3).peer_id();
  require((*secured)->sponsor.empty() || (*secured)->sponsor == sponsor, "no voucher is forged");
}

void read_records(std::string_view input) {
  std::string scratch;
  const Aead aead = input.size() % 2 == 0 ? fastest_aead() : Aead::chacha20_poly1305;
  SecureChannel channel(Cipher({}, aead), Cipher({}, aead));
  std::string sealed(channel.seal(input, scratch));
  std::span<char> rest = sealed;
  std::string opened;
  while (const auto text = *channel.open(rest)) opened += *text;
  require(opened == input, "sealed bytes come back");

  std::string forged(input);
  rest = forged;
  const auto text = channel.open(rest);
  require(!accepted(text) || !*text, "other bytes do not");
}

void read_under_swarm_key(std::string_view input) {
  static const SwarmKey key = SwarmKey::generate();
  SwarmCipher sender(key);
  SwarmCipher receiver(key);
  SwarmCipher listener(key);
  std::string scratch;
  bool is_listening = true;
  for (const Step& step : steps_of(input)) {
    std::string sealed(sender.seal(step.bytes, scratch));
    const std::size_t cut = std::min<std::size_t>(step.action, sealed.size());
    std::string opened;
    for (const auto piece : {std::span(sealed).first(cut), std::span(sealed).subspan(cut)}) {
      const std::span<char> plain = *receiver.open(piece);
      opened.append(plain.begin(), plain.end());
    }
    require(opened == step.bytes, "bytes come back, wherever they are cut");
    std::string raw(step.bytes);
    is_listening = is_listening && accepted(listener.open(raw));
  }
}

}  // namespace

std::vector<Parser> parsers() {
  std::string opening;
  std::string answer;
  const Upgrade dialler(Role::dialler, theirs(), opening);
  std::string copy = opening;
  Upgrade(Role::listener, ours(), answer).read(copy, answer).value();
  return {{read_multistream, {Proposal("/tls/1.0.0").opening() + "\7/noise\nrest", answer}},
          {read_stranger<Role::listener>, {step(0, opening) + step(0, answer.substr(28))}},
          {read_stranger<Role::dialler>, {step(0, answer)}},
          {read_payload, {theirs().payload}},
          {read_records, {std::string("\0\x14", 2) + std::string(20, 'x'), std::string(3000, 'x')}},
          {read_under_swarm_key, {step(5, opening) + step(70, answer)}}};
}

}  // namespace hivekad::fuzz
