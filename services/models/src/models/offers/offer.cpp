#include "models/offers/offer.hpp"

#include <algorithm>

#include "service/shapes.hpp"

namespace hivekad::models {
namespace {

std::optional<Offer> offer_in(const Item& item) {
  const auto fields = service::shaped<Value, Bytes, std::int64_t, List, bool>(item.value);
  if (!fields || item.owner.empty()) return std::nullopt;
  const auto& [said, peer_bytes, door, addresses, is_whole] = *fields;
  const auto peer = PeerId::from_bytes(peer_bytes.str());
  auto release = Release::parse(said);
  if (!peer || !release || !std::in_range<std::uint32_t>(door)) return std::nullopt;
  Offer offer{std::move(*release), {*peer, static_cast<std::uint32_t>(door)}, is_whole};
  for (const Value& address : addresses) {
    if (const auto* text = address.get_if<std::string>()) offer.holder.add_address(*text);
  }
  return offer;
}

}  // namespace

Value Offer::to_value() const {
  return List{release.to_value(), service::bytes_of(holder.peer), holder.door,
              List(holder.addresses.begin(), holder.addresses.end()), is_whole};
}

Id key_of_digest(const Bytes& digest) {
  return Id::of("hivekad/models/digest/" + digest.hex());
}

Id key_of_schema(const Bytes& schema_hash) {
  return Id::of("hivekad/models/schema/" + schema_hash.hex());
}

Id key_of_name(const std::string& name) {
  return Id::of("hivekad/models/name/" + name);
}

Id key_of_latest(const std::string& name) {
  return Id::of("hivekad/models/latest/" + name);
}

std::vector<Id> keys_of(const ModelInfo& model) {
  std::vector keys{key_of_digest(model.digest)};
  if (!model.schema_hash.empty()) keys.push_back(key_of_schema(model.schema_hash));
  if (!model.name.empty()) keys.push_back(key_of_name(model.name));
  return keys;
}

std::vector<Offer> offers_in(const GetResult& found, const Id& key) {
  std::vector<Offer> offers;
  for (std::size_t i = 0; found && i < found->items.size(); ++i) {
    auto offer = offer_in(found->items[i]);
    if (offer && std::ranges::count(keys_of(offer->model()), key) > 0) {
      offers.push_back(std::move(*offer));
    }
  }
  return offers;
}

std::vector<Release> latest_in(const GetResult& found, const std::string& name) {
  std::vector<Release> releases;
  for (std::size_t i = 0; found && i < found->items.size(); ++i) {
    auto release = Release::parse(found->items[i].value);
    if (release && release->model.name == name && release->model.owner == found->items[i].owner) {
      releases.push_back(std::move(*release));
    }
  }
  return releases;
}

}  // namespace hivekad::models
