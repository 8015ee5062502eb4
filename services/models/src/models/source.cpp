#include "models/source.hpp"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "tensor/model_files.hpp"

namespace hivekad::models {
namespace {

namespace fs = std::filesystem;

Error changed(const fs::path& path) {
  return fail(ErrorCode::local_failure, "'{}' changed while it was served",
              printable(path.string()));
}

Error unreadable(const fs::path& path, int cause) {
  return fail(ErrorCode::local_failure, "cannot read '{}': {}", printable(path.string()),
              std::generic_category().message(cause));
}

/// Not through a mapping, which would kill the process if the file were cut short.
Result<> read_at(const Descriptor& file, const fs::path& path, std::uint64_t offset,
                 std::span<char> into) {
  while (!into.empty()) {
    const ssize_t size = ::pread(file.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return unreadable(path, errno);
    if (size == 0) return changed(path);
    into = into.subspan(static_cast<std::size_t>(size));
    offset += static_cast<std::uint64_t>(size);
  }
  return {};
}

}  // namespace

Result<Source> Source::open(const fs::path& path, const ServeOptions& options) {
  const auto stored = tensor::locate_tensors(path);
  if (!stored) return stored.error();
  Source source;
  std::map<std::string, std::size_t> numbers;
  std::vector<TensorDescription> descriptions;
  for (const tensor::StoredTensor& it : *stored) {
    const auto [entry, is_new] = numbers.emplace(it.file, numbers.size());
    if (is_new) {
      if (auto added = source.add_file(it.file); !added) return added.error();
    }
    source.places_.push_back({entry->second, it.offset});
    descriptions.push_back(it.description);
  }
  // The stamps were taken after the headers were read, and do not vouch for that reading.
  if (const auto again = tensor::locate_tensors(path); !again || *again != *stored) {
    return changed(path);
  }
  if (auto indexed = source.index(std::move(descriptions), options); !indexed) {
    return indexed.error();
  }
  return source;
}

Result<Source> Source::share(const NamedTensors& tensors, const ServeOptions& options) {
  Source source;
  std::vector<TensorDescription> descriptions;
  for (const auto& [name, tensor] : tensors) {
    source.tensors_.push_back(tensor);
    descriptions.emplace_back(tensor.description()).name = name;
  }
  if (auto indexed = source.index(std::move(descriptions), options); !indexed) {
    return indexed.error();
  }
  return source;
}

Result<> Source::read(std::uint64_t chunk, std::string& into) const {
  if (auto done = read_unchecked(chunk, into); !done) return done;
  if (manifest_.matches(chunk, into)) return {};
  if (auto same = check_files(); !same) return same;
  return fail(ErrorCode::local_failure, "the model changed while it was served, in or after '{}'",
              printable(manifest_.tensors()[manifest_.pieces(chunk)[0].tensor].name, 200));
}

Result<> Source::check_files() const {
  for (const File& file : files_) {
    if (stamp_of(file.path) != file.stamp) return changed(file.path);
  }
  return {};
}

Source::Stamp Source::stamp_of(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return {};
  return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

Result<> Source::add_file(const fs::path& path) {
  // The process may change its folder while it serves.
  std::error_code error;
  fs::path whole = fs::absolute(path, error);
  if (error) return unreadable(path, error.value());
  const Stamp stamp = stamp_of(whole);
  Descriptor descriptor(::open(whole.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor) return unreadable(path, errno);
  files_.push_back({std::move(whole), std::move(descriptor), stamp});
  return {};
}

Result<> Source::index(std::vector<TensorDescription> tensors, const ServeOptions& options) {
  if (tensors.empty()) return fail(ErrorCode::invalid_argument, "the model has no tensors");
  if (auto applied = tensor::apply_options(options.schema, tensors); !applied) return applied;
  auto manifest = Manifest::of(std::move(tensors));
  if (!manifest) return manifest.error().within("cannot serve the model");
  manifest_ = std::move(*manifest);

  std::string data;
  for (std::uint64_t chunk = 0; chunk < chunks(); ++chunk) {
    if (options.stop.stop_requested()) return call_cancelled();
    if (auto done = read_unchecked(chunk, data); !done) return done;
    manifest_.add_hash_of(data);
    if (options.progress) options.progress(chunk * kChunkBytes + data.size(), manifest_.bytes());
  }
  manifest_bytes_ = manifest_.serialize();
  if (manifest_bytes_.size() > kMaxManifestBytes) {
    return fail(ErrorCode::invalid_argument, "the model's manifest is over {} bytes",
                kMaxManifestBytes);
  }
  info_ = {schema_hash(manifest_.tensors()), options.version, Bytes(hash_of(manifest_bytes_)),
           manifest_.bytes()};
  return check_files();
}

Result<> Source::read_unchecked(std::uint64_t chunk, std::string& into) const {
  into.resize(manifest_.chunk_size(chunk));
  for (const Piece& piece : manifest_.pieces(chunk)) {
    const std::span<char> part(&into[piece.chunk_offset], piece.size);
    if (files_.empty()) {
      tensors_[piece.tensor].bytes().copy(part.data(), part.size(), piece.tensor_offset);
      continue;
    }
    const Place& place = places_[piece.tensor];
    const File& file = files_[place.file];
    auto done = read_at(file.descriptor, file.path, place.offset + piece.tensor_offset, part);
    if (!done) return done;
  }
  return {};
}

}  // namespace hivekad::models
