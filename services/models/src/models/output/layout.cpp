#include "models/output/layout.hpp"

#include <algorithm>
#include <cerrno>

#include <fcntl.h>

#include <hivekad/errors.hpp>

#include "service/shapes.hpp"
#include "tensor/safetensors.hpp"

namespace hivekad::models {
namespace {

namespace fs = std::filesystem;

Layout::File copy_of(const Manifest::File& file) {
  return {.size = file.size, .pieces = {{file}}};
}

/// Null for a tensor with no elements, whose place says nothing.
const Manifest::File* file_of(const Manifest& manifest, const Manifest::Tensor& tensor) {
  return tensor.size == 0 ? nullptr : &manifest.file_at(tensor.begin);
}

Result<Layout::File> weights_as_one_file(const Manifest& manifest) {
  if (manifest.tensors.empty()) {
    return fail(ErrorCode::refused, "it is a folder with no safetensors model, so fetch it to one");
  }
  std::set<const Manifest::File*> files;
  for (const Manifest::Tensor& tensor : manifest.tensors) files.insert(file_of(manifest, tensor));
  files.erase(nullptr);
  // In a subfolder, its tensors' names would lack their component's.
  if (files.size() == 1 && (*files.begin())->path.find('/') == std::string::npos) {
    return copy_of(**files.begin());
  }
  auto merged = tensor::lay_out_safetensors(manifest.descriptions());
  if (!merged) return merged.error();
  Layout::File file{merged->file_bytes, std::move(merged->header)};
  for (std::size_t i = 0; i < manifest.tensors.size(); ++i) {
    file.pieces.push_back({manifest.tensors[i], merged->offsets[i]});
  }
  return file;
}

bool has_header_for(const fs::path& path, const Range& file,
                    const std::vector<const Manifest::Tensor*>& tensors) {
  auto input = tensor::InputFile::open(path);
  auto stored = input ? tensor::read_safetensors_header(*input) : input.error();
  if (!stored) return false;
  std::erase_if(*stored, [](const tensor::StoredTensor& it) { return it.bytes == 0; });
  return std::ranges::equal(*stored, tensors, [&](const auto& found, const auto* listed) {
    const TensorDescription& it = listed->description;
    return found.offset == listed->begin - file.begin && found.description.shape == it.shape &&
           found.description.dtype == it.dtype && it.name.ends_with(found.description.name);
  });
}

}  // namespace

Result<Layout> Layout::of(const Manifest& manifest, bool as_one_file) {
  Layout layout;
  if (as_one_file && manifest.is_folder()) {
    auto file = weights_as_one_file(manifest);
    if (!file) return file.error();
    layout.files[""] = std::move(*file);
    return layout;
  }
  const auto add_folders_above = [&](const std::string& path) {
    for (auto end = path.find('/'); end != path.npos; end = path.find('/', end + 1)) {
      layout.folders.insert(path.substr(0, end));
    }
    return layout.folders.size() <= kMaxPaths;
  };
  const Error too_many = fail(ErrorCode::refused, "it has over {} folders", kMaxPaths);
  for (const Manifest::File& file : manifest.files) {
    layout.files[file.path] = copy_of(file);
    if (!add_folders_above(file.path)) return too_many;
  }
  for (const std::string& path : manifest.empty_folders) {
    if (!add_folders_above(path + '/')) return too_many;
  }
  return layout;
}

Result<Content> Layout::content_at(const fs::path& top, int mode) const {
  const auto root = std::make_shared<const Descriptor>(
      ::open(top.c_str(), O_CLOEXEC | (is_folder() ? O_RDONLY | O_DIRECTORY : mode)));
  if (!*root) return disk_failure("open", top, errno);
  std::vector<Extent> extents;
  for (const auto& [path, file] : files) {
    const auto on_disk = std::make_shared<DiskFile>(DiskFile{path_in(top, path), root, path});
    for (const Piece& piece : file.pieces) extents.push_back({piece, on_disk, piece.offset});
  }
  return Content(std::move(extents));
}

Result<> Layout::check_headers(const Manifest& manifest, const fs::path& top) const {
  std::map<const Manifest::File*, std::vector<const Manifest::Tensor*>> tensors;
  for (const Manifest::Tensor& it : manifest.tensors) tensors[file_of(manifest, it)].push_back(&it);
  tensors.erase(nullptr);
  // We wrote that header ourselves.
  if (!is_folder() && !files.at("").head.empty()) return {};
  for (const auto& [file, listed] : tensors) {
    if (has_header_for(path_in(top, is_folder() ? file->path : ""), *file, listed)) continue;
    return fail(ErrorCode::refused, "its manifest lists other tensors than its file {} has",
                service::quote(file->path));
  }
  return {};
}

fs::path path_in(const fs::path& top, const std::string& relative) {
  return relative.empty() ? top : top / relative;
}

}  // namespace hivekad::models
