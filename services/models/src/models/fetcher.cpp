#include "models/fetcher.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

namespace hivekad::models {
namespace {

constexpr std::size_t kMaxHolders = 64;

/// Every holder of a digest has the same manifest, so what is wrong with it ends the fetch.
Error about(const ModelInfo& model, const Error& error) {
  return fail(ErrorCode::refused, "version {}, digest {}: {}", model.version, model.digest.hex(),
              error.message);
}

std::string remembered_owner(const Output& output) {
  return output.receipt() != nullptr ? output.receipt()->owner : "";
}

std::string owner_after(const Output& output, const Choice& choice) {
  return choice.settles_owner ? choice.release.model.owner : remembered_owner(output);
}

}  // namespace

Result<Fetcher> Fetcher::make(Node& node, const ModelRef& model, const FetchOptions& options) {
  auto query = Query::of(model, options);
  if (!query) return query.error();
  if (options.max_holders == 0 || options.max_holders > kMaxHolders) {
    return fail(ErrorCode::invalid_argument, "max_holders must be from 1 to {}", kMaxHolders);
  }
  if (options.timeout <= Duration::zero() || options.stall_timeout <= Duration::zero()) {
    return fail(ErrorCode::invalid_argument, "a timeout must be above zero");
  }
  if (auto may_block = node.block_on([](const auto& done) { done(); }); !may_block) {
    return may_block.error();
  }
  return Fetcher(node, std::move(*query), options);
}

Result<Choice> Fetcher::choose_for(const Output& output) const {
  const auto offers = find_offers(*node_, query_, {options_->timeout, options_->stop});
  auto choice = offers ? choose(*offers, query_, remembered_owner(output)) : offers.error();
  const Receipt* held = output.receipt();
  if (!choice || held == nullptr) return choice;
  const ModelInfo& present = held->release.model;
  // What others call the same content must not make the output forget its version.
  if (query_.has_digest() && query_.matches(present)) return Choice{held->release, choice->holders};
  if (query_.is_exact()) return choice;
  const ModelInfo& offered = choice->release.model;
  if (is_step_back(present, offered, query_)) return Choice{held->release};
  const bool is_owners_other_model = !held->owner.empty() && present.owner == offered.owner &&
                                     present.name != offered.name && query_.matches(present);
  if (!is_owners_other_model) return choice;
  return fail(ErrorCode::refused, "the output has {}, and only {} is offered. Ask for it by name",
              present.name, full_name_of(offered));
}

Result<Fetcher::Outcome> Fetcher::bring(const Choice& choice, Output& output) const {
  auto outcome = start(choice.release);
  if (!outcome) return outcome;
  const ModelInfo& model = choice.release.model;
  const Receipt* held = output.receipt();
  const bool is_held = held != nullptr && held->release.model.digest == model.digest;
  auto content = is_held ? output.content_if_intact() : std::nullopt;
  if (!content && choice.holders.empty()) {
    return fail(ErrorCode::refused,
                "the output had version {}, and has been changed. Nobody offers that or a later "
                "one, so name the version to go back to",
                model.version);
  }
  const Result<> done = content ? keep(choice, std::move(*content), output, *outcome)
                                : download(choice, output, *outcome);
  if (!done) return done.error();
  return outcome;
}

Result<Fetcher::Outcome> Fetcher::start(const Release& release) const {
  Outcome outcome{{release.model},
                  release,
                  std::make_unique<Transfer>(*node_, release.model.digest, *options_)};
  if (!options_->share || node_->addresses().empty()) return outcome;
  const auto door = outcome.transfer->open_door();
  if (!door) return door.error();
  outcome.door = *door;
  return outcome;
}

Result<> Fetcher::keep(const Choice& choice, Content content, Output& output,
                       Outcome& outcome) const {
  Receipt receipt = *output.receipt();
  const ModelInfo& model = outcome.release.model;
  if (auto fit = check(*receipt.manifest, model); !fit) return about(model, fit.error());
  if (receipt.release.model != model || receipt.owner != owner_after(output, choice)) {
    receipt.release = outcome.release;
    receipt.owner = owner_after(output, choice);
    if (auto noted = output.relabel(receipt); !noted) return noted;
  }
  Filling filling(receipt.manifest, std::move(content), *options_);
  filling.trust_all();
  filling.report();
  outcome.fetched.reused = filling.owned_bytes();
  outcome.transfer->hold_manifest(std::move(receipt.manifest_bytes));
  outcome.transfer->hold(receipt.manifest, filling.content(), filling.owned());
  return {};
}

Result<> Fetcher::download(const Choice& choice, Output& output, Outcome& outcome) const {
  const ModelInfo& model = choice.release.model;
  Transfer& transfer = *outcome.transfer;
  transfer.begin(choice.holders);
  auto bytes = transfer.wait_for_manifest(*options_);
  if (!bytes) return bytes.error();
  auto parsed = Manifest::parse(*bytes);
  if (!parsed) return about(model, parsed.error().within("bad manifest"));
  const auto manifest = std::make_shared<const Manifest>(std::move(*parsed));
  if (auto fit = check(*manifest, model); !fit) return about(model, fit.error());

  const auto filling = output.prepare(manifest);
  if (!filling) {
    if (filling.error().code == ErrorCode::local_failure) output.discard();
    return filling.error();
  }
  transfer.hold(manifest, filling->content(), filling->owned());
  const Result<> got =
      transfer.wait_for_chunks(*options_, [&](std::uint64_t done) { filling->report(done); });
  outcome.fetched.holders = transfer.shares();
  outcome.fetched.reused = filling->owned_bytes();
  if (got) return output.publish({choice.release, owner_after(output, choice), *bytes, manifest});

  // Writes are still under way until the transfer has ended.
  outcome.transfer.reset();
  const bool has_nothing = outcome.fetched.holders.empty() && outcome.fetched.reused == 0;
  if (has_nothing || got.error().code == ErrorCode::local_failure) output.discard();
  return got;
}

Result<> Fetcher::check(const Manifest& manifest, const ModelInfo& offered) const {
  const std::uint64_t most = std::min(options_->max_bytes, kMaxModelBytes);
  if (manifest.size() > most) {
    return fail(ErrorCode::refused, "it has {} bytes, and the limit is {}", manifest.size(), most);
  }
  if (!options_->expected.empty()) {
    if (auto same = check_tensors(manifest.descriptions(), options_->expected); !same) return same;
  }
  const ModelInfo actual = manifest.info(offered.digest.str());
  if (actual.schema_hash != offered.schema_hash) {
    return fail(ErrorCode::refused, "wrong schema: its tensors have the hash {}, not {}",
                actual.schema_hash.hex(), offered.schema_hash.hex());
  }
  if (actual.bytes == offered.bytes && actual.file_bytes == offered.file_bytes) return {};
  return fail(ErrorCode::refused, "it has another size than was offered");
}

}  // namespace hivekad::models
