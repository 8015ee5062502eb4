#include "models/content/source.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <system_error>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "models/content/cuts.hpp"
#include "models/content/listing.hpp"
#include "tensor/model_files.hpp"

namespace hivekad::models {
namespace {

namespace fs = std::filesystem;
using tensor::StoredTensor;

/// A model that has not been read yet.
struct Plan {
  /// By each file's path in the model.
  std::map<std::string, std::vector<std::uint64_t>> parts;
  std::vector<Extent> extents;
  /// Its tensors and its empty folders.
  Manifest manifest;
};

/// Reads the whole model.
Result<> index(Plan plan, const ServeOptions& options, Source& source) {
  Manifest& manifest = plan.manifest;
  std::vector<TensorDescription> descriptions = manifest.descriptions();
  if (auto applied = tensor::apply_options(options.schema, descriptions); !applied) return applied;
  for (std::size_t i = 0; i < descriptions.size(); ++i) {
    manifest.tensors[i].description = std::move(descriptions[i]);
  }
  std::uint64_t total = 0;
  for (const Extent& extent : plan.extents) total += extent.size;
  if (total > kMaxModelBytes) return fail(ErrorCode::invalid_argument, "the model is over 1 TiB");
  manifest.chunk_bytes = chunk_bytes_for(total);
  source.content = Content(std::move(plan.extents));

  std::string bytes;
  for (const auto& [path, parts] : plan.parts) {
    manifest.add_file(path);
    for (const std::size_t size : cut(parts, manifest.chunk_bytes)) {
      if (options.stop.stop_requested()) return call_cancelled();
      bytes.resize(size);
      if (auto done = source.content.read(manifest.size(), bytes); !done) return done;
      manifest.add_chunk(size, sha256(bytes));
      if (options.progress) options.progress(manifest.size(), total);
    }
  }
  source.manifest_bytes = manifest.serialize();
  auto checked = Manifest::parse(source.manifest_bytes);
  if (!checked) return checked.error().within("cannot serve the model, for its manifest");
  source.manifest = std::make_shared<Manifest>(std::move(*checked));
  return source.check_files();
}

bool is_index_name(const fs::path& path) {
  return path.filename().native().find(".safetensors.index") != std::string::npos;
}

/// Whether an index would travel with all the shards that are there, and so promise a whole model.
bool promises_a_model(const fs::path& folder, const ServeOptions& options) {
  const auto listing = list_folder(folder, {}, options);
  const auto is_shard = [](const LeftOut& it) { return it.path.ends_with(".safetensors"); };
  return listing && std::ranges::any_of(listing->files, is_index_name) &&
         std::ranges::none_of(listing->left_out, is_shard);
}

/// The tensors that give a model its schema hash. Files that are no model have none.
Result<std::vector<StoredTensor>> weights_of(const fs::path& path, const ServeOptions& options) {
  auto stored = tensor::locate_tensors(path, options.schema.variant);
  if (stored || options.schema.variant) return stored;
  const bool is_damaged =
      fs::is_directory(path)
          ? stored.error().code == ErrorCode::invalid_argument && promises_a_model(path, options)
          : path.extension() == ".safetensors" || is_index_name(path);
  return is_damaged ? stored : std::vector<StoredTensor>();
}

/// An index stands for a folder that has only it and its shards.
Result<Listing> list(const fs::path& path, const fs::path& top,
                     const std::vector<StoredTensor>& weights, const ServeOptions& options) {
  std::set<std::string> names;
  for (const StoredTensor& it : weights) names.insert(fs::path(it.file).lexically_proximate(top));
  if (fs::is_directory(path)) return list_folder(path, names, options);
  if (top == path) return Listing{{""}};
  if (!options.include.empty() || !options.exclude.empty()) {
    return fail(ErrorCode::invalid_argument, "to include or exclude files, serve their folder");
  }
  names.insert(path.filename());
  return Listing{{names.begin(), names.end()}};
}

Result<Source> open_files(const fs::path& path, const ServeOptions& options) {
  if (const auto status = fs::status(path); !fs::is_directory(status) && !is_regular_file(status)) {
    if (!fs::exists(status)) return disk_failure("read", path, ENOENT);
    return fail(ErrorCode::invalid_argument, "'{}' is not a file or a folder",
                printable(path.string()));
  }
  auto weights = weights_of(path, options);
  if (!weights) return Error{ErrorCode::invalid_argument, weights.error().message};
  const bool is_index =
      !fs::is_directory(path) && !weights->empty() && weights->front().file != path;
  const fs::path top = is_index ? path.parent_path() : path;
  auto listing = list(path, top, *weights, options);
  if (!listing) return listing.error();
  if (listing->files.empty()) {
    return fail(ErrorCode::invalid_argument, "'{}' has no file to serve", printable(path.string()));
  }

  Source source{.left_out = std::move(listing->left_out)};
  Plan plan{.manifest = {.empty_folders = std::move(listing->empty_folders)}};
  std::map<fs::path, std::uint64_t> begins;
  std::uint64_t end = 0;
  for (const std::string& name : listing->files) {
    const fs::path whole = name.empty() ? top : top / name;
    const Stamp stamp = Stamp::of(whole);
    const auto size = static_cast<std::uint64_t>(stamp.size);
    auto parts = parts_of(whole, size);
    if (!parts) return parts.error().within(printable(whole.string()));
    plan.parts[name] = std::move(*parts);
    source.files.push_back(std::make_shared<DiskFile>(DiskFile{.path = whole, .stamp = stamp}));
    plan.extents.push_back({{end, size}, source.files.back()});
    begins[whole.lexically_normal()] = std::exchange(end, end + size);
  }
  // The stamps were taken after the headers were read, and do not vouch for that reading.
  if (const auto again = weights_of(path, options); !again || *again != *weights) {
    return changed_while_served(path);
  }
  for (StoredTensor& it : *weights) {
    const auto begin = begins.find(fs::path(it.file).lexically_normal());
    if (begin == begins.end()) {
      // Without all of its weights, the rest is only files.
      plan.manifest.tensors.clear();
      break;
    }
    plan.manifest.tensors.push_back({{begin->second + it.offset, it.bytes}, it.description});
  }
  if (auto indexed = index(std::move(plan), options, source); !indexed) return indexed.error();
  return source;
}

}  // namespace

Result<Source> Source::open(const fs::path& path, const ServeOptions& options) try {
  // The process may change its folder while it serves.
  return open_files(fs::absolute(path), options);
} catch (const fs::filesystem_error& error) {
  return disk_failure("read", path, error.code().value());
}

Result<Source> Source::share(const NamedTensors& tensors, const ServeOptions& options) {
  if (tensors.empty()) return fail(ErrorCode::invalid_argument, "the model has no tensors");
  Plan plan;
  for (const auto& [name, tensor] : tensors) {
    TensorDescription description = tensor.description();
    description.name = name;
    const auto size = checked_size(description);
    if (!size) return size.error().within("cannot serve the model");
    plan.manifest.tensors.push_back({{0, *size}, std::move(description)});
  }
  const auto layout = tensor::lay_out_safetensors(plan.manifest.descriptions());
  if (!layout) return layout.error();
  auto header = Tensor::copy_of({std::ssize(layout->header)}, DType::uint8, layout->header);
  if (!header) return header.error();
  plan.extents.push_back(Extent::in_memory(0, std::move(*header)));
  for (std::size_t i = 0; Manifest::Tensor & it : plan.manifest.tensors) {
    it.begin = layout->offsets[i++];
    plan.extents.push_back(Extent::in_memory(it.begin, tensors.at(it.description.name)));
  }
  std::ranges::sort(plan.extents, {}, &Range::begin);
  for (const Extent& extent : plan.extents) plan.parts[""].push_back(extent.size);

  Source source;
  if (auto indexed = index(std::move(plan), options, source); !indexed) return indexed.error();
  return source;
}

Result<> Source::check_files() const {
  for (const auto& file : files) {
    if (Stamp::of(file->path) != file->stamp) return changed_while_served(file->path);
  }
  return {};
}

}  // namespace hivekad::models
