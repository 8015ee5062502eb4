#include "models/offers.hpp"

#include <algorithm>
#include <tuple>

#include <hivekad/errors.hpp>

#include "models/manifest.hpp"

namespace hivekad {
namespace models {
namespace {

constexpr std::size_t kSchemaHashBytes = 20;
/// Further addresses are left out, so that one offer cannot make us dial a whole network.
constexpr std::size_t kMaxAddresses = 16;
constexpr std::size_t kMaxAddressBytes = 512;

template <class T>
const T* field(const Map& fields, const char* name) {
  const Value* value = fields.find(name);
  return value == nullptr ? nullptr : value->get_if<T>();
}

std::optional<std::uint64_t> count_in(const Map& fields, const char* name) {
  if (const auto* large = field<std::uint64_t>(fields, name)) return *large;
  const auto* number = field<std::int64_t>(fields, name);
  if (number == nullptr || *number < 0) return std::nullopt;
  return *number;
}

bool could_be_address(const std::string& text) {
  return text.starts_with('/') && text.size() <= kMaxAddressBytes &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

std::optional<ModelOffer> offer_in(const Item& item, const Bytes& schema_hash) {
  const auto* fields = item.value.get_if<Map>();
  if (fields == nullptr) return std::nullopt;
  const auto* peer_bytes = field<Bytes>(*fields, "peer");
  const auto* digest = field<Bytes>(*fields, "digest");
  const auto* addresses = field<List>(*fields, "addresses");
  const auto version = count_in(*fields, "version");
  const auto bytes = count_in(*fields, "bytes");
  if (!peer_bytes || !digest || !addresses || !version || !bytes) return std::nullopt;
  const auto peer = PeerId::from_bytes(peer_bytes->str());
  if (!peer || digest->size() != kHashBytes) return std::nullopt;

  ModelOffer offer{{schema_hash, *version, *digest, *bytes}, *peer};
  // Under other subkeys, one peer could count as many holders.
  if (item.subkey != Value(subkey_of(offer))) return std::nullopt;
  for (const Value& address : *addresses) {
    const auto* text = address.get_if<std::string>();
    if (text && could_be_address(*text)) offer.addresses.push_back(*text);
    if (offer.addresses.size() == kMaxAddresses) break;
  }
  return offer;
}

void sort_by_preference(std::vector<ModelOffer>& offers) {
  std::map<std::pair<std::uint64_t, Bytes>, std::size_t> holders;
  const auto holders_of = [&](const ModelOffer& it) -> std::size_t& {
    return holders[{it.model.version, it.model.digest}];
  };
  for (const ModelOffer& offer : offers) ++holders_of(offer);
  std::ranges::sort(offers, [&](const ModelOffer& a, const ModelOffer& b) {
    return std::tie(b.model.version, holders_of(b), a.model.digest, a.peer) <
           std::tie(a.model.version, holders_of(a), b.model.digest, b.peer);
  });
}

}  // namespace

std::string handler_name(const ModelInfo& model) {
  return fmt::format("/hivekad/model/1.0.0/{}/{}", model.version, model.digest.hex());
}

std::string subkey_of(const ModelOffer& offer) {
  return fmt::format("model/{}/{}/{}", offer.peer.to_string(), offer.model.version,
                     offer.model.digest.hex());
}

Value value_of(const ModelOffer& offer) {
  return Map{{"peer", Bytes(std::string(offer.peer.bytes()))},
             {"version", offer.model.version},
             {"digest", offer.model.digest},
             {"bytes", offer.model.bytes},
             {"addresses", List(offer.addresses.begin(), offer.addresses.end())}};
}

Result<std::vector<ModelOffer>> offers_in(const GetResult& found, const Bytes& schema_hash,
                                          const FetchOptions& wanted) {
  if (!found && found.error().code != ErrorCode::not_found) return found.error();
  std::vector<ModelOffer> offers;
  for (std::size_t i = 0; found && i < found->items.size(); ++i) {
    auto offer = offer_in(found->items[i], schema_hash);
    if (!offer || (wanted.version && *wanted.version != offer->model.version)) continue;
    if (!wanted.digest || *wanted.digest == offer->model.digest)
      offers.push_back(std::move(*offer));
  }
  sort_by_preference(offers);
  if (!offers.empty()) return offers;
  return fail(ErrorCode::not_found, "nobody offers {} with schema {}{}",
              wanted.version ? fmt::format("version {}", *wanted.version) : "a model",
              schema_hash.hex(), wanted.digest ? " and digest " + wanted.digest->hex() : "");
}

Result<> check_schema_hash(const Bytes& schema_hash) {
  if (schema_hash.size() == kSchemaHashBytes) return {};
  return fail(ErrorCode::invalid_argument, "a schema hash has {} bytes, and this has {}",
              kSchemaHashBytes, schema_hash.size());
}

}  // namespace models

Result<std::vector<ModelOffer>> list_offers(Node& node, const Bytes& schema_hash,
                                            const CallOptions& options) {
  if (auto sound = models::check_schema_hash(schema_hash); !sound) return sound.error();
  return models::offers_in(
      node.get(schema_hash, {.latest = true, .timeout = options.timeout, .stop = options.stop}),
      schema_hash);
}

}  // namespace hivekad
