// Models' manifests, what their holders and fetchers say, their offers, and an output's receipt.

#include <filesystem>

#include "fuzz/harness.hpp"
#include "models/content/cuts.hpp"
#include "models/offers/offer.hpp"
#include "models/output/layout.hpp"
#include "models/output/receipt.hpp"

namespace hivekad::fuzz {
namespace {

using namespace models;

void read_manifest(std::string_view input) {
  const auto manifest = Manifest::parse(input);
  if (!accepted(manifest)) return;
  const std::string again = manifest->serialize();
  require(Manifest::parse(again)->serialize() == again, "a manifest survives a round trip");
  for (const bool as_one_file : {false, true}) {
    const auto layout = Layout::of(*manifest, as_one_file);
    if (!accepted(layout)) continue;
    for (const auto& [path, file] : layout->files) {
      require(path_in("/top", path).lexically_normal() == (path.empty() ? "/top" : "/top/" + path),
              "a path stays in the output");
      for (const Layout::Piece& piece : file.pieces) {
        require(piece.end() <= manifest->size() && piece.offset + piece.size <= file.size,
                "a piece is inside the model and its file");
      }
    }
  }
}

void read_message(std::string_view input) {
  const auto message = Message::parse(input);
  if (!message) return;
  require(message->numbers.size() <= kMaxNumbers && message->contacts.size() <= kMaxContacts,
          "a message is bounded");
  if (const auto set = set_in(message->bytes, 100)) {
    require(set_in(message_of(Say::start, *set).substr(1), 100) == set, "a set survives");
  }
}

void read_offer(std::string_view input) {
  const auto value = Value::from_msgpack(input);
  if (!value) return;
  const Id key = key_of_digest(Bytes(std::string(kHashBytes, 'd')));
  for (const Offer& offer : offers_in(Found{.items = {{.value = *value, .owner = "any"}}}, key)) {
    require(offer.model().owner.empty(), "no signature is found by chance");
  }
}

void read_receipt(std::string_view input) {
  const auto receipt = models::Receipt::parse(input);
  if (accepted(receipt))
    require(accepted(models::Receipt::parse(receipt->serialize())), "it survives");
}

Manifest manifest() {
  Manifest sound{.chunk_bytes = kLeastChunkBytes, .empty_folders = {"logs"}};
  for (const char* path : {"a/config.json", "model.safetensors"}) {
    sound.add_file(path);
    sound.add_chunk(24, {});
  }
  sound.tensors.push_back({{24}, {.shape = {2, 3}, .dtype = DType::float32, .name = "w"}});
  return sound;
}

}  // namespace

std::vector<Parser> parsers() {
  const std::string bytes = manifest().serialize();
  const Contact contact{fixed_key(1).peer_id(), 7, {"/ip4/127.0.0.1/tcp/1"}};
  const Offer offer{{{.digest = Bytes(std::string(kHashBytes, 'd'))}}, contact};
  const models::Receipt receipt{
      .release = {manifest().info(hash_of(bytes))}, .manifest_bytes = bytes, .files = {{"a", {}}}};
  return {{read_manifest, {bytes}},
          {read_message,
           {message_of(Say::peers, std::vector{contact}), message_of(Say::start, Bits(100, 5)),
            message_of(Say::has, std::vector<std::uint32_t>{1, 300})}},
          {read_offer, {offer.to_value().to_msgpack()}},
          {read_receipt, {receipt.serialize()}}};
}

}  // namespace hivekad::fuzz
