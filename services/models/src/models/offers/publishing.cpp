#include "models/offers/publishing.hpp"

#include <algorithm>
#include <limits>

#include <hivekad/errors.hpp>

#include "models/offers/offer.hpp"

namespace hivekad::models {
namespace {

constexpr Duration kLatestTtl = std::chrono::days(30);
/// For a swarm whose holders limit the lifetime of records.
constexpr Duration kShortestLatestTtl = std::chrono::minutes(1);

/// The owner's releases of that name that the swarm still knows, the highest first.
Result<std::vector<ModelInfo>> published(Node& node, const std::string& name,
                                         const std::string& owner, const GetOptions& options) {
  const auto found = node.get_many({key_of_name(name), key_of_latest(name)}, options);
  if (const auto failed = std::ranges::find_if_not(found, is_answer); failed != found.end()) {
    return failed->error();
  }
  std::vector<ModelInfo> models;
  for (const Offer& offer : offers_in(found[0], key_of_name(name))) models.push_back(offer.model());
  for (const Release& release : latest_in(found[1], name)) models.push_back(release.model);
  std::erase_if(models, [&](const ModelInfo& it) { return it.owner != owner; });
  std::ranges::sort(models, std::greater(), &ModelInfo::version);
  return models;
}

}  // namespace

Result<Publication> number_and_sign(Node& node, ModelInfo model, const SigningKey& owner,
                                    const ServeOptions& options) {
  const auto earlier =
      published(node, options.name, owner.fingerprint(),
                {.latest = true, .timeout = options.timeout, .stop = options.stop});
  if (!earlier) return earlier.error().within("cannot read the versions of " + options.name);
  const std::uint64_t latest = earlier->empty() ? 0 : earlier->front().version;
  const bool is_same = !earlier->empty() && earlier->front().digest == model.digest;
  const bool has_next = latest < std::numeric_limits<std::uint64_t>::max();
  model.name = options.name;
  model.version = options.version.value_or(is_same || !has_next ? latest : latest + 1);
  for (const ModelInfo& other : *earlier) {
    if (other.version != model.version || other.digest == model.digest) continue;
    return fail(ErrorCode::refused,
                "version {} of {} was published with other content, and its latest is {}",
                model.version, model.name, latest);
  }
  return Publication{Release::sign(model, owner), model.version >= latest};
}

Result<> publish_as_latest(Node& node, const Release& release, const SigningKey& owner,
                           const CallOptions& options) {
  node.add_signing_key(owner);
  WriteOptions writing{.ttl = kLatestTtl,
                       .subkey = owner.owner_tag(),
                       .timeout = options.timeout,
                       .replace = true,
                       .stop = options.stop};
  while (true) {
    const auto stored = node.store(key_of_latest(release.model.name), release.to_value(), writing);
    if (!stored.error) return {};
    writing.ttl /= 8;
    const bool may_be_too_long = stored.error->code == ErrorCode::refused ||
                                 stored.error->code == ErrorCode::invalid_argument;
    if (!may_be_too_long || writing.ttl < kShortestLatestTtl) {
      return stored.error->within("cannot publish " + release.model.name);
    }
  }
}

}  // namespace hivekad::models
