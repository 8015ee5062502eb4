#include <hivekad/errors.hpp>
#include <hivekad/models.hpp>

#include "models/content/source.hpp"
#include "models/keeper.hpp"
#include "models/offers/publishing.hpp"

namespace hivekad {
namespace {

using models::Publication;
using models::Source;

Result<> check_call(Node& node, const ServeOptions& options) {
  if (options.name.empty() == options.sign.has_value()) {
    return fail(ErrorCode::invalid_argument, "a name needs a key to sign with, and a key a name");
  }
  if (auto sound = options.sign ? models::check_name(options.name) : Result<>(); !sound) {
    return sound;
  }
  if (node.addresses().empty()) {
    return fail(ErrorCode::invalid_argument, "a node must listen to serve a model");
  }
  return node.block_on([](const auto& done) { done(); });
}

Result<Publication> publication_of(Node& node, const Source& source, const ServeOptions& options) {
  ModelInfo model = source.manifest->info(models::hash_of(source.manifest_bytes));
  if (options.sign) return models::number_and_sign(node, std::move(model), *options.sign, options);
  model.version = options.version.value_or(0);
  return Publication{{std::move(model)}};
}

}  // namespace

struct ServedModel::Impl {
  ModelInfo info;
  std::vector<LeftOut> left_out;
  std::unique_ptr<models::Keeper> keeper;

  static Result<ServedModel> start(Node& node, Result<Source> source, const ServeOptions& options) {
    const auto publication = source ? publication_of(node, *source, options) : source.error();
    if (!publication) return publication.error();
    const models::Release& release = publication->release;

    auto transfer = std::make_unique<models::Transfer>(node, release.model.digest);
    transfer->hold_manifest(std::move(source->manifest_bytes));
    transfer->hold(source->manifest, std::move(source->content),
                   models::Bits(source->manifest->chunks.size()).set());
    const auto door = transfer->open_door();
    if (!door) return door.error().within("cannot serve the model");

    auto impl = std::make_unique<Impl>(Impl{release.model, std::move(source->left_out)});
    const auto check_files = [kept = std::move(*source)] { return kept.check_files(); };
    impl->keeper = std::make_unique<models::Keeper>(
        node, std::move(transfer),
        models::Keeper::Terms{release, *door, options.ttl, check_files, options.on_offer});
    const CallOptions limits{options.timeout, options.stop};
    Result<> begun = impl->keeper->offer(limits);
    if (begun && options.sign && publication->is_latest) {
      begun = models::publish_as_latest(node, release, *options.sign, limits);
    }
    if (!begun) return begun.error();
    return ServedModel(std::move(impl));
  }
};

Result<ServedModel> ServedModel::start(Node& node, const std::filesystem::path& path,
                                       const ServeOptions& options) {
  if (auto sound = check_call(node, options); !sound) return sound.error();
  return Impl::start(node, Source::open(path, options), options);
}

Result<ServedModel> ServedModel::start(Node& node, const NamedTensors& tensors,
                                       const ServeOptions& options) {
  if (auto sound = check_call(node, options); !sound) return sound.error();
  return Impl::start(node, Source::share(tensors, options), options);
}

ServedModel::ServedModel(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
ServedModel::ServedModel(ServedModel&& other) noexcept = default;
ServedModel& ServedModel::operator=(ServedModel&& other) noexcept = default;
ServedModel::~ServedModel() = default;

const ModelInfo& ServedModel::info() const {
  return impl_->info;
}

const std::vector<LeftOut>& ServedModel::left_out() const {
  return impl_->left_out;
}

Result<> ServedModel::status() const {
  return impl_->keeper->status();
}

Result<> ServedModel::offer_status() const {
  return impl_->keeper->offer_status();
}

}  // namespace hivekad
