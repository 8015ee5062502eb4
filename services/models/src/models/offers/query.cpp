#include "models/offers/query.hpp"

#include <algorithm>
#include <tuple>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "models/content/manifest.hpp"
#include "models/offers/signpost.hpp"
#include "service/shapes.hpp"

namespace hivekad {
namespace models {
namespace {

constexpr std::string_view kFingerprintPrefix = "SHA256:";
constexpr std::size_t kFingerprintDigits = 43;
/// Bounds the reads that strangers can cause by publishing a name and leaving.
constexpr std::size_t kMaxOrphans = 8;

Result<Query> query_of(const Bytes& hash) {
  if (hash.size() == kSchemaHashBytes) return Query{.schema_hash = hash};
  if (hash.size() == kHashBytes) return Query{.digest = hash};
  return fail(ErrorCode::invalid_argument,
              "a schema hash has {} bytes and a digest {}, but this has {}", kSchemaHashBytes,
              kHashBytes, hash.size());
}

Result<Query> query_of(const std::string& given) {
  const std::string_view text = trim(given);
  if (looks_like_hash(text)) {
    const auto hash = Bytes::from_hex(text);
    if (hash && query_of(*hash)) return query_of(*hash);
    return fail(ErrorCode::invalid_argument,
                "{} is not the 40 hex digits of a schema hash, or the 64 of a digest",
                service::quote(text));
  }
  const std::string name(text.substr(0, text.find('@')));
  if (auto sound = check_name(name); !sound) return sound.error();
  if (name.size() == text.size()) return Query{.name = name};
  std::string_view digits = text.substr(name.size() + 1);
  if (digits.starts_with(kFingerprintPrefix)) digits.remove_prefix(kFingerprintPrefix.size());
  if (digits.ends_with('=')) digits.remove_suffix(1);
  if (digits.size() == kFingerprintDigits && printable(digits) == digits) {
    return Query{.name = name, .owner = fmt::format("{}{}", kFingerprintPrefix, digits)};
  }
  return fail(ErrorCode::invalid_argument,
              "{} is not an owner's fingerprint, which is {} and {} more characters",
              service::quote(text.substr(name.size() + 1)), kFingerprintPrefix, kFingerprintDigits);
}

/// Adds the holders of an owner's latest release that call it something else, or nothing.
void adopt_orphans(Node& node, std::vector<Release> latest, const Query& query,
                   const GetOptions& options, std::vector<Offer>& offers) {
  // A bare name means those who still offer it, if any do, so that a lost key does not block it.
  std::erase_if(latest, [&](const Release& it) {
    const auto model_of = [](const Offer& offer) { return offer.model(); };
    const auto owner_of = [](const Offer& offer) { return offer.model().owner; };
    return !query.matches(it.model) || std::ranges::count(offers, it.model, model_of) > 0 ||
           (!offers.empty() && std::ranges::count(offers, it.model.owner, owner_of) == 0);
  });
  latest.resize(std::min(latest.size(), kMaxOrphans));
  for (const Release& release : latest) {
    const Id key = key_of_digest(release.model.digest);
    for (Offer& offer : offers_in(node.get(key, options), key)) {
      offers.push_back({release, std::move(offer.holder)});
    }
  }
}

}  // namespace

Result<Query> Query::of(const ModelRef& model, const FetchOptions& options) {
  auto query = std::visit([](const auto& it) { return query_of(it); }, model.given);
  if (!query) return query;
  query->version = options.version;
  if (!options.digest) return query;
  if (options.digest->size() != kHashBytes) {
    return fail(ErrorCode::invalid_argument, "a digest has {} bytes, and this has {}", kHashBytes,
                options.digest->size());
  }
  if (query->has_digest() && query->digest != *options.digest) {
    return fail(ErrorCode::invalid_argument, "two digests were given");
  }
  query->digest = *options.digest;
  return query;
}

bool Query::matches(const ModelInfo& model) const {
  const auto fits = [](const auto& wanted, const auto& actual) {
    return wanted.empty() || wanted == actual;
  };
  return fits(schema_hash, model.schema_hash) && fits(digest, model.digest) &&
         fits(name, model.name) && fits(owner, model.owner) &&
         version.value_or(model.version) == model.version;
}

Id Query::key() const {
  if (!name.empty()) return key_of_name(name);
  return has_digest() ? key_of_digest(digest) : key_of_schema(schema_hash);
}

std::string Query::text() const {
  std::string text = name.empty() ? "a model" : name + (owner.empty() ? "" : '@' + owner);
  if (version) text = fmt::format("version {} of {}", *version, text);
  const bool has_schema = !schema_hash.empty();
  if (has_schema) text += " with schema " + schema_hash.hex();
  if (has_digest()) text += (has_schema ? " and digest " : " with digest ") + digest.hex();
  return text;
}

Result<std::vector<Offer>> find_offers(Node& node, const Query& query, const CallOptions& options) {
  const GetOptions reading{.latest = true, .timeout = options.timeout, .stop = options.stop};
  std::vector<Key> keys{query.key()};
  if (!query.name.empty()) keys.emplace_back(key_of_latest(query.name));
  const std::vector<GetResult> found = node.get_many(keys, reading);
  if (!is_answer(found[0])) return found[0].error();
  std::vector<Offer> offers = offers_in(found[0], query.key());
  std::erase_if(offers, [&](const Offer& it) { return !query.matches(it.model()); });
  if (!query.name.empty()) {
    adopt_orphans(node, latest_in(found[1], query.name), query, reading, offers);
  }
  std::ranges::sort(offers, [](const Offer& a, const Offer& b) {
    return std::tie(b.model().version, a.model().owner, a.model().digest, a.holder.peer) <
           std::tie(a.model().version, b.model().owner, b.model().digest, b.holder.peer);
  });
  if (!offers.empty()) return offers;
  if (options.stop.stop_requested()) return call_cancelled();
  return fail(ErrorCode::not_found, "nobody offers {}{}", query.text(),
              has_older_holders(node, query.schema_hash, reading)
                  ? ", but for peers with an older release of hivekad: upgrade them"
                  : "");
}

}  // namespace models

Result<> ModelRef::check() const {
  const auto query = models::Query::of(*this);
  return query ? Result<>() : query.error();
}

Result<std::vector<ModelOffer>> list_offers(Node& node, const ModelRef& model,
                                            const CallOptions& options) {
  const auto query = models::Query::of(model);
  const auto found = query ? models::find_offers(node, *query, options) : query.error();
  if (!found) return found.error();
  std::vector<ModelOffer> offers;
  offers.reserve(found->size());
  for (const models::Offer& offer : *found) {
    offers.push_back({offer.model(), offer.holder.peer, offer.holder.addresses});
  }
  return offers;
}

}  // namespace hivekad
